"""Hands out addresses that the lab's network can carry. moto's may collide, or lie outside their subnet."""

import ipaddress
import random
from typing import Any

from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models import elastic_ip_addresses, elastic_network_interfaces
from moto.ec2.models.subnets import Subnet
from patching import around

_public = ipaddress.IPv4Network("198.18.0.0/15").hosts()


def public_ip() -> str:
    return str(next(_public))


def _taken(subnet: Any) -> set[str]:
    return {eni.private_ip_address for eni in subnet.ec2_backend.enis.values()}


def _usable(subnet: Any) -> range:
    """AWS keeps the first four addresses of a subnet, and the last (VPC User Guide, "Subnet CIDR blocks")."""
    return range(int(subnet.cidr.network_address) + 4, int(subnet.cidr.broadcast_address))


def private_ip(subnet: Any) -> str:
    taken, usable = _taken(subnet), _usable(subnet)
    for number in random.sample(usable, min(len(usable), len(taken) + 1)):
        if (ip := str(ipaddress.IPv4Address(number))) not in taken:
            return ip
    raise EC2ClientError("InsufficientFreeAddressesInSubnet", f"Subnet {subnet.id} has no free address")


def install() -> None:
    around(elastic_ip_addresses, "random_ip")(lambda _: public_ip())
    around(elastic_network_interfaces, "random_public_ip")(lambda _: public_ip())
    around(Subnet, "get_available_subnet_ip")(lambda _, subnet, instance: private_ip(subnet))

    @around(Subnet, "request_ip")
    def request_ip(_: Any, subnet: Any, ip: str, instance: Any) -> None:
        if int(ipaddress.IPv4Address(ip)) not in _usable(subnet):
            raise EC2ClientError("InvalidParameterValue", f"Address {ip} is reserved, or outside the subnet")
        if ip in _taken(subnet):
            raise EC2ClientError("InvalidIPAddress.InUse", f"Address {ip} is in use.")
