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
		controlPlane, err := kubetier.NewControlPlane(ctx, "demo", &kubetier.ControlPlaneArgs{
			Network:           network.Ref,
			TalosVersion:      pulumi.String("v1.12.6"),
			KubernetesVersion: pulumi.String("1.34.3"),
			AdminCidrs:        pulumi.ToStringArray([]string{"203.0.113.0/24"}),         // Must include the computer that runs Pulumi.
			Aws:               &kubetier.AwsIntegrationArgs{CloudController: new(true)}, // A pool needs it, to delete the Nodes of terminated machines.
			Nodes: map[string]kubetier.TalosNodeArgs{
				"a": {Zone: pulumi.String("eu-west-1a")},
			},
		})
		if err != nil {
			return err
		}

		_, err = kubetier.NewWorkerGroup(ctx, "general", &kubetier.WorkerGroupArgs{
			Cluster:      controlPlane.Ref,
			InstanceType: pulumi.String("m7i.xlarge"),
			Nodes: map[string]kubetier.TalosNodeArgs{
				"a": {Zone: pulumi.String("eu-west-1a")},
				"b": {Zone: pulumi.String("eu-west-1b")},
			},
		})
		if err != nil {
			return err
		}
		_, err = kubetier.NewWorkerGroup(ctx, "batch", &kubetier.WorkerGroupArgs{
			Cluster: controlPlane.Ref,
			Pool:    &kubetier.PoolArgs{MinSize: pulumi.Int(1), MaxSize: pulumi.Int(10), Spot: pulumi.Bool(true)},
			Taints:  pulumi.ToStringArray([]string{"workload=batch:NoSchedule"}),
		})
		if err != nil {
			return err
		}
		ctx.Export("kubeconfig", controlPlane.Kubeconfig)
		return nil
	})
}
