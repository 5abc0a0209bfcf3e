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
    probe: str | None = None
    """A list that is never a 404 while the service answers."""
    json_errors: bool = True
    """Its own 404 is always JSON."""
    names_missing_ids: bool = False
    """Its own 404 for an object always has that object's id in its message."""


SERVICES: Mapping[str, Service] = {
    "alarming": Service("Aodh", root="/v2", probe="/alarms"),
    "block-storage": Service("Cinder", major="3", probe="/volumes", names_missing_ids=True),
    "compute": Service("Nova", major="2", probe="/servers", names_missing_ids=True),
    "container": Service("Zun", root="/v1", probe="/containers"),
    "container-infra": Service("Magnum", root="/v1", probe="/clusters"),
    "database": Service("Trove", probe="/instances"),
    "dns": Service("Designate", root="/v2", probe="/zones"),
    "identity": Service("Keystone", root="/v3", probe="/regions"),
    "image": Service("Glance", major="2", probe="/images", json_errors=False),
    "key-manager": Service("Barbican", root="/v1", probe="/secrets"),
    "load-balancer": Service("Octavia", root="/v2", probe="/lbaas/loadbalancers"),
    "messaging": Service(
        "Zaqar", root="/v2", headers={"Client-ID": "5709e200-0000-4000-8000-000000000000"}, probe="/queues"
    ),
    "network": Service("Neutron", root="/v2.0", probe="/networks", names_missing_ids=True),
    "object-store": Service("Swift", probe="", json_errors=False),
    "orchestration": Service("Heat", probe="/stacks"),
    "reservation": Service("Blazar", root="/v1", probe="/leases"),
    "workflowv2": Service("Mistral", root="/v2", probe="/workflows"),
}


def service_of(name: str) -> Service:
    """A plug-in may call any other."""
    return SERVICES.get(name) or Service(name, json_errors=False)
