import pulumi
import pulumi_kubetier as kubetier

network = kubetier.Network(
    "demo",
    cidr="10.20.0.0/16",
    zones=["eu-west-1a", "eu-west-1b", "eu-west-1c"],
    nat=kubetier.Nat.PER_ZONE,
)

pulumi.export("vpcId", network.vpc_id)
