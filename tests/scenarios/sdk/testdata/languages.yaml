config:
  aws:region: eu-west-1
  kubetier-example:cluster:
    name: demo
    talosVersion: v1.12.6
    kubernetesVersion: 1.34.3
    adminCidrs: [203.0.113.0/24]
    network:
      zones: [eu-west-1a]
    etcd:
      version: 3.6.14
      nodes:
        a: {zone: eu-west-1a}
    controlPlane:
      nodes:
        a: {zone: eu-west-1a}
    workerGroups:
      general:
        nodes:
          a: {zone: eu-west-1a}
