"""The kinds of object that a name can stand for. Each is also one of Heat's custom constraints."""

import re
from collections.abc import Callable, Mapping

from msgspec import Struct

from stoker.cloud import collections
from stoker.cloud.collections import Collection
from stoker.cloud.transport import Params


def _as_pattern(name: str) -> str:
    """Nova reads the filter as a regular expression in its database's dialect, so nothing in it may be special."""
    return "^" + re.sub(r"[^A-Za-z0-9_-]+", ".+", name) + "$"


def _as_operand(name: str) -> str:
    """Glance reads what comes before a colon as an operator."""
    return f"eq:{name}" if ":" in name else name


class _Within(Struct, frozen=True):
    collection: Collection


class Lookup(_Within, frozen=True, kw_only=True):
    filter: Callable[[str], str] | None = str
    """Words a name for the service's filter. With None the whole collection is listed, once."""
    params: Params = {}
    name: str = "name"
    id: str = "id"
    own_first: bool = False
    """Every project has one of the same name, and an admin sees them all."""
    per_user: bool = False
    """Each user has their own, and cannot use those of the project's other members."""
    direct: bool = False
    """The service finds it by whatever it is called, so it is read and not sought."""
    in_domain: bool = False
    """`name{domain}` picks among namesakes."""
    plain_ids: bool = False
    """An id need not be a UUID."""
    parts: str = ""
    """The field that lists an object's parts, whose ids are taken too. It needs `filter=None`."""


def _neutron(path: str, singular: str, plural: str = "") -> Lookup:
    return Lookup(Collection("network", path, singular, plural or f"{singular}s"))


def _keystone(singular: str, *, in_domain: bool = False) -> Lookup:
    return Lookup(
        Collection("identity", f"/{singular}s", singular, f"{singular}s"), in_domain=in_domain, plain_ids=True
    )


def _octavia(singular: str, plural: str, path: str = "", id: str = "id") -> Lookup:
    return Lookup(Collection("load-balancer", f"/lbaas/{path or plural}", singular, plural), id=id)


def _barbican(noun: str) -> Lookup:
    collection = Collection("key-manager", f"/{noun}s", "", f"{noun}s", addressed=True)
    return Lookup(collection, id=f"{noun}_ref", direct=True)


_CLUSTER_TEMPLATES = Collection(
    "container-infra", "/clustertemplates", "", "clustertemplates", called="cluster template"
)
_HYPERVISORS = Collection("compute", "/os-hypervisors", "hypervisor", "hypervisors")
_PROVIDERS = Collection("network", "/service-providers", "service_provider", "service_providers")

LOOKUPS: Mapping[str, Lookup] = {
    "barbican.container": _barbican("container"),
    "barbican.secret": _barbican("secret"),
    "blazar.reservation": Lookup(
        Collection("reservation", "/leases", "lease", "leases"), filter=None, name="id", parts="reservations"
    ),
    "cinder.backup": Lookup(collections.BACKUPS),
    "cinder.qos_specs": Lookup(Collection("block-storage", "/qos-specs", "qos_specs", "qos_specs"), filter=None),
    "cinder.snapshot": Lookup(collections.SNAPSHOTS),
    "cinder.volume": Lookup(collections.VOLUMES),
    "cinder.vtype": Lookup(collections.VOLUME_TYPES, filter=None, params={"is_public": "None"}),
    "designate.zone": Lookup(Collection("dns", "/zones", "", "zones")),
    "glance.image": Lookup(collections.IMAGES, filter=_as_operand),
    "keystone.domain": _keystone("domain"),
    "keystone.group": _keystone("group", in_domain=True),
    "keystone.project": _keystone("project", in_domain=True),
    "keystone.region": Lookup(Collection("identity", "/regions", "region", "regions"), name="id", direct=True),
    "keystone.role": _keystone("role", in_domain=True),
    "keystone.service": _keystone("service"),
    "keystone.user": _keystone("user", in_domain=True),
    "magnum.cluster_template": Lookup(_CLUSTER_TEMPLATES, id="uuid", direct=True),
    "mistral.workflow": Lookup(Collection("workflowv2", "/workflows", "", "workflows"), id="name", direct=True),
    "neutron.address_scope": _neutron("/address-scopes", "address_scope"),
    "neutron.floatingip": Lookup(collections.FLOATING_IPS, name="floating_ip_address"),  # Not one of Heat's.
    "neutron.flow_classifier": _neutron("/sfc/flow_classifiers", "flow_classifier"),
    "neutron.lbaas.listener": _neutron("/lbaas/listeners", "listener"),
    "neutron.lbaas.loadbalancer": _neutron("/lbaas/loadbalancers", "loadbalancer"),
    "neutron.lbaas.pool": _neutron("/lbaas/pools", "pool"),
    "neutron.lbaas.provider": Lookup(_PROVIDERS, filter=None, id="name"),
    "neutron.network": Lookup(collections.NETWORKS),
    "neutron.port": Lookup(collections.PORTS),
    "neutron.port_pair": _neutron("/sfc/port_pairs", "port_pair"),
    "neutron.port_pair_group": _neutron("/sfc/port_pair_groups", "port_pair_group"),
    "neutron.qos_policy": _neutron("/qos/policies", "policy", "policies"),
    "neutron.router": Lookup(collections.ROUTERS),
    "neutron.security_group": Lookup(collections.SECURITY_GROUPS, own_first=True),
    "neutron.segment": _neutron("/segments", "segment"),
    "neutron.subnet": Lookup(collections.SUBNETS),
    "neutron.subnetpool": _neutron("/subnetpools", "subnetpool"),
    "neutron.taas.tap_flow": _neutron("/taas/tap_flows", "tap_flow"),
    "neutron.taas.tap_service": _neutron("/taas/tap_services", "tap_service"),
    "nova.flavor": Lookup(collections.FLAVORS, filter=None, params={"is_public": "None"}),
    "nova.host": Lookup(_HYPERVISORS, filter=None, name="hypervisor_hostname", id="hypervisor_hostname"),
    "nova.keypair": Lookup(collections.KEYPAIRS, filter=None, id="name", per_user=True),
    "nova.network": Lookup(collections.NETWORKS),
    "nova.server": Lookup(collections.SERVERS, filter=_as_pattern),
    "octavia.availabilityzone": _octavia("availability_zone", "availability_zones", "availabilityzones", id="name"),
    "octavia.availabilityzoneprofile": _octavia(
        "availability_zone_profile", "availability_zone_profiles", "availabilityzoneprofiles"
    ),
    "octavia.flavor": _octavia("flavor", "flavors"),
    "octavia.flavorprofile": _octavia("flavorprofile", "flavorprofiles"),
    "octavia.l7policy": _octavia("l7policy", "l7policies"),
    "octavia.listener": _octavia("listener", "listeners"),
    "octavia.loadbalancer": _octavia("loadbalancer", "loadbalancers"),
    "octavia.pool": _octavia("pool", "pools"),
    # Trove has no flavors of its own.
    "trove.flavor": Lookup(collections.FLAVORS, filter=None, params={"is_public": "None"}),
}
