package components_test

import (
	"github.com/kubetier/pulumi-kubetier/components"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// A VPC in three zones, with a NAT gateway in each.
func ExampleNewNetwork() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		network, err := components.NewNetwork(ctx, "demo", &components.NetworkArgs{
			Cidr:  pulumi.String("10.20.0.0/16"),
			Zones: []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"},
			Nat:   "perZone",
		})
		if err != nil {
			return err
		}
		// Another stack can read this with ReadNetworkRef.
		ctx.Export("network", network.Ref.Output(ctx))
		return nil
	})
}

// Three etcd members, one in each zone.
func ExampleNewEtcdTier() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		network, err := components.NewNetwork(ctx, "demo", &components.NetworkArgs{
			Zones: []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"},
		})
		if err != nil {
			return err
		}
		etcd, err := components.NewEtcdTier(ctx, "demo", &components.EtcdTierArgs{
			Network:    network.Ref,
			Version:    pulumi.String("3.6.14"),
			AdminCidrs: pulumi.ToStringArray([]string{"203.0.113.0/24"}), // Must include the computer that runs Pulumi.
			Nodes: map[string]components.EtcdNode{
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

// Two control-plane machines that keep their data in an etcd tier.
func ExampleNewControlPlane() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		adminCidrs := pulumi.ToStringArray([]string{"203.0.113.0/24"}) // Must include the computer that runs Pulumi.

		network, err := components.NewNetwork(ctx, "demo", &components.NetworkArgs{
			Zones: []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"},
		})
		if err != nil {
			return err
		}
		etcd, err := components.NewEtcdTier(ctx, "demo", &components.EtcdTierArgs{
			Network:    network.Ref,
			Version:    pulumi.String("3.6.14"),
			AdminCidrs: adminCidrs,
			Nodes: map[string]components.EtcdNode{
				"a": {Zone: pulumi.String("eu-west-1a")},
				"b": {Zone: pulumi.String("eu-west-1b")},
				"c": {Zone: pulumi.String("eu-west-1c")},
			},
		})
		if err != nil {
			return err
		}
		controlPlane, err := components.NewControlPlane(ctx, "demo", &components.ControlPlaneArgs{
			Network:           network.Ref,
			Etcd:              etcd.Ref, // Without this, etcd runs on the control-plane machines.
			TalosVersion:      pulumi.String("v1.12.6"),
			KubernetesVersion: pulumi.String("1.34.3"),
			AdminCidrs:        adminCidrs,
			Nodes: map[string]components.TalosNode{
				"a": {Zone: pulumi.String("eu-west-1a")},
				"b": {Zone: pulumi.String("eu-west-1b")},
			},
		})
		if err != nil {
			return err
		}
		// The early outputs are stored even if the first `pulumi up` fails on a machine.
		ctx.Export("kubeconfig", controlPlane.Early().Kubeconfig)
		ctx.Export("talosconfig", controlPlane.Early().Talosconfig)
		return nil
	})
}

// A pool of spot instances for batch jobs, in a cluster whose ref another stack exports as "cluster".
func ExampleNewWorkerGroup() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		stack, err := pulumi.NewStackReference(ctx, "organization/cluster/prod", nil)
		if err != nil {
			return err
		}
		cluster, err := components.ReadClusterRef(ctx, stack.GetOutput(pulumi.String("cluster")))
		if err != nil {
			return err
		}
		_, err = components.NewWorkerGroup(ctx, "batch", &components.WorkerGroupArgs{
			Cluster: cluster,
			Pool:    &components.Pool{MinSize: pulumi.Int(1), MaxSize: pulumi.Int(10), Spot: pulumi.Bool(true)},
			Taints:  pulumi.ToStringArray([]string{"workload=batch:NoSchedule"}),
		})
		return err
	})
}
