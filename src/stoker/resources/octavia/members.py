"""OS::Octavia::PoolMember and OS::Octavia::HealthMonitor."""

import re
from collections.abc import Iterable

from stoker.cloud import Cloud, Collection
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.resources.base import Peers, Properties, StepFailed
from stoker.resources.declaring import SHOW, TEXT, between, changeable, is_set, one_of
from stoker.resources.octavia import base
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template.constraints import Format

_POOL = Property(Shape.STRING, "Its pool.", required=True, refers="octavia.pool")
_ADDRESS = (Format("ip_addr"),)
_PROBES = one_of("PING", "TCP", "HTTP", "HTTPS", "UDP-CONNECT")
_METHODS = one_of("GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH")
_OF_HTTP = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}
"""The settings of an HTTP probe, with their defaults."""
_CODES = re.compile(r"\d{3}(\s*,\s*\d{3})*|\d{3}-\d{3}")
_PROBES_OF_UDP = ("UDP-CONNECT", "TCP", "HTTP")


class PoolMember(base.PartType):
    """One server in a pool."""

    name = "OS::Octavia::PoolMember"
    collection = Collection("load-balancer", "/lbaas/pools/{pool}/members", "member", "members")
    parent = "pool"
    loss = Disruption.RESTART
    properties = {
        "pool": _POOL,
        "address": Property(Shape.STRING, "The server's address.", required=True, constraints=_ADDRESS),
        "protocol_port": Property(Shape.INTEGER, "The server's port.", required=True, constraints=base.PORT_NUMBER),
        "subnet": Property(Shape.STRING, "The subnet on which it is reached.", refers="neutron.subnet"),
        "weight": changeable(Shape.INTEGER, "Its share of the traffic.", default=1, constraints=between(0, 256)),
        "admin_state_up": base.ADMIN_STATE_UP,
        "monitor_address": Property(Shape.STRING, "Another address to probe.", constraints=_ADDRESS),
        "monitor_port": Property(Shape.INTEGER, "Another port to probe.", constraints=base.PORT_NUMBER),
        "tags": changeable(Shape.LIST, "Labels to put on it.", item=TEXT),
    }
    unsayable = {"backup": False}
    renamed = {"subnet": "subnet_id"}
    cleared = {"tags": []}
    unique = ("pool", "address", "protocol_port")


class HealthMonitor(base.PartType):
    """Probes a pool's members, and takes those that fail out of service."""

    name = "OS::Octavia::HealthMonitor"
    collection = Collection("load-balancer", "/lbaas/healthmonitors", "healthmonitor", "healthmonitors")
    parent = "pool"
    properties = {
        "pool": _POOL,
        "type": Property(Shape.STRING, "The kind of probe.", required=True, constraints=_PROBES),
        "delay": changeable(Shape.INTEGER, "Seconds between probes.", required=True, constraints=between(0)),
        "timeout": changeable(Shape.INTEGER, "Seconds that a probe may take.", required=True, constraints=between(0)),
        "max_retries": changeable(
            Shape.INTEGER, "The good probes that bring a member back.", required=True, constraints=between(1, 10)
        ),
        "max_retries_down": changeable(Shape.INTEGER, "The bad ones that take it out.", constraints=between(1, 10)),
        "http_method": changeable(Shape.STRING, "The method of an HTTP probe.", constraints=_METHODS),
        "url_path": changeable(Shape.STRING, "The path of an HTTP probe."),
        "expected_codes": changeable(Shape.STRING, "The good statuses: one, a list with commas, or a range."),
        "admin_state_up": base.ADMIN_STATE_UP,
        "tenant_id": base.TENANT_ID,
    }
    attributes = {"pools": Attribute("Its pool, as a list of one map with an id."), "show": SHOW}
    renamed = {"pool": "pool_id", "tenant_id": "project_id"}
    cleared = {**_OF_HTTP, "max_retries_down": 3}
    unique = ("pool",)
    part_of = "pool"
    unsayable = {"domain_name": None}

    # A pool's old monitor is deleted first, so the plan must find what Octavia would refuse in the new one.

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        probe, path, codes = (properties.get(name) for name in ("type", "url_path", "expected_codes"))
        if isinstance(probe, str) and probe not in ("HTTP", "HTTPS"):
            for name in (name for name in _OF_HTTP if is_set(properties, name)):
                yield Flaw((name,), f"a {probe} monitor takes no '{name}'", "Remove it, or use the type HTTP.")
        if isinstance(path, str) and path and not re.fullmatch(r"/\S*", path):
            yield Flaw(("url_path",), "the path must begin with '/', and have no spaces")
        if isinstance(codes, str) and codes and not _CODES.fullmatch(codes):
            yield Flaw(("expected_codes",), "that is no status, list or range", "Write 200, or 200,202, or 200-204.")

    async def vet_protocols(self, wanted: Properties, protocols: base.Protocols) -> None:
        probe, protocol = wanted["type"], await protocols.of("pool", wanted["pool"])
        if isinstance(probe, str) and protocol:
            fits = probe in _PROBES_OF_UDP if protocol in ("UDP", "SCTP") else probe != "UDP-CONNECT"
            if not fits:
                raise StepFailed(f"a {probe} monitor cannot probe a {protocol} pool")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        return await super().settle(cloud, {name: it for name, it in wanted.items() if it != ""}, copy, peers)

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return (name not in wanted and copy.properties.get(name) == "") or super().same(name, wanted, copy)
