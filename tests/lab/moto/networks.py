"""Adds EC2's dependency checks to VPCs, subnets and gateways, and the lab's rule that VPCs do not overlap."""

import ipaddress
from typing import Any

import addresses
from moto.ec2.exceptions import DependencyViolationError, EC2ClientError
from moto.ec2.models import EC2Backend
from moto.ec2.responses.vpcs import VPCs
from patching import Function, around, backends


def has_gateway(ec2: Any, vpc_id: str) -> bool:
    return any(gateway.vpc and gateway.vpc.id == vpc_id for gateway in ec2.internet_gateways.values())


def install() -> None:
    @around(VPCs, "create_vpc")
    def create_vpc(original: Function, response: Any) -> Any:
        cidr = ipaddress.ip_network(response._get_param("CidrBlock"), strict=False)
        for vpc in (vpc for ec2 in backends("ec2") for vpc in ec2.vpcs.values() if not vpc.is_default):
            if cidr.overlaps(ipaddress.ip_network(vpc.cidr_block, strict=False)):
                raise EC2ClientError(
                    "InvalidVpc.Range",
                    f"{cidr} overlaps {vpc.id} ({vpc.cidr_block}). AWS allows that, but the VPCs of a lab share "
                    "one router: give each its own range.",
                )
        return original(response)

    @around(EC2Backend, "delete_vpc")
    def delete_vpc(original: Function, ec2: Any, vpc_id: str) -> Any:
        subnets = any(subnet.vpc_id == vpc_id for subnet in ec2.describe_subnets())
        groups = any(group.name != "default" for group in ec2.groups[vpc_id].values())
        if subnets or groups or has_gateway(ec2, vpc_id):
            raise DependencyViolationError(f"The vpc '{vpc_id}' has dependencies and cannot be deleted.")
        return original(ec2, vpc_id)

    @around(EC2Backend, "delete_subnet")
    def delete_subnet(original: Function, ec2: Any, subnet_id: str) -> Any:
        if any(eni.subnet.id == subnet_id for eni in ec2.enis.values()):
            raise DependencyViolationError(f"The subnet '{subnet_id}' has dependencies and cannot be deleted.")
        return original(ec2, subnet_id)

    @around(EC2Backend, "detach_internet_gateway")
    def detach_gateway(original: Function, ec2: Any, gateway_id: str, vpc_id: str) -> Any:
        if any(eni.public_ip and eni.subnet.vpc_id == vpc_id for eni in ec2.enis.values()):
            raise DependencyViolationError(f"Network {vpc_id} has some mapped public address(es).")
        return original(ec2, gateway_id, vpc_id)

    @around(EC2Backend, "create_nat_gateway")
    def create_nat(original: Function, ec2: Any, subnet_id: str, *args: Any, **kwargs: Any) -> Any:
        subnet = ec2.get_subnet(subnet_id)
        if not has_gateway(ec2, subnet.vpc_id):
            raise EC2ClientError("Gateway.NotAttached", f"Network {subnet.vpc_id} has no Internet gateway attached")
        nat = original(ec2, subnet_id, *args, **kwargs)
        ip = addresses.private_ip(subnet)
        nat.private_ip = nat._eni.private_ip_address = nat.address_set[0]["privateIp"] = ip
        nat._eni.private_ip_addresses = [{"Primary": True, "PrivateIpAddress": ip}]
        nat._eni._group_set = []
        return nat

    @around(EC2Backend, "delete_nat_gateway")
    def delete_nat(original: Function, ec2: Any, nat_gateway_id: str) -> Any:
        nat = original(ec2, nat_gateway_id)
        for address in ec2.addresses:
            if address.eni is nat._eni:
                address.eni = address.association_id = None
        ec2.enis.pop(nat._eni.id, None)
        return nat
