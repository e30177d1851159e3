# An etcd tier with no Kubernetes, in one zone, with no public address.
config:
  aws:region: eu-west-1
  kubetier-example:cluster:
    name: alone
    access: private
    adminCidrs: [203.0.113.0/24]
    network:
      zones: [eu-west-1b]
    etcd:
      version: 3.6.14
      loadBalancer: true
      extraArgs: {max-txn-ops: "2"}
      backups: {disabled: true}
      nodes:
        a: {zone: eu-west-1b}
        b: {zone: eu-west-1b}
        c: {zone: eu-west-1b, instanceType: m7g.large}
