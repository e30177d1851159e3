import pulumi
import pulumi_kubetier as kubetier

admin_cidrs = ["203.0.113.0/24"]  # Must include the computer that runs Pulumi.

network = kubetier.Network("demo", zones=["eu-west-1a", "eu-west-1b", "eu-west-1c"])
etcd = kubetier.EtcdTier(
    "demo",
    network=network.ref,
    version="3.6.14",
    admin_cidrs=admin_cidrs,
    nodes={
        "a": {"zone": "eu-west-1a"},
        "b": {"zone": "eu-west-1b"},
        "c": {"zone": "eu-west-1c"},
    },
)
control_plane = kubetier.ControlPlane(
    "demo",
    network=network.ref,
    etcd=etcd.ref,  # Without this, etcd runs on the control-plane machines.
    talos_version="v1.12.6",
    kubernetes_version="1.34.3",
    admin_cidrs=admin_cidrs,
    nodes={
        "a": {"zone": "eu-west-1a"},
        "b": {"zone": "eu-west-1b"},
    },
)

pulumi.export("kubeconfig", control_plane.kubeconfig)
pulumi.export("talosconfig", control_plane.talosconfig)
