"""Subnets: their ranges, gateways and allocation pools."""

from ipaddress import ip_address, ip_network
from itertools import pairwise

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, address, boolean, cidr, integer, list_of, nullable, one_of, record
from stoker.sandbox.services.network import addresses
from stoker.sandbox.services.network.collection import NAME, Collection, invalid, touch
from stoker.sandbox.services.network.segments import segments_of
from stoker.sandbox.services.network.subnetpools import carve
from stoker.sandbox.store import Doc

ADDRESS = Field(address, required=True)
ROUTE = record(destination=Field(cidr, required=True), nexthop=ADDRESS)
IPV6_MODE = Field(one_of("slaac", "dhcpv6-stateful", "dhcpv6-stateless"), None, update=False)
DELETED_ALONG = ("network:dhcp", "network:distributed")
"""The owners of the ports that do not keep a network or a subnet from being deleted."""
FIELDS = {
    "name": NAME,
    "network_id": Field(UUID, required=True, update=False),
    "ip_version": Field(lambda value: one_of(4, 6)(integer()(value)), required=True, update=False),
    "cidr": Field(nullable(cidr), None, update=False),
    "subnetpool_id": Field(nullable(UUID), None, update=False),
    "prefixlen": Field(integer(0, 128), update=False),
    "gateway_ip": Field(nullable(address)),
    "allocation_pools": Field(list_of(record(start=ADDRESS, end=ADDRESS))),
    "dns_nameservers": Field(nullable(list_of(address, 5, unique=True), []), []),
    "host_routes": Field(nullable(list_of(ROUTE, 20, unique=True), []), []),
    "enable_dhcp": Field(boolean, True),
    "ipv6_ra_mode": IPV6_MODE,
    "ipv6_address_mode": IPV6_MODE,
    "segment_id": Field(nullable(UUID)),
    "service_types": Field(list_of(TEXT), [], admin=True),
}


def subnets_of(call: Call, network_id: str) -> list[Doc]:
    return list(call.store.find("subnet", "network_id", network_id))


class Subnets(Collection):
    def creating(self, call: Call, doc: Doc) -> None:
        network = call.store[doc["network_id"]]
        if not call.owns(network):
            call.require_admin("create_subnet on another project's network")
        doc |= {"_public": network["_public"], "router:external": network["router:external"]}
        doc["_granted"] = network.get("_granted", [])
        _check_segment(call, doc)
        _choose_range(call, doc)
        _check_modes(doc)
        hosts = ip_network(doc["cidr"])
        doc.setdefault("gateway_ip", str(hosts[1 if hosts.version == 4 and hosts.num_addresses > 1 else 0]))
        _check_settings(doc)
        doc["allocation_pools"] = doc.get("allocation_pools") or _whole_range(doc)
        _check_pools(doc)
        addresses.open_pools(call, doc)
        touch(call, network)
        if addresses.is_automatic(doc):
            _announce(call, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if doc.get("segment_id") != old.get("segment_id"):
            if old.get("segment_id") or len(segments_of(call, doc["network_id"])) > 1:
                raise invalid("a subnet can be given a segment only once, and only if its network has no other")
            _check_segment(call, doc)
        _check_settings(doc)
        _check_pools(doc)
        if doc["gateway_ip"] != old["gateway_ip"]:
            holder = call.store.first("port", "_keys", f"address {doc['id']} {old['gateway_ip']}")
            if holder and holder["device_owner"].startswith("network:router"):
                message = f"The gateway {old['gateway_ip']} is in use by port {holder['id']}, and cannot be changed."
                raise Refusal(409, message, "GatewayIpInUse")
        if doc["allocation_pools"] != old["allocation_pools"]:
            addresses.open_pools(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        for port in call.store.find("port", "fixed_ips", f"subnet_id={doc['id']}"):
            is_held = not addresses.is_automatic(doc) or port["device_owner"] == "network:router_interface"
            if is_held and port["device_owner"] not in DELETED_ALONG:
                message = f"Subnet {doc['id']} is still in use: one or more ports have an address from it."
                raise Refusal(409, message, "SubnetInUse")
            touch(call, port | {"fixed_ips": [ip for ip in port["fixed_ips"] if ip["subnet_id"] != doc["id"]]})
        addresses.close_pools(call, doc)
        touch(call, call.store[doc["network_id"]])


def _announce(call: Call, subnet: Doc) -> None:
    """The ports that are already on the network make themselves an address in a new SLAAC subnet."""
    for port in call.store.find("port", "network_id", subnet["network_id"]):
        if not port["device_owner"].startswith("network:router_interface"):
            made = {"subnet_id": subnet["id"], "ip_address": addresses.from_mac(subnet, port["mac_address"])}
            touch(call, port | {"fixed_ips": [*port["fixed_ips"], made]})


def _check_segment(call: Call, subnet: Doc) -> None:
    segment_id = subnet.get("segment_id")
    if segment_id and call.store[segment_id]["network_id"] != subnet["network_id"]:
        raise Refusal(400, f"Segment {segment_id} is of another network.", "NetworkIdsDontMatch")
    others = (other for other in subnets_of(call, subnet["network_id"]) if other["id"] != subnet["id"])
    if any(bool(other.get("segment_id")) != bool(segment_id) for other in others):
        message = "Either all of a network's subnets have a segment, or none has."
        raise Refusal(400, message, "SubnetsNotAllAssociatedWithSegments")


def _choose_range(call: Call, subnet: Doc) -> None:
    length = subnet.pop("prefixlen", None)
    if subnet["cidr"] and length is not None:
        raise Refusal(400, "A subnet cannot have both a cidr and a prefixlen.", "BadRequest")
    if subnet["subnetpool_id"]:
        subnet["cidr"] = carve(call, call.store[subnet["subnetpool_id"]], subnet["cidr"], length)
    if not subnet["cidr"]:
        raise Refusal(400, "A subnet needs either a cidr or a subnetpool_id.", "BadRequest")
    hosts = ip_network(subnet["cidr"])
    if hosts.version != subnet["ip_version"]:
        raise invalid(f"cidr {hosts} does not match ip_version {subnet['ip_version']}")
    if hosts.prefixlen == 0:
        raise invalid("0 is not allowed as a prefix length")
    for other in subnets_of(call, subnet["network_id"]):
        if other["ip_version"] != hosts.version:
            continue
        if hosts.overlaps(ip_network(other["cidr"])):
            raise invalid(f"cidr {hosts} overlaps with subnet {other['id']} of network {subnet['network_id']}")
        if other["subnetpool_id"] != subnet["subnetpool_id"]:
            raise Refusal(400, "The subnets of one network must come from the same subnet pool.")


def _check_modes(subnet: Doc) -> None:
    modes = {subnet["ipv6_ra_mode"], subnet["ipv6_address_mode"]} - {None}
    if modes and subnet["ip_version"] == 4:
        raise invalid("an IPv4 subnet cannot have IPv6 modes")
    if len(modes) > 1:
        raise invalid("ipv6_ra_mode and ipv6_address_mode must be the same if both are set")
    if addresses.is_automatic(subnet) and ip_network(subnet["cidr"]).prefixlen != 64:
        raise invalid("addresses made from MAC addresses need a /64")


def _check_settings(subnet: Doc) -> None:
    hosts, gateway = ip_network(subnet["cidr"]), subnet["gateway_ip"]
    if subnet["enable_dhcp"] and (hosts.num_addresses < 4 or hosts.is_multicast or hosts.is_loopback):
        raise invalid(f"DHCP cannot serve {hosts}")
    if not subnet["enable_dhcp"] and (subnet["ipv6_ra_mode"] or subnet["ipv6_address_mode"]):
        raise invalid("IPv6 modes need DHCP to be enabled")
    for each in filter(None, [gateway, *(route["nexthop"] for route in subnet["host_routes"])]):
        if ip_address(each).version != hosts.version:
            raise invalid(f"{each} does not match ip_version {hosts.version}")
    if hosts.version == 4 and hosts.num_addresses > 2 and gateway in (str(hosts[0]), str(hosts[-1])):
        raise invalid(f"the gateway {gateway} is not a host of {hosts}")


def usable(subnet: Doc) -> tuple[int, int]:
    """The first and the last address that a host may have."""
    hosts = ip_network(subnet["cidr"])
    if hosts.num_addresses <= 2:
        return int(hosts[0]), int(hosts[-1])
    return int(hosts[1]), int(hosts[-2 if hosts.version == 4 else -1])


def _whole_range(subnet: Doc) -> list[Doc]:
    first, last = usable(subnet)
    gateway = addresses.number(subnet["gateway_ip"]) if subnet["gateway_ip"] else -1
    spans = [(first, gateway - 1), (gateway + 1, last)] if first <= gateway <= last else [(first, last)]
    make = type(ip_network(subnet["cidr"]).network_address)
    return [{"start": str(make(start)), "end": str(make(end))} for start, end in spans if start <= end]


def _check_pools(subnet: Doc) -> None:
    first, last = usable(subnet)
    for pool in subnet["allocation_pools"]:
        start, end = addresses.bounds(pool)
        named = f"The allocation pool {pool['start']}-{pool['end']}"
        if start > end:
            raise Refusal(400, f"{named} ends before it starts.", "InvalidAllocationPool")
        if start < first or end > last:
            raise Refusal(400, f"{named} reaches beyond {subnet['cidr']}.", "OutOfBoundsAllocationPool")
        if subnet["gateway_ip"] and start <= addresses.number(subnet["gateway_ip"]) <= end:
            message = f"{named} holds the gateway {subnet['gateway_ip']}."
            raise Refusal(409, message, "GatewayConflictWithAllocationPools")
    spans = sorted(map(addresses.bounds, subnet["allocation_pools"]))
    if any(later[0] <= earlier[1] for earlier, later in pairwise(spans)):
        raise Refusal(409, f"The allocation pools of {subnet['cidr']} overlap.", "OverlappingAllocationPools")


SUBNETS = Subnets("subnet", "/subnets", FIELDS, {"router:external": False})
