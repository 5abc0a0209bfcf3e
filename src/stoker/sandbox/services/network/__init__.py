"""Neutron. Importing a module adds its routes."""

from stoker.sandbox.services.network import extensions, floating, forwarding, plain, plugins, qos, quotas, rbac, trunks
from stoker.sandbox.services.network.collection import api
from stoker.sandbox.services.network.networks import NETWORKS
from stoker.sandbox.services.network.ports import PORTS
from stoker.sandbox.services.network.routers import ROUTERS, add_interface
from stoker.sandbox.services.network.security import default_group
from stoker.sandbox.services.network.subnets import SUBNETS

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
    "plugins",
    "qos",
    "quotas",
    "rbac",
    "trunks",
]
