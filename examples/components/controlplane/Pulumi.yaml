name: kubetier-controlplane
description: Two control-plane machines that keep their data in an etcd tier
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
  controlPlane:
    type: kubetier:ControlPlane
    name: demo
    properties:
      network: ${network.ref}
      etcd: ${etcd.ref} # Without this, etcd runs on the control-plane machines.
      talosVersion: v1.12.6
      kubernetesVersion: 1.34.3
      adminCidrs: [203.0.113.0/24]
      nodes:
        a: {zone: eu-west-1a}
        b: {zone: eu-west-1b}

outputs:
  kubeconfig: ${controlPlane.kubeconfig}
  talosconfig: ${controlPlane.talosconfig}
