"""Fills the gaps in moto that the AWS cloud controller runs into."""

from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.responses.instances import InstanceResponse
from moto.elb.models import ELBBackend
from patching import Function, around


def install() -> None:
    # EC2 leaves out the instances whose type has no topology, which is all but the largest.
    InstanceResponse.describe_instance_topology = lambda _: ActionResult({"Instances": []})

    @around(ELBBackend, "create_load_balancer")
    def create(original: Function, elb: Any, *args: Any, **kwargs: Any) -> Any:
        # A classic load balancer always has a health check, at first on its listener's port.
        lb = original(elb, *args, **kwargs)
        target = f"TCP:{lb.listeners[0].instance_port}"
        elb.configure_health_check(lb.name, timeout=5, healthy_threshold=10, unhealthy_threshold=2, interval=30, target=target)
        return lb
