package main

import (
	"github.com/kubetier/pulumi-kubetier/sdk/go/kubetier"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		network, err := kubetier.NewNetwork(ctx, "demo", &kubetier.NetworkArgs{
			Zones: []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"},
		})
		if err != nil {
			return err
		}
		etcd, err := kubetier.NewEtcdTier(ctx, "demo", &kubetier.EtcdTierArgs{
			Network:    network.Ref,
			Version:    pulumi.String("3.6.14"),
			AdminCidrs: pulumi.ToStringArray([]string{"203.0.113.0/24"}), // Must include the computer that runs Pulumi.
			Nodes: map[string]kubetier.EtcdNodeArgs{
				"a": {Zone: pulumi.String("eu-west-1a")},
				"b": {Zone: pulumi.String("eu-west-1b")},
				"c": {Zone: pulumi.String("eu-west-1c")},
			},
		})
		if err != nil {
			return err
		}
		// etcdctl takes these as --endpoints, --cacert, --cert and --key.
		ctx.Export("endpoints", etcd.Endpoints)
		ctx.Export("caCert", etcd.CaCert)
		ctx.Export("clientCert", etcd.ClientCert)
		ctx.Export("clientKey", etcd.ClientKey)
		return nil
	})
}
