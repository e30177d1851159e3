package main

import (
	"github.com/kubetier/pulumi-kubetier/sdk/go/kubetier"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		adminCidrs := pulumi.ToStringArray([]string{"203.0.113.0/24"}) // Must include the computer that runs Pulumi.

		network, err := kubetier.NewNetwork(ctx, "demo", &kubetier.NetworkArgs{
			Zones: []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"},
		})
		if err != nil {
			return err
		}
		etcd, err := kubetier.NewEtcdTier(ctx, "demo", &kubetier.EtcdTierArgs{
			Network:    network.Ref,
			Version:    pulumi.String("3.6.14"),
			AdminCidrs: adminCidrs,
			Nodes: map[string]kubetier.EtcdNodeArgs{
				"a": {Zone: pulumi.String("eu-west-1a")},
				"b": {Zone: pulumi.String("eu-west-1b")},
				"c": {Zone: pulumi.String("eu-west-1c")},
			},
		})
		if err != nil {
			return err
		}
		controlPlane, err := kubetier.NewControlPlane(ctx, "demo", &kubetier.ControlPlaneArgs{
			Network:           network.Ref,
			Etcd:              etcd.Ref, // Without this, etcd runs on the control-plane machines.
			TalosVersion:      pulumi.String("v1.12.6"),
			KubernetesVersion: pulumi.String("1.34.3"),
			AdminCidrs:        adminCidrs,
			Nodes: map[string]kubetier.TalosNodeArgs{
				"a": {Zone: pulumi.String("eu-west-1a")},
				"b": {Zone: pulumi.String("eu-west-1b")},
			},
		})
		if err != nil {
			return err
		}
		ctx.Export("kubeconfig", controlPlane.Kubeconfig)
		ctx.Export("talosconfig", controlPlane.Talosconfig)
		return nil
	})
}
