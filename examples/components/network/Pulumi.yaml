name: kubetier-network
description: A VPC in three zones, with a NAT gateway in each
runtime: yaml

resources:
  network:
    type: kubetier:Network
    name: demo
    properties:
      cidr: 10.20.0.0/16
      zones: [eu-west-1a, eu-west-1b, eu-west-1c]
      nat: perZone

outputs:
  vpcId: ${network.vpcId}
