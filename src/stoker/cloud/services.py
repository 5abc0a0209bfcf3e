"""The services that Stoker's own types call, by their type in the catalog."""

from collections.abc import Mapping
from typing import NamedTuple


class Service(NamedTuple):
    """With neither `major` nor `root`, calls go to the catalog's address as it is."""

    title: str
    major: str = ""
    """The version to discover."""
    root: str = ""
    """The path of its only version. Behind a proxy, discovery often gives an address that cannot be reached."""
    headers: Mapping[str, str] = {}
    """What it wants with every call."""


SERVICES: Mapping[str, Service] = {
    "alarming": Service("Aodh", root="/v2"),
    "block-storage": Service("Cinder", major="3"),
    "compute": Service("Nova", major="2"),
    "container": Service("Zun", root="/v1"),
    "container-infra": Service("Magnum", root="/v1"),
    "database": Service("Trove"),
    "dns": Service("Designate", root="/v2"),
    "identity": Service("Keystone", root="/v3"),
    "image": Service("Glance", major="2"),
    "key-manager": Service("Barbican", root="/v1"),
    "load-balancer": Service("Octavia", root="/v2"),
    "messaging": Service("Zaqar", root="/v2", headers={"Client-ID": "5709e200-0000-4000-8000-000000000000"}),
    "network": Service("Neutron", root="/v2.0"),
    "object-store": Service("Swift"),
    "orchestration": Service("Heat"),
    "reservation": Service("Blazar", root="/v1"),
    "workflowv2": Service("Mistral", root="/v2"),
}


def service_of(name: str) -> Service:
    """A plug-in may call any other."""
    return SERVICES.get(name) or Service(name)
