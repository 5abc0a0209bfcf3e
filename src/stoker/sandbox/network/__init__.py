"""Neutron. Importing a module adds its routes."""

from stoker.sandbox.network import extensions, floating, forwarding, plain, qos, quotas, rbac, trunks
from stoker.sandbox.network.collection import api
from stoker.sandbox.network.networks import NETWORKS
from stoker.sandbox.network.ports import PORTS
from stoker.sandbox.network.routers import ROUTERS, add_interface
from stoker.sandbox.network.security import default_group
from stoker.sandbox.network.subnets import SUBNETS

__all__ = [
    "NETWORKS",
    "PORTS",
    "ROUTERS",
    "SUBNETS",
    "add_interface",
    "api",
    "default_group",
    "extensions",
    "floating",
    "forwarding",
    "plain",
    "qos",
    "quotas",
    "rbac",
    "trunks",
]
