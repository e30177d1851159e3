name: kubetier-etcdtier
description: Three etcd members, one in each zone
runtime: yaml

resources:
  network:
    type: kubetier:Network
    name: demo
    properties:
      zones: [eu-west-1a, eu-west-1b, eu-west-1c]
  etcd:
    type: kubetier:EtcdTier
    name: demo
    properties:
      network: ${network.ref}
      version: 3.6.14
      adminCidrs: [203.0.113.0/24] # Must include the computer that runs Pulumi.
      nodes:
        a: {zone: eu-west-1a}
        b: {zone: eu-west-1b}
        c: {zone: eu-west-1c}

# etcdctl takes these as --endpoints, --cacert, --cert and --key.
outputs:
  endpoints: ${etcd.endpoints}
  caCert: ${etcd.caCert}
  clientCert: ${etcd.clientCert}
  clientKey: ${etcd.clientKey}
