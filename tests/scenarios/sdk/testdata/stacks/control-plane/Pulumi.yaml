name: control-plane
runtime: yaml

resources:
  network:
    type: pulumi:pulumi:StackReference
    properties: {name: organization/base/network}
  etcd:
    type: pulumi:pulumi:StackReference
    properties: {name: organization/base/etcd}
  demo:
    type: kubetier:ControlPlane
    properties:
      network: ${network.outputs["network"]}
      etcd: ${etcd.outputs["etcd"]}
      talosVersion: v1.12.6
      kubernetesVersion: 1.34.3
      adminCidrs: [203.0.113.0/24]
      nodes:
        a: {zone: eu-west-1a}

outputs:
  cluster: ${demo.ref}
  kubeconfig: ${demo.kubeconfig}
