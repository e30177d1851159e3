// This program imports the components directly. It makes a network, or with `networkStack`, an etcd tier in that stack's network.
package main

import (
	"github.com/kubetier/pulumi-kubetier/components"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		if name := config.Get(ctx, "networkStack"); name != "" {
			return etcdTier(ctx, name)
		}
		network, err := components.NewNetwork(ctx, "demo", &components.NetworkArgs{Zones: []string{"eu-west-1a"}})
		if err != nil {
			return err
		}
		ctx.Export("network", network.Ref.Output(ctx))
		return nil
	})
}

func etcdTier(ctx *pulumi.Context, networkStack string) error {
	other, err := pulumi.NewStackReference(ctx, networkStack, nil)
	if err != nil {
		return err
	}
	network, err := components.ReadNetworkRef(ctx, other.GetOutput(pulumi.String("network")))
	if err != nil {
		return err
	}
	var mirror struct {
		URL    string
		Sha256 map[string]string
	}
	config.RequireObject(ctx, "etcdMirror", &mirror)
	tier, err := components.NewEtcdTier(ctx, "demo", &components.EtcdTierArgs{
		Network:    network,
		Version:    pulumi.String("3.6.14"),
		Archive:    &components.EtcdArchive{URL: pulumi.String(mirror.URL), Sha256: pulumi.ToStringMap(mirror.Sha256)},
		AdminCidrs: pulumi.ToStringArray([]string{"203.0.113.0/24"}),
		Nodes:      map[string]components.EtcdNode{"a": {Zone: pulumi.String("eu-west-1a")}},
	})
	if err != nil {
		return err
	}
	ctx.Export("etcd", tier.Ref.Output(ctx))
	ctx.Export("etcdEndpoints", tier.Endpoints)
	ctx.Export("etcdCaCert", tier.CaCert)
	ctx.Export("etcdClientCert", tier.ClientCert)
	ctx.Export("etcdClientKey", tier.ClientKey)
	return nil
}
