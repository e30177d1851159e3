package main

import (
	"github.com/kubetier/pulumi-kubetier/sdk/go/kubetier"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		network, err := kubetier.NewNetwork(ctx, "demo", &kubetier.NetworkArgs{
			Cidr:  pulumi.String("10.20.0.0/16"),
			Zones: []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"},
			Nat:   new(kubetier.NatPerZone),
		})
		if err != nil {
			return err
		}
		ctx.Export("vpcId", network.VpcId)
		return nil
	})
}
