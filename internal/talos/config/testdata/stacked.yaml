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
    network: {}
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
            shutdown-delay-duration: 20s
            shutdown-watch-termination-grace-period: 3s
        env:
            KUBETIER_CONFIG: sha256-f613702960deed3d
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
            KUBETIER_CONFIG: sha256-f613702960deed3d
    proxy:
        image: registry.k8s.io/kube-proxy:v1.34.3
    scheduler:
        image: registry.k8s.io/kube-scheduler:v1.34.3
        env:
            KUBETIER_CONFIG: sha256-f613702960deed3d
    discovery:
        enabled: false
        registries:
            kubernetes:
                disabled: true
            service: {}
    etcd:
        ca:
            crt: cmVkYWN0ZWQ=
            key: cmVkYWN0ZWQ=
