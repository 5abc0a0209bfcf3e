"""The objects for whose sake Neutron refuses a write or a delete, each with the claims by which a copy holds it."""

import ipaddress
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeAlias

from msgspec.structs import replace

from stoker.cloud import FLOATING_IPS, LOOKUPS, PORTS, SUBNETS, Cloud, Collection, Document, NotFound
from stoker.model.values import Value
from stoker.resources.base import Context
from stoker.resources.declaring import claim
from stoker.resources.neutron.matching import canonical
from stoker.resources.roles import Obstacle
from stoker.resources.tokens import key_in

INTERFACE_OWNERS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
SUBNET_TYPES = ("OS::Neutron::Subnet", "AWS::EC2::Subnet")
_GO_BY_THEMSELVES = ("network:dhcp", "network:distributed", "network:floatingip_agent_gateway")
"""Neutron deletes these ports along with their subnet or network."""

Range: TypeAlias = ipaddress.IPv4Network | ipaddress.IPv6Network


def range_of(cidr: Value) -> Range | None:
    """None if it is not known yet."""
    return ipaddress.ip_network(cidr, strict=False) if isinstance(cidr, str) else None


def is_in(address: str | None, ranges: Iterable[Range]) -> bool:
    return address is not None and any(ipaddress.ip_address(address) in span for span in ranges)


async def ports_with(cloud: Cloud, field: str, value: str, **filters: str) -> list[Document]:
    """The ports that have an address with this `subnet_id` or `ip_address`."""
    params = {"fixed_ips": f"{field}={value}", **filters}
    listed = await cloud.list(PORTS.service, PORTS.path, PORTS.plural, params=params)
    return [port for port in listed if any(held[field] == value for held in port["fixed_ips"])]


async def interfaces_of(cloud: Cloud, router: str) -> list[Document]:
    return [port for port in await cloud.having(PORTS, "device_id", router) if port["device_owner"] in INTERFACE_OWNERS]


async def holders_of(cloud: Cloud, network: Value, address: Value) -> list[Obstacle]:
    """What has this address now."""
    if not (isinstance(network, str) and isinstance(address := canonical("ip_address", address), str)):
        return []
    ports = await ports_with(cloud, "ip_address", address, network_id=network)
    return of_ports(ports, lambda held: bool(held["ip_address"] == address))


def of_ports(ports: Iterable[Document], is_meant: Callable[[Document], bool] | None = None) -> list[Obstacle]:
    """`is_meant` chooses the addresses that a port must give up. Without it, the port itself must go."""
    found = []
    for port in (it for it in ports if it["device_owner"] not in _GO_BY_THEMSELVES):
        device = port["device_id"]
        if port["device_owner"] in INTERFACE_OWNERS:
            # Neutron deletes the port along with the interface, so a port that the tree has made is replaced too.
            found += [of_interface(port), Obstacle("port", port["id"], replaceable=True, refuses=False)]
            continue
        used_by = f"{port['device_owner']} {device}".strip()
        owner = f"used by {used_by}" if used_by else f"of project {port.get('project_id')}"
        # Its own id, that of a `RouterGateway`, and that of a server, a router or a load balancer.
        known_as = port["id"], f"{device}:{port['network_id']}", device.removeprefix("lb-")
        for held in filter(is_meant, port["fixed_ips"]) if is_meant else [{}]:
            claims = claim("address", port["network_id"], held.get("ip_address"))
            found.append(Obstacle("port", port["id"], owner, tuple(claims), known_as, key_in(port), not used_by))
    return found


def of_plugged(port: Document) -> Obstacle:
    """A port that must be taken off its server meanwhile."""
    server = port["device_id"]
    return Obstacle("server", server, f"into which port {port['id']} is plugged", (f"port:{port['id']}",))


def of_interface(port: Document) -> Obstacle:
    router = port["device_id"]
    links = f"{router}:port_id={port['id']}", *(f"{router}:subnet_id={it['subnet_id']}" for it in port["fixed_ips"])
    return Obstacle("router interface", port["id"], f"of router {router}", known_as=links, replaceable=True)


def of_binding(floating_ip: Document, *, refuses: bool = True) -> Obstacle:
    """A floating IP that must not lead to its port meanwhile."""
    port, address = floating_ip["port_id"], floating_ip["fixed_ip_address"]
    claims = *claim("floating", floating_ip["id"]), *claim("floated", port, address), *claim("floated", port, "")
    return Obstacle("floating IP", floating_ip["id"], f"leading to port {port}", claims, refuses=refuses)


def of_forwards(floating_ip: Document, is_meant: Callable[[Document], bool] = bool) -> Iterator[Obstacle]:
    for forward in filter(is_meant, floating_ip.get("port_forwardings", ())):
        yield Obstacle("port forward", forward["id"], f"of floating IP {floating_ip['id']}", replaceable=True)


async def leading_through(cloud: Cloud, router: str, ranges: list[Range] | None = None) -> list[Obstacle]:
    """The floating IPs, port forwards and VPNs that lead through the router: all, or those into these ranges."""

    def is_meant(address: str | None) -> bool:
        return address is not None and (ranges is None or is_in(address, ranges))

    found: list[Obstacle] = []
    for floating_ip in await cloud.having(FLOATING_IPS, "router_id", router):
        found += [of_binding(floating_ip)] if is_meant(floating_ip["fixed_ip_address"]) else []
        found += of_forwards(floating_ip, lambda forward: is_meant(forward["internal_ip_address"]))
    for vpn in await _vpn_services(cloud, router):
        subnet = await cloud.look(SUBNETS, vpn["subnet_id"]) if ranges and vpn["subnet_id"] else None
        if ranges is None or (subnet and range_of(subnet["cidr"]) in ranges):
            found.append(Obstacle("VPN service", vpn["id"], token=key_in(vpn), is_unused=True))
    return found


async def _vpn_services(cloud: Cloud, router: str) -> list[Document]:
    if not await cloud.offers("network", "vpnaas"):
        return []
    with suppress(NotFound):  # A cloud that will not list its extensions may still lack this one.
        return await cloud.having(LOOKUPS["neutron.vpnservice"].collection, "router_id", router)
    return []


async def forwards_on(cloud: Cloud, floating_ip: Value) -> list[Obstacle]:
    """A floating IP that has a port forward cannot be pointed at a port."""
    live = await cloud.look(FLOATING_IPS, floating_ip) if isinstance(floating_ip, str) else None
    return list(of_forwards(live or {}))


async def other_floating_ips(
    context: Context, floating_ip: Value, port: Value, address: Value = None
) -> list[Obstacle]:
    """An address of a port can have only one floating IP."""
    bound = await context.cloud.having(FLOATING_IPS, "port_id", port) if isinstance(port, str) else []
    others = [it for it in bound if it["id"] != floating_ip and address in (None, it["fixed_ip_address"])]
    if others and address is None and len((await context.cloud.look(PORTS, str(port)) or {}).get("fixed_ips", ())) > 1:
        return []
    # Claims order two copies that ask for the address in the same way, but not one that names it and one that does not.
    is_claimed = any(map(context.claimants, claim("floated", port, address or "")))
    asked_for = [of_binding(it, refuses=False) for it in others if _is_asked_for(context, it["id"]) and not is_claimed]
    # If no copy has asked for the link, only the floating IP's own copy can undo it.
    by_hand = (it for it in others if not _is_asked_for(context, it["id"]))
    return [*asked_for, *(replace(of_binding(it), claims=(f"link by hand:{port}",)) for it in by_hand)]


def _is_asked_for(context: Context, floating_ip: str) -> bool:
    own = context.peer(floating_ip)
    return bool(context.claimants(f"floating:{floating_ip}") or (own and own.properties.get("port_id")))


def doomed_subnets(context: Context, network: Value) -> list[Obstacle]:
    """Neutron may take a gateway's or a floating IP's address from any subnet of its network, so these go first."""
    doomed = context.doomed_users(network) if isinstance(network, str) else ()
    subnets = (str(it.id) for it in doomed if it.kind in SUBNET_TYPES and it.id)
    return [Obstacle("subnet", it, refuses=False) for it in subnets if not context.is_kept(it)]


def of_strangers(context: Context, found: Iterable[Obstacle]) -> list[Obstacle]:
    """Those that no copy holds. The tree's own references order the rest."""
    return [it for it in found if it.refuses and not any(map(context.peer, (it.id, *it.known_as)))]


async def foreign_users(context: Context, collection: Collection, field: str) -> list[Obstacle]:
    """The objects that refer to the copy's by this field, and are not the tree's."""
    users = await context.cloud.having(collection, field, context.id)
    theirs = (it for it in users if it.get(field) == context.id)
    found = (
        Obstacle(collection.noun, it["id"], f"of project {it.get('project_id')}", token=key_in(it)) for it in theirs
    )
    return of_strangers(context, found)
