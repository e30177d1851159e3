"""Workers for a control plane in another stack."""

import pulumi
import pulumi_kubetier as kubetier

other = pulumi.StackReference("organization/control-plane/lab")
kubetier.WorkerGroup(
    "general",
    cluster=other.require_output("cluster"),
    nodes={"a": {"zone": "eu-west-1a"}},
)
