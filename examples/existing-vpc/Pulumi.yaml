name: kubetier-existing-vpc
description: A private cluster with stacked etcd, in a VPC and a private Route53 zone that you already have.
runtime: yaml

config:
  vpcId: {type: string}
  vpcCidr: {type: string}
  privateZoneId: {type: string}
  privateZoneName: {type: string}
  # A subnet in eu-west-1a that reaches the internet through NAT.
  subnetId: {type: string}
  # Where the computer that runs Pulumi appears to be, on its route into the VPC.
  adminCidrs: {type: array, items: {type: string}}

resources:
  demo:
    type: kubetier:ControlPlane
    properties:
      network:
        vpcId: ${vpcId}
        cidr: ${vpcCidr}
        privateZoneId: ${privateZoneId}
        privateZoneName: ${privateZoneName}
        subnets:
          eu-west-1a:
            privateId: ${subnetId}
      access: private
      adminCidrs: ${adminCidrs}
      talosVersion: v1.12.6
      kubernetesVersion: 1.34.3
      nodes:
        a: {zone: eu-west-1a}
  general:
    type: kubetier:WorkerGroup
    properties:
      cluster: ${demo.ref}
      nodes:
        a: {zone: eu-west-1a}

outputs:
  kubeconfig: ${demo.kubeconfig}
  talosconfig: ${demo.talosconfig}
