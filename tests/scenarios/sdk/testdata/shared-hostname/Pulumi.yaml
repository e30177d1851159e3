name: shared-hostname
description: Two worker groups that ask for one host name, before either has a Node.
runtime: yaml

variables:
  nodes:
    a:
      zone: eu-west-1a
      configPatches: ["{apiVersion: v1alpha1, kind: HostnameConfig, hostname: box1}"]

resources:
  network:
    type: kubetier:Network
    properties:
      zones: [eu-west-1a]
  demo:
    type: kubetier:ControlPlane
    properties:
      network: ${network.ref}
      talosVersion: v1.12.6
      kubernetesVersion: 1.34.3
      adminCidrs: [203.0.113.0/24]
      nodes:
        a: {zone: eu-west-1a}
  first:
    type: kubetier:WorkerGroup
    properties:
      cluster: ${demo.ref}
      nodes: ${nodes}
  second:
    type: kubetier:WorkerGroup
    properties:
      cluster: ${demo.ref}
      nodes: ${nodes}
