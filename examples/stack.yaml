# The config of cmd/example. Each section takes all the inputs of its component (docs/reference.md).
# Without `etcd`, the control plane is stacked. Without `controlPlane` and `workerGroups`, the tier stands alone.
config:
  aws:region: eu-west-1
  kubetier-example:cluster:
    name: demo # also the resources' name in Pulumi: another name is another cluster, and destroys this one
    talosVersion: v1.12.6
    kubernetesVersion: 1.34.3
    access: public
    adminCidrs: [203.0.113.0/24]
    tags: {team: platform}
    network:
      cidr: 10.0.0.0/16
      zones: [eu-west-1a, eu-west-1b, eu-west-1c]
    etcd:
      version: 3.6.14
      instanceType: m7i.large
      nodes:
        a: {zone: eu-west-1a}
        b: {zone: eu-west-1b}
        c: {zone: eu-west-1c}
    controlPlane:
      instanceType: m7i.large
      podCidr: 10.244.0.0/16
      serviceCidr: 10.96.0.0/12
      certSans: [k8s.example.test]
      admissionPlugins:
        enable: [AlwaysPullImages]
        disable: []
      configPatches: []
      nodes:
        a: {zone: eu-west-1a}
        b: {zone: eu-west-1b}
    workerGroups:
      general:
        instanceType: m7i.large
        labels: {pool: general}
        configPatches: []
        nodes:
          a: {zone: eu-west-1a}
          b: {zone: eu-west-1b}
