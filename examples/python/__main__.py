"""A cluster with an etcd tier, and one machine of each tier per zone."""

import pulumi
import pulumi_kubetier as kubetier

config = pulumi.Config()
admin_cidrs: list[str] = config.require_object("adminCidrs")
zones: list[str] = config.require_object("zones")
nodes = {zone[-1]: kubetier.TalosNodeArgs(zone=zone) for zone in zones}

network = kubetier.Network("demo", zones=zones)
etcd = kubetier.EtcdTier(
    "demo",
    network=network.ref,
    version="3.6.14",
    archive=config.get_object("etcdMirror"),
    admin_cidrs=admin_cidrs,
    nodes={zone[-1]: kubetier.EtcdNodeArgs(zone=zone) for zone in zones},
)
control_plane = kubetier.ControlPlane(
    "demo",
    network=network.ref,
    etcd=etcd.ref,
    talos_version="v1.12.6",
    kubernetes_version="1.34.3",
    admin_cidrs=admin_cidrs,
    nodes=nodes,
)
kubetier.WorkerGroup("general", cluster=control_plane.ref, nodes=nodes)

pulumi.export("kubeconfig", control_plane.kubeconfig)
pulumi.export("talosconfig", control_plane.talosconfig)
