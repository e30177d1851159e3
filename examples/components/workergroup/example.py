import pulumi
import pulumi_kubetier as kubetier

network = kubetier.Network("demo", zones=["eu-west-1a", "eu-west-1b", "eu-west-1c"])
control_plane = kubetier.ControlPlane(
    "demo",
    network=network.ref,
    talos_version="v1.12.6",
    kubernetes_version="1.34.3",
    admin_cidrs=["203.0.113.0/24"],  # Must include the computer that runs Pulumi.
    aws={"cloud_controller": True},  # A pool needs it, to delete the Nodes of terminated machines.
    nodes={
        "a": {"zone": "eu-west-1a"},
    },
)

kubetier.WorkerGroup(
    "general",
    cluster=control_plane.ref,
    instance_type="m7i.xlarge",
    nodes={
        "a": {"zone": "eu-west-1a"},
        "b": {"zone": "eu-west-1b"},
    },
)
kubetier.WorkerGroup(
    "batch",
    cluster=control_plane.ref,
    pool={"min_size": 1, "max_size": 10, "spot": True},
    taints=["workload=batch:NoSchedule"],
)

pulumi.export("kubeconfig", control_plane.kubeconfig)
