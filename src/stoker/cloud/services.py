"""The one table of the services that Stoker's own types call: how each is reached, its look-ups and its quotas."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from stoker.cloud import collections
from stoker.cloud.collections import Collection
from stoker.cloud.errors import CloudError
from stoker.cloud.lookup_kinds import Lookup
from stoker.cloud.transport import Params, Reply


class Quota(NamedTuple):
    name: str
    """As the service calls it. No two services may use the same name."""
    limit: str = ""
    """The field of `/limits` that has the limit. Neutron has no such call, and reports each quota under its name."""
    used: str = ""
    """The field that has the amount in use."""


class Service(NamedTuple):
    """With neither `major` nor `root`, calls go to the catalog's address as it is."""

    title: str
    major: str = ""
    """The version to discover."""
    root: str = ""
    """The path of its only version. Behind a proxy, discovery often gives an address that cannot be reached."""
    headers: Mapping[str, str] = {}
    """Sent with every call."""
    probe: str | None = None
    """The path of a list that is never a 404 while the service is up. It tells an outage from a missing object."""
    json_errors: bool = True
    """Its own 404 is always JSON."""
    names_missing_ids: bool = False
    """Its own 404 for an object always has that object's id in its message."""
    quotas: tuple[Quota, ...] = ()
    """Those that a plan checks."""
    lookups: Mapping[str, Lookup] = {}
    """The kinds of object that a property can name. Each kind is also a custom constraint for parameters."""
    newest_first: Params | None = None
    """What makes its lists begin with the newest objects. None if nothing does, so that a poll reads each object."""
    throttles_with: int = HTTPStatus.TOO_MANY_REQUESTS
    """The status with which its own rate limit refuses a call. A proxy may still send a 429."""

    def is_throttling(self, reply: Reply) -> bool:
        if reply.status == self.throttles_with == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:  # It is a quota's status too.
            return reply.header("retry-after") is not None
        return reply.status in (self.throttles_with, HTTPStatus.TOO_MANY_REQUESTS)


def _as_pattern(name: str) -> str:
    """Nova reads the filter as a regular expression in its database's dialect, so nothing in it may be special."""
    return "^" + re.sub(r"[^A-Za-z0-9_-]+", ".+", name) + "$"


def _as_operand(name: str) -> str:
    """Glance reads what comes before a colon as an operator."""
    return f"eq:{name}" if ":" in name else name


def _neutron(path: str, singular: str, plural: str = "") -> Lookup:
    return Lookup(Collection("network", path, singular, plural or f"{singular}s"))


def _keystone(singular: str, *, in_domain: bool = False) -> Lookup:
    return Lookup(
        Collection("identity", f"/{singular}s", singular, f"{singular}s"), in_domain=in_domain, plain_ids=True
    )


def _octavia(singular: str, plural: str, path: str = "", id: str = "id") -> Lookup:
    return Lookup(Collection("load-balancer", f"/lbaas/{path or plural}", singular, plural), id=id)


def _ironic(plural: str) -> Lookup:
    return Lookup(Collection("baremetal", f"/{plural}", "", plural, "1.53"), id="uuid", direct=True)


def _manila(path: str, singular: str) -> Collection:
    return Collection("shared-file-system", path, singular, f"{singular}s", "2.45")


def _barbican(noun: str) -> Lookup:
    collection = Collection("key-manager", f"/{noun}s", "", f"{noun}s", addressed=True)
    return Lookup(collection, id=f"{noun}_ref", direct=True)


_CLUSTER_TEMPLATES = Collection(
    "container-infra", "/clustertemplates", "", "clustertemplates", called="cluster template"
)
_HYPERVISORS = Collection("compute", "/os-hypervisors", "hypervisor", "hypervisors")
_PROVIDERS = Collection("network", "/service-providers", "service_provider", "service_providers")
ANY_VISIBILITY = {"is_public": "None"}
_BY_AGE = {"sort_key": "created_at", "sort_dir": "desc"}

SERVICES: Mapping[str, Service] = {
    "alarming": Service("Aodh", root="/v2", probe="/alarms"),
    "baremetal": Service(
        "Ironic",
        root="/v1",
        probe="/ports",
        lookups={"ironic.node": _ironic("nodes"), "ironic.portgroup": _ironic("portgroups")},
    ),
    "block-storage": Service(
        "Cinder",
        major="3",
        probe="/volumes",
        newest_first={},
        names_missing_ids=True,
        quotas=(
            Quota("volumes", "maxTotalVolumes", "totalVolumesUsed"),
            Quota("gigabytes", "maxTotalVolumeGigabytes", "totalGigabytesUsed"),
        ),
        lookups={
            "cinder.backup": Lookup(collections.BACKUPS),
            "cinder.qos_specs": Lookup(
                Collection("block-storage", "/qos-specs", "qos_specs", "qos_specs"), filter=None
            ),
            "cinder.snapshot": Lookup(collections.SNAPSHOTS),
            "cinder.volume": Lookup(collections.VOLUMES),
            "cinder.vtype": Lookup(collections.VOLUME_TYPES, filter=None, params=ANY_VISIBILITY),
        },
    ),
    "compute": Service(
        "Nova",
        major="2",
        probe="/servers",
        newest_first={},
        names_missing_ids=True,
        quotas=(
            Quota("instances", "maxTotalInstances", "totalInstancesUsed"),
            Quota("cores", "maxTotalCores", "totalCoresUsed"),
            Quota("ram", "maxTotalRAMSize", "totalRAMUsed"),
            Quota("server_groups", "maxServerGroups", "totalServerGroupsUsed"),
        ),
        lookups={
            "nova.flavor": Lookup(collections.FLAVORS, filter=None, params=ANY_VISIBILITY),
            "nova.host": Lookup(_HYPERVISORS, filter=None, name="hypervisor_hostname", id="hypervisor_hostname"),
            "nova.keypair": Lookup(collections.KEYPAIRS, filter=None, id="name", per_user=True),
            "nova.network": Lookup(collections.NETWORKS),
            "nova.server": Lookup(collections.SERVERS, filter=_as_pattern),
        },
    ),
    "container": Service("Zun", root="/v1", probe="/containers", newest_first=_BY_AGE),
    "container-infra": Service(
        "Magnum",
        root="/v1",
        probe="/clusters",
        newest_first=_BY_AGE,
        lookups={"magnum.cluster_template": Lookup(_CLUSTER_TEMPLATES, id="uuid", direct=True)},
    ),
    "database": Service(
        "Trove",
        probe="/instances",
        throttles_with=HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        lookups={
            # Trove has no flavors of its own.
            "trove.flavor": Lookup(collections.FLAVORS, filter=None, params=ANY_VISIBILITY),
        },
    ),
    "dns": Service(
        "Designate",
        root="/v2",
        probe="/zones",
        newest_first=_BY_AGE,
        lookups={"designate.zone": Lookup(Collection("dns", "/zones", "", "zones"))},
    ),
    "identity": Service(
        "Keystone",
        root="/v3",
        probe="/regions",
        lookups={
            "keystone.domain": _keystone("domain"),
            "keystone.group": _keystone("group", in_domain=True),
            "keystone.project": _keystone("project", in_domain=True),
            "keystone.region": Lookup(Collection("identity", "/regions", "region", "regions"), name="id", direct=True),
            "keystone.role": _keystone("role", in_domain=True),
            "keystone.service": _keystone("service"),
            "keystone.user": _keystone("user", in_domain=True),
        },
    ),
    "image": Service(
        "Glance",
        root="/v2",
        probe="/images",
        newest_first={},
        json_errors=False,
        lookups={"glance.image": Lookup(collections.IMAGES, filter=_as_operand)},
    ),
    "key-manager": Service(
        "Barbican",
        root="/v1",
        probe="/secrets",
        lookups={
            "barbican.container": _barbican("container"),
            "barbican.secret": _barbican("secret"),
        },
    ),
    "load-balancer": Service(
        "Octavia",
        root="/v2",
        probe="/lbaas/loadbalancers",
        newest_first=_BY_AGE,
        lookups={
            "octavia.availabilityzone": _octavia(
                "availability_zone", "availability_zones", "availabilityzones", id="name"
            ),
            "octavia.availabilityzoneprofile": _octavia(
                "availability_zone_profile", "availability_zone_profiles", "availabilityzoneprofiles"
            ),
            "octavia.flavor": _octavia("flavor", "flavors"),
            "octavia.flavorprofile": _octavia("flavorprofile", "flavorprofiles"),
            "octavia.l7policy": _octavia("l7policy", "l7policies"),
            "octavia.listener": _octavia("listener", "listeners"),
            "octavia.loadbalancer": _octavia("loadbalancer", "loadbalancers"),
            "octavia.pool": _octavia("pool", "pools"),
        },
    ),
    "messaging": Service(
        "Zaqar", root="/v2", headers={"Client-ID": "5709e200-0000-4000-8000-000000000000"}, probe="/queues"
    ),
    "network": Service(
        "Neutron",
        root="/v2.0",
        probe="/networks",
        names_missing_ids=True,
        quotas=(
            *map(Quota, ("floatingip", "network", "port", "rbac_policy", "router", "security_group")),
            *map(Quota, ("security_group_rule", "subnet", "subnetpool", "trunk")),
        ),
        lookups={
            "neutron.address_scope": _neutron("/address-scopes", "address_scope"),
            "neutron.floatingip": Lookup(collections.FLOATING_IPS, name="floating_ip_address"),  # Not one of Heat's.
            "neutron.flow_classifier": _neutron("/sfc/flow_classifiers", "flow_classifier"),
            "neutron.ikepolicy": _neutron("/vpn/ikepolicies", "ikepolicy", "ikepolicies"),
            "neutron.ipsecpolicy": _neutron("/vpn/ipsecpolicies", "ipsecpolicy", "ipsecpolicies"),
            "neutron.l2_gateway": _neutron("/l2-gateways", "l2_gateway"),
            "neutron.lbaas.listener": _neutron("/lbaas/listeners", "listener"),
            "neutron.lbaas.loadbalancer": _neutron("/lbaas/loadbalancers", "loadbalancer"),
            "neutron.lbaas.pool": _neutron("/lbaas/pools", "pool"),
            "neutron.lbaas.provider": Lookup(_PROVIDERS, filter=None, id="name"),
            "neutron.metering_label": _neutron("/metering/metering-labels", "metering_label"),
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
            "neutron.vpnservice": _neutron("/vpn/vpnservices", "vpnservice"),
        },
    ),
    "object-store": Service("Swift", probe="", json_errors=False, throttles_with=498),
    "orchestration": Service("Heat", probe="/stacks"),
    "reservation": Service(
        "Blazar",
        root="/v1",
        probe="/leases",
        lookups={
            "blazar.reservation": Lookup(
                Collection("reservation", "/leases", "lease", "leases"), filter=None, name="id", parts="reservations"
            ),
        },
    ),
    "shared-file-system": Service(
        "Manila",
        major="2",
        probe="/shares",
        lookups={
            "manila.security_service": Lookup(_manila("/security-services", "security_service")),
            "manila.share_network": Lookup(_manila("/share-networks", "share_network")),
            "manila.share_snapshot": Lookup(_manila("/snapshots", "snapshot")),
            "manila.share_type": Lookup(_manila("/types", "share_type"), filter=None, params={"is_public": "all"}),
        },
    ),
    "workflowv2": Service(
        "Mistral",
        root="/v2",
        probe="/workflows",
        lookups={
            "mistral.workflow": Lookup(Collection("workflowv2", "/workflows", "", "workflows"), id="name", direct=True)
        },
    ),
}
"""By their type in the catalog."""

LOOKUPS: Mapping[str, Lookup] = {kind: it for service in SERVICES.values() for kind, it in service.lookups.items()}


def service_of(name: str) -> Service:
    """A plug-in may call a service that is not in the table."""
    return SERVICES.get(name) or Service(name, json_errors=False)


class NoService(CloudError):
    def __init__(self, service: str) -> None:
        title = service_of(service).title
        super().__init__(f"the cloud has no {service} service" + (f" ({title})" if title != service else ""))
