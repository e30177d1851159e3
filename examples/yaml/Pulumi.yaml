name: kubetier-yaml
description: The smallest cluster with an etcd tier.
runtime: yaml

config:
  adminCidrs: {type: array, items: {type: string}}
  etcdMirror: {type: object, default: {}}

resources:
  network:
    type: kubetier:Network
    name: demo
    properties:
      zones: [eu-west-1a]
  etcd:
    type: kubetier:EtcdTier
    name: demo
    properties:
      network: ${network.ref}
      version: 3.6.14
      archive: ${etcdMirror}
      adminCidrs: ${adminCidrs}
      nodes:
        a: {zone: eu-west-1a}
  controlPlane:
    type: kubetier:ControlPlane
    name: demo
    properties:
      network: ${network.ref}
      etcd: ${etcd.ref}
      talosVersion: v1.12.6
      kubernetesVersion: 1.34.3
      adminCidrs: ${adminCidrs}
      nodes:
        a: {zone: eu-west-1a}
  general:
    type: kubetier:WorkerGroup
    properties:
      cluster: ${controlPlane.ref}
      nodes:
        a: {zone: eu-west-1a}

outputs:
  kubeconfig: ${controlPlane.kubeconfig}
  talosconfig: ${controlPlane.talosconfig}
