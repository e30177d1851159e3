# The smallest cluster on a tier that has both a node map and a pool.
config:
  aws:region: eu-west-1
  kubetier-example:cluster:
    name: demo
    talosVersion: v1.12.6
    kubernetesVersion: 1.34.3
    access: public
    adminCidrs: [203.0.113.0/24]
    network:
      cidr: 10.0.0.0/16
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
        labels: {age: old, node-role.kubernetes.io/general: ""}
        nodes:
          a: {zone: eu-west-1a}
      batch:
        labels: {age: old}
        taints: ["dedicated=batch:NoSchedule"]
        pool: {minSize: 1, maxSize: 2, instanceTypes: [m7i.large]}
