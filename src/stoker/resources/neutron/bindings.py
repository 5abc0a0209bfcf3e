"""Points floating IPs at ports.

Neutron refuses to take an address from a port, or a subnet from a router, while a floating IP leads through it.
Such floating IPs are parked for the length of the change, and noted on the copy so that a crash forgets none.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from stoker.cloud import FLOATING_IPS, PORTS, Cloud, Document, NotFound
from stoker.resources.base import Context


async def bind(cloud: Cloud, floating_ip: str, port: str | None, address: str | None = None) -> None:
    fields = {"port_id": port, "fixed_ip_address": address} if address else {"port_id": port}
    await cloud.put("network", FLOATING_IPS.url(floating_ip), {"floatingip": fields})


async def unbind(cloud: Cloud, floating_ip: str, port: str) -> None:
    """Frees the floating IP, unless it has moved on to another port."""
    live = await cloud.read(FLOATING_IPS, floating_ip)
    if live and live["port_id"] == port:
        with suppress(NotFound):
            await bind(cloud, floating_ip, None)


async def bound_through(cloud: Cloud, field: str, physical_id: str) -> list[Document]:
    """The floating IPs that have this `port_id` or `router_id`."""
    return [each for each in await cloud.having(FLOATING_IPS, field, physical_id) if each["port_id"]]


async def park(context: Context, floating_ips: Sequence[Document]) -> None:
    if floating_ips:
        parked = {each["id"]: [each["port_id"], each["fixed_ip_address"]] for each in floating_ips}
        await context.remember(parked={**context.copy.data.get("parked", {}), **parked})
    for each in floating_ips:
        await bind(context.cloud, each["id"], None)


async def park_at(context: Context, port: str, addresses: Collection[str]) -> None:
    """Parks the floating IPs that lead to these addresses of the port."""
    bound = await bound_through(context.cloud, "port_id", port) if addresses else ()
    await park(context, [each for each in bound if each["fixed_ip_address"] in addresses])


async def unpark(context: Context) -> None:
    """Points the parked floating IPs that are still free at their ports again."""
    parked = context.copy.data.get("parked", {})
    for floating_ip, (port_id, address) in parked.items():
        live = await context.cloud.read(FLOATING_IPS, floating_ip)
        if live and not live["port_id"] and (port := await context.cloud.read(PORTS, port_id)):
            addresses = ipv4(port["fixed_ips"])
            if addresses:
                await bind(context.cloud, floating_ip, port_id, address if address in addresses else addresses[0])
    if parked:
        await context.remember(parked={})


def ipv4(fixed_ips: Iterable[Document]) -> list[str]:
    return [entry["ip_address"] for entry in fixed_ips if ":" not in entry["ip_address"]]
