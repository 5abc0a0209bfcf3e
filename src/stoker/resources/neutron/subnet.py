"""OS::Neutron::Subnet."""

import ipaddress
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

from msgspec.structs import replace

from stoker.cloud import NETWORKS, PORTS, SUBNETS, Cloud, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, StepFailed
from stoker.resources.declaring import NAME, SHOW, changeable, echoes, exactly_one, exclusive, is_new_id, is_set
from stoker.resources.existing import Existing, ProjectReader, Reference
from stoker.resources.neutron import base, existing, obstacles
from stoker.resources.neutron.addressing import NO_ADDRESS, in_staying_subnets, is_automatic, is_on_a_server
from stoker.resources.neutron.segment import SEGMENTS
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.resources.tokens import key_in
from stoker.template.constraints import AllowedValues, Format, Range

_MODES = (AllowedValues(("dhcpv6-stateful", "dhcpv6-stateless", "slaac")),)
_POOL = {
    "start": Property(Shape.STRING, "The first address.", required=True, constraints=base.IP_ADDRESS),
    "end": Property(Shape.STRING, "The last address.", required=True, constraints=base.IP_ADDRESS),
}
_NO_GATEWAY = ("", "~")
_EMPTIED: Document = {"gateway_ip": None, "allocation_pools": []}
"""As in Heat, when they are removed. But where Neutron chose at first, its choice comes back, as a rollback needs."""
_CHOSEN = "chosen"


class Subnet(base.NeutronType):
    """A range of addresses on a network."""

    name = "OS::Neutron::Subnet"
    collection = SUBNETS
    pinned = True
    lookup = "neutron.subnet"
    properties = {
        "network": Property(
            Shape.STRING, "Its network.", required=True, refers="neutron.network", formerly=("network_id",)
        ),
        "name": NAME,
        "cidr": Property(Shape.STRING, "Its range of addresses.", constraints=base.CIDR),
        "subnetpool": Property(Shape.STRING, "The pool to take a range from.", refers="neutron.subnetpool"),
        "prefixlen": Property(Shape.INTEGER, "The length of the prefix to take.", constraints=(Range(min=0),)),
        "ip_version": Property(Shape.INTEGER, "4 or 6.", default=4, constraints=(AllowedValues((4, 6)),)),
        "gateway_ip": changeable(
            Shape.STRING, "Its gateway: by default the first address, and none if empty.", empty_counts=True
        ),
        "allocation_pools": changeable(
            Shape.LIST, "The addresses that ports are given.", item=Property(Shape.MAP, fields=_POOL)
        ),
        "enable_dhcp": changeable(Shape.BOOLEAN, "Whether it has DHCP.", default=True),
        "dns_nameservers": changeable(Shape.LIST, "The DNS servers of its hosts, in order.", default=[]),
        "host_routes": changeable(Shape.LIST, "More routes for its hosts.", item=base.ROUTE),
        "ipv6_ra_mode": Property(Shape.STRING, "What its routers advertise.", constraints=_MODES),
        "ipv6_address_mode": Property(Shape.STRING, "How hosts get IPv6 addresses.", constraints=_MODES),
        "segment": changeable(Shape.STRING, "Its segment, which can be set once.", refers="neutron.segment"),
        "tenant_id": base.TENANT_ID,
        "tags": base.TAGS,
        "value_specs": base.VALUE_SPECS,
    }
    attributes = {
        **echoes(
            name="Its name.",
            cidr="Its range of addresses.",
            ip_version="4 or 6.",
            gateway_ip="Its gateway.",
            enable_dhcp="Whether it has DHCP.",
            dns_nameservers="The DNS servers of its hosts.",
            host_routes="More routes for its hosts.",
        ),
        "allocation_pools": Attribute(
            "The addresses that ports are given.", depends=("allocation_pools", "gateway_ip")
        ),
        "network_id": Attribute("Its network."),
        "tenant_id": base.OWNER,
        "show": SHOW,
    }
    renamed = {"network": "network_id", "subnetpool": "subnetpool_id", "segment": "segment_id"}
    cleared = {"host_routes": []}
    watched_if_unset = ("host_routes", "gateway_ip")
    foreseen = ("name", "network", "cidr", "ip_version", "gateway_ip", "enable_dhcp", "dns_nameservers")
    generated = True
    part_of = "network"

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        yield from exactly_one(properties, "cidr", "subnetpool")
        yield from exclusive(properties, "cidr", "prefixlen")
        modes = {name: properties[name] for name in ("ipv6_ra_mode", "ipv6_address_mode") if is_set(properties, name)}
        if modes and properties["ip_version"] == 4:
            yield from (Flaw((name,), f"'{name}' is only for IPv6", "Set ip_version to 6.") for name in modes)
        elif len(set(modes.values())) > 1:
            yield Flaw(("ipv6_address_mode",), "'ipv6_ra_mode' and 'ipv6_address_mode' must be equal if both are given")
        gateway = properties.get("gateway_ip", "")
        if is_known(gateway) and gateway not in (*_NO_GATEWAY, "auto") and Format("ip_addr").violation(gateway):
            yield Flaw(("gateway_ip",), "property 'gateway_ip' must be an IP address, 'auto' or empty")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        if copy and copy.ready and "segment" in wanted and "segment" not in copy.properties:
            await _require_one_segment(cloud, wanted)
        # Given no pools, Neutron gives a new subnet its whole range.
        return {name: value for name, value in wanted.items() if (name, value) != ("allocation_pools", [])}

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "segment" and name in copy.properties:
            return Update.REFUSE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def foresee(self, wanted: Properties) -> Attributes:
        return super().foresee(_with_plain_gateway(wanted))

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        yield "subnet on", wanted.get("network")
        if wanted.get("ipv6_address_mode") not in (None, "dhcpv6-stateful"):
            yield "automatic subnet on", wanted.get("network")

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        if context.copy.id:
            gateway = context.copy.attributes.get("gateway_ip") if "gateway_ip" in changed else None
            ports = await obstacles.ports_with(context.cloud, "subnet_id", context.id) if gateway else ()
            routers = (port for port in ports if port["device_owner"] in obstacles.INTERFACE_OWNERS)
            holding = (port for port in routers if any(it["ip_address"] == gateway for it in port["fixed_ips"]))
            return obstacles.of_ports(holding)
        if not isinstance(network := wanted["network"], str):
            return ()
        others = await context.cloud.having(SUBNETS, "network_id", network)
        rivals = (it for it in others if _cannot_share_a_network(wanted, it))
        found = [Obstacle("subnet", it["id"], it["cidr"], token=key_in(it)) for it in rivals]
        # Neutron gives no address to a port that was made before its network had a subnet.
        is_first = all(context.is_doomed(it["id"]) for it in others)
        ports = await context.cloud.having(PORTS, "network_id", network) if is_first else ()
        going_unasked = {it["id"] for it in others if is_automatic(it)}
        for port in (it for it in ports if {held["subnet_id"] for held in it["fixed_ips"]} <= going_unasked):
            claims, why = (f"{NO_ADDRESS}{port['id']}",), "its network gets a subnet"
            if (copy := context.peer(port["id"])) and not copy.properties.get("no_fixed_ips"):
                found.append(Obstacle("port", port["id"], claims=claims, refuses=False, why=why))
        return found

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        ports = await obstacles.ports_with(context.cloud, "subnet_id", context.id)
        if is_automatic(context.copy.attributes.get("show") or {}):
            ports = [port for port in ports if port["device_owner"] in obstacles.INTERFACE_OWNERS]
        found = obstacles.of_ports(ports, lambda held: bool(held["subnet_id"] == context.id))
        # A server's port moves to another subnet, so the network must have one.
        plugged = {it["id"] for it in ports if is_on_a_server(it) and not context.is_doomed(it["device_id"])}
        if plugged and not await in_staying_subnets(context, network := ports[0]["network_id"], ()):
            return [replace(it, needs=("subnet on", network)) if it.id in plugged else it for it in found]
        return found

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return super().fields(_with_plain_gateway(properties), physical_name)

    def watched(self, properties: Properties) -> Iterable[str]:
        # On a routed network Neutron adds routes to the other segments.
        return (name for name in super().watched(properties) if name != "host_routes" or "segment" not in properties)

    async def with_other_drift(self, context: Context, seen: Observation, live: Document) -> Observation:
        return seen if live.get("segment_id") else await super().with_other_drift(context, seen, live)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        given = _with_plain_gateway(context.copy.properties)
        return {**await super().prepare(context), _CHOSEN: [name for name in _EMPTIED if name not in given]}

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        """Neutron chooses a gateway and pools only for a new subnet, so an update must work out the same ones."""
        emptied = {
            it: empty for it, empty in _EMPTIED.items() if it in changed and _is_emptied(it, wanted, context.copy)
        }
        fields = await super().changes(context, wanted, changed) | emptied
        asked = {**_with_plain_gateway(wanted), **emptied}
        chooses_gateway = "gateway_ip" in changed and "gateway_ip" not in asked
        chooses_pools = not changed.isdisjoint({"gateway_ip", "allocation_pools"}) and "allocation_pools" not in asked
        if chooses_gateway or chooses_pools:
            live = await self.read(context)
            span = ipaddress.ip_network(live["cidr"])
            if chooses_gateway:
                fields["gateway_ip"] = str(span.network_address + (1 if span.version == 4 else 0))
            if chooses_pools:
                fields["allocation_pools"] = _pools_around(span, fields.get("gateway_ip", live["gateway_ip"]))
        return fields

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        span, gateway = ipaddress.ip_network(live["cidr"]), live["gateway_ip"]
        is_usual, whole_range = _is_usual_gateway(span, gateway), _usual_pools(span)
        if not (found := await super().describe(project, live)):
            return None
        found = found.used_by(*existing.users_behind(project, await existing.ports_on(project, live)))
        if network := (await project.visible(NETWORKS)).get(live["network_id"]):
            found = found.used_by(*await base.shared_with(project, network))
        if pool := live.get("subnetpool_id"):
            # With `subnetpool` a replacement could get another range, in which its ports' addresses would not lie.
            specs = {**self.existing_specs(live), "subnetpool_id": Reference(pool)}
            found = found.amended(subnetpool=None, value_specs=specs)
        return replace(found, needs=await existing.interfaces_on(project, live)).amended(
            gateway_ip=None if is_usual else gateway or "",
            allocation_pools=None if is_usual and live["allocation_pools"] == whole_range else live["allocation_pools"],
        )


def has_no_gateway(wanted: Properties, copy: Copy | None) -> bool:
    """Whether the subnet is without one, once it is as wanted. `copy` is None for a new subnet."""
    if "gateway_ip" in wanted or copy is None:
        return wanted.get("gateway_ip") in _NO_GATEWAY
    return _is_emptied("gateway_ip", wanted, copy)


def _is_emptied(name: str, wanted: Properties, copy: Copy) -> bool:
    was_given = name in _with_plain_gateway(copy.properties)
    return was_given and name not in wanted and name not in copy.data.get(_CHOSEN, ())


async def _require_one_segment(cloud: Cloud, wanted: Properties) -> None:
    if not isinstance(network := wanted["network"], str):
        return
    if is_new_id(wanted["segment"]) or len(await cloud.having(SEGMENTS, "network_id", network)) > 1:
        raise StepFailed(
            "Neutron gives an existing subnet a segment only if its network has no other. "
            "Mark the subnet to be replaced, which gives its ports new addresses"
        )


def _cannot_share_a_network(wanted: Properties, other: Document) -> bool:
    """Their ranges may not overlap. Both have a segment or neither has, and each IP version comes from one pool."""
    if ("segment" in wanted) != bool(other.get("segment_id")):
        return True
    span, pool = obstacles.range_of(wanted.get("cidr")), wanted.get("subnetpool")
    overlaps = span is not None and span.overlaps(ipaddress.ip_network(other["cidr"]))
    has_other_pool = (is_known(pool) or is_new_id(pool)) and pool != other.get("subnetpool_id")
    return other["ip_version"] == wanted["ip_version"] and (overlaps or has_other_pool)


def _with_plain_gateway(properties: Properties) -> Properties:
    """The gateway as Neutron takes it: null for none, and left out for its own choice."""
    gateway = properties.get("gateway_ip")
    if gateway == "auto":
        return {name: value for name, value in properties.items() if name != "gateway_ip"}
    return {**properties, "gateway_ip": None} if gateway in _NO_GATEWAY else properties


def _pools_around(span: ipaddress.IPv4Network | ipaddress.IPv6Network, gateway: str | None) -> list[Document]:
    first, last = 1, span.num_addresses - (2 if span.version == 4 else 1)
    taken = int(ipaddress.ip_address(gateway)) - int(span.network_address) if gateway else 0
    pools = [(first, taken - 1), (taken + 1, last)] if first <= taken <= last else [(first, last)]
    return [{"start": str(span[start]), "end": str(span[end])} for start, end in pools if start <= end]


def _is_usual_gateway(span: obstacles.Range, gateway: str | None) -> bool:
    return gateway == str(span.network_address + (1 if span.version == 4 else 0))


def _usual_pools(span: obstacles.Range) -> list[Document]:
    """All that comes after the usual gateway, but for IPv4's broadcast address."""
    reserved = 1 if span.version == 4 else 0
    return [{"start": str(span.network_address + 1 + reserved), "end": str(span.broadcast_address - reserved)}]
