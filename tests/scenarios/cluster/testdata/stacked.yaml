# A stacked cluster that sets most of what the example leaves at its default.
config:
  aws:region: eu-west-1
  kubetier-example:cluster:
    name: stacked
    talosVersion: v1.12.6
    kubernetesVersion: 1.34.3
    access: public
    adminCidrs: [203.0.113.0/24]
    network:
      cidr: 10.8.0.0/20
      zones: [eu-west-1a, eu-west-1b, eu-west-1c]
      nat: perZone
    controlPlane:
      podCidr: 172.20.0.0/16
      serviceCidr: 172.21.0.0/20
      nodeCidrMaskSize: 25
      allowScheduling: true
      admissionPlugins:
        enable: [" denyserviceexternalips, EventRateLimit", EventRateLimit]
        disable: [DefaultTolerationSeconds]
        configuration:
          EventRateLimit:
            limits: [{type: Server, qps: 500, burst: 1000}]
          PodSecurity:
            defaults: {enforce: restricted}
            exemptions: {namespaces: [kube-system, kube-public]}
      configPatches:
        - machine: {nodeLabels: {patched: by-group}}
      nodes:
        a: {zone: eu-west-1a}
        b:
          zone: eu-west-1b
          configPatches:
            - machine: {nodeLabels: {patched: by-node}}
        c: {zone: eu-west-1c}
    workerGroups:
      general:
        labels: {pool: general}
        configPatches:
          - machine: {nodeLabels: {patched: by-group}}
        nodes:
          a: {zone: eu-west-1a}
      arm:
        instanceType: m7g.large
        disk: {size: 80, iops: 4000}
        labels: {pool: arm, node-role.kubernetes.io/batch: ""}
        taints: ["dedicated=batch:NoSchedule"]
        nodes:
          a: {zone: eu-west-1c, disk: {throughput: 250}}
