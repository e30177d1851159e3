version: v1alpha1
debug: false
persist: true
machine:
    type: controlplane
    token: redact.redactedredacted
    ca:
        crt: cmVkYWN0ZWQ=
        key: cmVkYWN0ZWQ=
    certSANs:
        - k8s.example.test
        - localhost
    kubelet:
        image: ghcr.io/siderolabs/kubelet:v1.34.3
        extraConfig:
            shutdownGracePeriod: 50s
            shutdownGracePeriodCriticalPods: 30s
        defaultRuntimeSeccompProfileEnabled: true
        disableManifestsDirectory: true
    pods:
        - apiVersion: v1
          kind: Pod
          metadata:
            name: etcd-link
            namespace: kube-system
          spec:
            containers:
                - command:
                    - sh
                    - -ec
                    - printf %s "$LINK_CONFIG" >/tmp/haproxy.cfg; printf %s "$LINK_SCRIPT" >/tmp/link.lua; exec haproxy -db -f /tmp/haproxy.cfg
                  env:
                    - name: LINK_CONFIG
                      value: |
                        global
                          tune.lua.bool-sample-conversion normal
                          lua-load /tmp/link.lua
                          uid 65534
                          gid 65534
                          maxconn 4000
                          # The kubelet stops the link together with the API server, which serves for 20 s more. So the link goes on as before
                          # for 15 s, and then until the API server has closed its connections, within the pod's 30 s.
                          grace 15s
                          hard-stop-after 14s
                          log stdout format raw local0 notice

                        resolvers host
                          parse-resolv-conf
                          accepted_payload_size 4096
                          timeout resolve 1s
                          # Only health checks take a member out. DNS that fails or runs ahead never does.
                          hold obsolete 10m
                          hold nx 24d
                          hold other 24d
                          hold refused 24d
                          hold timeout 24d

                        defaults
                          mode tcp
                          log global
                          timeout connect 500ms
                          timeout check 600ms
                          timeout client 24h
                          timeout server 24h
                          timeout client-fin 5s
                          timeout server-fin 5s
                          retries 6
                          option redispatch 1
                          balance roundrobin
                          option httpchk GET /readyz
                          default-server check port 2381 inter 500ms fastinter 50ms downinter 200ms fall 2 rise 1 resolvers host resolve-prefer ipv4 init-addr none

                        frontend api-server
                          bind unix@/run/etcd-link/etcd.sock mode 660
                          tcp-request inspect-delay 5s
                          tcp-request content lua.answer_connect
                          use_backend %[var(txn.backend)]

                        backend members
                          server-template h0- 14 etcd.cluster.internal.:2379

                        backend events
                    - name: LINK_SCRIPT
                      value: |
                        core.register_action("answer_connect", { "tcp-req" }, function(txn)
                          local line = txn.req:getline()
                          local backend = (line or ""):match("^CONNECT (%S+)") == "127.0.0.1:2479" and "events" or "members"
                          txn:set_var("txn.backend", backend)
                          while line ~= nil and line ~= "" and line ~= "\r\n" do
                            line = txn.req:getline()
                          end
                          -- During an election no member is ready. Holding the connection spares the client its backoff.
                          -- A rule of HAProxy's own could not wait: it would run this action again, on the client's data.
                          for _ = 1, 80 do
                            if txn.f:nbsrv(backend) > 0 then
                              break
                            end
                            core.msleep(50)
                          end
                          txn.res:send("HTTP/1.1 200 OK\r\n\r\n")
                        end)

                        -- Connections to a member that is down are cut, so that clients move, but only if the fault is that member's own.
                        -- In an election all members turn unready and then ready again, and cutting would fail requests that can still succeed.
                        -- Their checks are staggered, so for most of a second some look up and others down. A member is therefore cut only
                        -- after it has failed for a whole second in which another has passed.
                        local tick_ms, ticks_until_cut = 100, 10

                        -- behind counts, for each server, the ticks in a row in which it was failing while another member was up.
                        local function cut(backend, behind)
                          local stats, up = {}, {}
                          for name, server in pairs(backend.servers) do
                            stats[name] = server:get_stats()
                            -- A server that has begun to fail reads "UP 1/2". While a check runs, which a star marks, the last result may be stale.
                            if stats[name].status == "UP" then
                              up[server:get_addr()] = up[server:get_addr()] or not (stats[name].check_status or "*"):find("^%*")
                            end
                          end
                          for name, server in pairs(backend.servers) do
                            -- A member is listed under several names, so one that is up may be this very one.
                            local another, fresh = false, false
                            for address, answered in pairs(up) do
                              if address ~= server:get_addr() then
                                another, fresh = true, fresh or answered
                              end
                            end
                            behind[name] = another and stats[name].status ~= "UP" and (behind[name] or 0) + 1 or 0
                            if behind[name] > ticks_until_cut and fresh and stats[name].status:find("^DOWN") then
                              server:shut_sess()
                            end
                          end
                        end

                        core.register_task(function()
                          local members, events = {}, {}
                          while true do
                            core.msleep(tick_ms)
                            cut(core.backends["members"], members)
                            cut(core.backends["events"], events)
                          end
                        end)
                  image: docker.io/library/haproxy:3.2.26-alpine
                  name: haproxy
                  resources:
                    requests:
                        cpu: 100m
                        memory: 64Mi
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                        add:
                            - SETUID
                            - SETGID
                        drop:
                            - ALL
                    readOnlyRootFilesystem: true
                    runAsGroup: 65534
                    runAsUser: 0
                  volumeMounts:
                    - mountPath: /run/etcd-link
                      name: socket
                    - mountPath: /tmp
                      name: tmp
            hostNetwork: true
            priority: 2000001000
            priorityClassName: system-node-critical
            volumes:
                - hostPath:
                    path: /run/etcd-link
                    type: DirectoryOrCreate
                  name: socket
                - emptyDir: {}
                  name: tmp
    network: {}
    files:
        - content: |
            apiVersion: apiserver.k8s.io/v1beta1
            kind: EgressSelectorConfiguration
            egressSelections:
              - name: etcd
                connection:
                  proxyProtocol: HTTPConnect
                  transport:
                    uds:
                      udsName: /run/etcd-link/etcd.sock
          permissions: 0o444
          path: /var/etcd-link/egress.yaml
          op: create
    features:
        rbac: true
        apidCheckExtKeyUsage: true
        diskQuotaSupport: true
        kubePrism:
            enabled: true
            port: 7445
        hostDNS:
            enabled: true
            forwardKubeDNSToHost: true
    nodeLabels:
        node.kubernetes.io/exclude-from-external-load-balancers: ""
cluster:
    id: redacted
    secret: redacted
    controlPlane:
        endpoint: https://api.cluster.internal:6443
    clusterName: cluster
    network:
        dnsDomain: cluster.local
        podSubnets:
            - 10.244.0.0/16
        serviceSubnets:
            - 10.96.0.0/12
    token: redact.redactedredacted
    secretboxEncryptionSecret: redacted
    ca:
        crt: cmVkYWN0ZWQ=
        key: cmVkYWN0ZWQ=
    aggregatorCA:
        crt: cmVkYWN0ZWQ=
        key: cmVkYWN0ZWQ=
    serviceAccount:
        key: cmVkYWN0ZWQ=
    apiServer:
        image: registry.k8s.io/kube-apiserver:v1.34.3
        extraArgs:
            anonymous-auth: "true"
            egress-selector-config-file: /var/etcd-link/egress.yaml
            enable-admission-plugins: AlwaysPullImages
            shutdown-delay-duration: 20s
            shutdown-watch-termination-grace-period: 3s
        extraVolumes:
            - hostPath: /var/etcd-link
              mountPath: /var/etcd-link
              readonly: true
            - hostPath: /run/etcd-link
              mountPath: /run/etcd-link
        env:
            KUBETIER_CONFIG: sha256-14556974f7254656
        certSANs:
            - api.cluster.internal
            - k8s.example.test
            - localhost
        disablePodSecurityPolicy: true
        admissionControl:
            - name: PodSecurity
              configuration:
                apiVersion: pod-security.admission.config.k8s.io/v1alpha1
                defaults:
                    audit: restricted
                    audit-version: latest
                    enforce: baseline
                    enforce-version: latest
                    warn: restricted
                    warn-version: latest
                exemptions:
                    namespaces:
                        - kube-system
                    runtimeClasses: []
                    usernames: []
                kind: PodSecurityConfiguration
        auditPolicy:
            apiVersion: audit.k8s.io/v1
            kind: Policy
            rules:
                - level: Metadata
    controllerManager:
        image: registry.k8s.io/kube-controller-manager:v1.34.3
        env:
            KUBETIER_CONFIG: sha256-14556974f7254656
    proxy:
        image: registry.k8s.io/kube-proxy:v1.34.3
    scheduler:
        image: registry.k8s.io/kube-scheduler:v1.34.3
        env:
            KUBETIER_CONFIG: sha256-14556974f7254656
    discovery:
        enabled: false
        registries:
            kubernetes:
                disabled: true
            service: {}
    etcd:
        ca:
            crt: dGllciBjZXJ0
            key: dGllciBrZXk=
        extraArgs:
            initial-cluster: default=http://localhost:2380
            initial-cluster-state: new
