"""A server's claims on ports, addresses and floating IPs."""

from msgspec.structs import replace

from stoker.cloud import PORTS
from stoker.resources.base import Context, Properties
from stoker.resources.neutron import bindings, obstacles
from stoker.resources.nova import networks, server_ports
from stoker.resources.nova.networks import Nic
from stoker.resources.roles import Obstacle


async def blocks_write(context: Context, wanted: Properties) -> list[Obstacle]:
    """What has the addresses that it asks for, and what is in the way of its floating IPs."""
    found, nics = list[Obstacle](), networks.recorded(context.copy)
    own = {held["ip_address"] for nic in nics for held in nic.fixed_ips}
    for entry in networks.known_entries(wanted):
        if networks.address(entry) not in own:
            found += await obstacles.holders_of(context.cloud, entry.get("network"), networks.address(entry))
        found += await obstacles.forwards_on(context.cloud, entry.get("floating_ip"))
    staying = networks.pair(networks.entries(wanted), nics)
    for entry, kept in zip(networks.entries(wanted), staying, strict=True):
        if kept and (floating := entry.get("floating_ip")):
            found += await obstacles.other_floating_ips(context, floating, kept.port, networks.address(entry))
    for nic in (it for it in nics if not it.given):
        if nic not in staying or any(context.is_doomed(held["subnet_id"]) for held in nic.fixed_ips):
            if_left = "" if nic in staying else "is left without a port, as that port is deleted"
            bound = await bindings.bound_through(context.cloud, "port_id", nic.port)
            found += [replace(obstacles.of_binding(it, refuses=False), if_left=if_left) for it in bound]
    return found


async def hand_over(context: Context, claim: str) -> None:
    kind, _, key = claim.partition(":")
    if kind == "port":
        await server_ports.unplug(context, key)
    elif kind == "floating":
        for nic in networks.recorded(context.copy):
            await bindings.unbind(context.cloud, key, nic.port)
    else:
        await _give_up_address(context, *key.split(":", 1))


async def _give_up_address(context: Context, network: str, address: str) -> None:
    """It goes by the ports themselves, since an update that did not complete may have given one the address."""
    for nic in (it for it in networks.recorded(context.copy) if it.network == network and not it.given):
        if port := await context.cloud.read(PORTS, nic.port):
            await bindings.park_at(context, nic.port, [address])
            await server_ports.set_fields(
                context, port, {"fixed_ips": [it for it in port["fixed_ips"] if it["ip_address"] != address]}
            )


async def hand_back(context: Context, claim: str) -> None:
    kind, _, key = claim.partition(":")
    nic = _holder(context, claim)
    if nic and kind == "port":
        await server_ports.plug(context, nic)
    elif nic and kind == "floating":
        await server_ports.bind_floating_ip(context, nic)
    elif nic and (port := await context.cloud.read(PORTS, nic.port)):
        address = key.partition(":")[2]
        if all(held["ip_address"] != address for held in port["fixed_ips"]):
            await server_ports.set_fields(context, port, {"fixed_ips": [*port["fixed_ips"], {"ip_address": address}]})
        await bindings.unpark(context)


def _holder(context: Context, claim: str) -> Nic | None:
    for nic in networks.recorded(context.copy):
        if claim in (f"port:{nic.port}", f"floating:{nic.entry.get('floating_ip')}", *nic.address_claims):
            return nic
    return None
