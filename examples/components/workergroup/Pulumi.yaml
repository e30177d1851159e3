name: kubetier-workergroup
description: Two named workers, and a pool of spot instances for batch jobs
runtime: yaml

resources:
  network:
    type: kubetier:Network
    name: demo
    properties:
      zones: [eu-west-1a, eu-west-1b, eu-west-1c]
  controlPlane:
    type: kubetier:ControlPlane
    name: demo
    properties:
      network: ${network.ref}
      talosVersion: v1.12.6
      kubernetesVersion: 1.34.3
      adminCidrs: [203.0.113.0/24] # Must include the computer that runs Pulumi.
      aws: {cloudController: true} # A pool needs it, to delete the Nodes of terminated machines.
      nodes:
        a: {zone: eu-west-1a}
  general:
    type: kubetier:WorkerGroup
    properties:
      cluster: ${controlPlane.ref}
      instanceType: m7i.xlarge
      nodes:
        a: {zone: eu-west-1a}
        b: {zone: eu-west-1b}
  batch:
    type: kubetier:WorkerGroup
    properties:
      cluster: ${controlPlane.ref}
      pool: {minSize: 1, maxSize: 10, spot: true}
      taints: ["workload=batch:NoSchedule"]

outputs:
  kubeconfig: ${controlPlane.kubeconfig}
