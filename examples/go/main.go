// A cluster with an etcd tier, and one machine of each tier per zone.
package main

import (
	"github.com/kubetier/pulumi-kubetier/sdk/go/kubetier"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() { pulumi.Run(cluster) }

func cluster(ctx *pulumi.Context) error {
	var adminCidrs, zones []string
	config.RequireObject(ctx, "adminCidrs", &adminCidrs)
	config.RequireObject(ctx, "zones", &zones)
	var mirror kubetier.EtcdArchive
	if err := config.GetObject(ctx, "etcdMirror", &mirror); err != nil {
		return err
	}
	members, nodes := map[string]kubetier.EtcdNodeArgs{}, map[string]kubetier.TalosNodeArgs{}
	for _, zone := range zones {
		key := zone[len(zone)-1:]
		members[key] = kubetier.EtcdNodeArgs{Zone: pulumi.String(zone)}
		nodes[key] = kubetier.TalosNodeArgs{Zone: pulumi.String(zone)}
	}

	network, err := kubetier.NewNetwork(ctx, "demo", &kubetier.NetworkArgs{Zones: zones})
	if err != nil {
		return err
	}
	etcd, err := kubetier.NewEtcdTier(ctx, "demo", &kubetier.EtcdTierArgs{
		Network:    network.Ref,
		Version:    pulumi.String("3.6.14"),
		Archive:    &kubetier.EtcdArchiveArgs{Url: pulumi.StringPtrFromPtr(mirror.Url), Sha256: pulumi.ToStringMap(mirror.Sha256)},
		AdminCidrs: pulumi.ToStringArray(adminCidrs),
		Nodes:      members,
	})
	if err != nil {
		return err
	}
	controlPlane, err := kubetier.NewControlPlane(ctx, "demo", &kubetier.ControlPlaneArgs{
		Network:           network.Ref,
		Etcd:              etcd.Ref,
		TalosVersion:      pulumi.String("v1.12.6"),
		KubernetesVersion: pulumi.String("1.34.3"),
		AdminCidrs:        pulumi.ToStringArray(adminCidrs),
		Nodes:             nodes,
	})
	if err != nil {
		return err
	}
	ctx.Export("kubeconfig", controlPlane.Kubeconfig)
	ctx.Export("talosconfig", controlPlane.Talosconfig)
	_, err = kubetier.NewWorkerGroup(ctx, "general", &kubetier.WorkerGroupArgs{Cluster: controlPlane.Ref, Nodes: nodes})
	return err
}
