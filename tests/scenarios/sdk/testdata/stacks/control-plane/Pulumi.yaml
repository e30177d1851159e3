name: control-plane
runtime: yaml

config:
  etcdMirror: {type: object, default: {}}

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
  # Nothing uses this tier. It makes the plugin build the agent.
  spare:
    type: kubetier:EtcdTier
    properties:
      network: ${network.outputs["network"]}
      version: 3.6.14
      archive: ${etcdMirror}
      adminCidrs: [203.0.113.0/24]
      backups: {disabled: true}
      nodes:
        a: {zone: eu-west-1a}

outputs:
  cluster: ${demo.ref}
  kubeconfig: ${demo.kubeconfig}
