"""A container's networks. Zun gives it at most one port on each."""

import ipaddress
from collections.abc import Callable, Iterator

from stoker.cloud import NETWORKS, Collection, Document, Request
from stoker.resources.base import Context, Properties, StepFailed
from stoker.resources.declaring import claim, is_set
from stoker.resources.schema import Flaw, Property, Shape
from stoker.template.constraints import Format

CONTAINERS = Collection("container", "/containers", "", "containers", "1.20", id="uuid")

ENTRY = {
    "network": Property(Shape.STRING, "The network to make a port on.", refers="neutron.network"),
    "fixed_ip": Property(Shape.STRING, "The address of that port.", constraints=(Format("ip_addr"),)),
    "port": Property(Shape.STRING, "A port to use instead.", refers="neutron.port"),
}

_PATIENCE = 300
"""Seconds. Zun does not show that an attach or a detach has failed."""


def flaws(entry: Properties, index: int) -> Iterator[Flaw]:
    if "network" not in entry and "port" not in entry:
        yield Flaw(("networks", index), f"property 'networks.{index}' needs a 'network' or a 'port'")
    if is_set(entry, "port") and is_set(entry, "fixed_ip"):
        yield Flaw(("networks", index), f"property 'networks.{index}' cannot have both a 'port' and a 'fixed_ip'")


def claims(entry: Properties) -> list[str]:
    address = entry.get("fixed_ip")
    canonical = str(ipaddress.ip_address(address)) if isinstance(address, str) else None
    return [*claim("port", entry.get("port")), *claim("address", entry.get("network"), canonical)]


def at_creation(entry: Properties) -> Document:
    asked = _request(entry)
    if address := asked.pop("fixed_ip", None):
        asked[f"v{ipaddress.ip_address(address).version}-fixed-ip"] = address
    return asked


def differences(wanted: list[Document], live: Document) -> tuple[list[str], list[Document]]:
    """The networks that it should not be on as it is, and the entries that it lacks."""
    attached = live.get("addresses") or {}
    served = [next((net for net, held in attached.items() if _serves(it, net, held)), None) for it in wanted]
    return [net for net in attached if net not in served], [
        it for it, net in zip(wanted, served, strict=True) if not net
    ]


async def rewire(context: Context, wanted: list[Document], live: Document) -> None:
    surplus, lacking = differences(wanted, live)
    for network in surplus:
        await _ask(context, "network_detach", {"network": network})
    await _until(context, "detach", lambda seen: not differences(wanted, seen)[0])
    for entry in lacking:
        await _ask(context, "network_attach", _request(entry))
    await _until(context, "attach", lambda seen: not differences(wanted, seen)[1])


async def addresses(context: Context, live: Document) -> Document:
    """By each network's id, and by its name."""
    by_id = live.get("addresses") or {}
    found = dict(by_id)
    for network_id, held in by_id.items():
        if name := (await context.cloud.read(NETWORKS, network_id) or {}).get("name"):
            found[name] = [*found.get(name, ()), *held]
    return found


def _request(entry: Properties) -> Document:
    return {"port": entry["port"]} if "port" in entry else dict(entry)


def _serves(entry: Properties, network: str, held: list[Document]) -> bool:
    if "port" in entry:
        return any(it["port"] == entry["port"] for it in held)
    # A port that was given belongs to someone else, who may want it back.
    own = [ipaddress.ip_address(it["addr"]) for it in held if not it.get("preserve_on_delete")]
    has_address = ipaddress.ip_address(entry["fixed_ip"]) in own if "fixed_ip" in entry else bool(own)
    return network == entry["network"] and has_address


async def _ask(context: Context, action: str, params: Document) -> None:
    path = CONTAINERS.url(context.id, action)
    await context.cloud.send(Request(CONTAINERS.service, "POST", path, params, version=CONTAINERS.version))


async def _until(context: Context, verb: str, is_done: Callable[[Document], bool]) -> None:
    deadline = context.clock.now() + _PATIENCE
    live = await context.cloud.wait(
        CONTAINERS, context.id, lambda seen: seen is None or is_done(seen) or context.clock.now() > deadline
    )
    if live is None or not is_done(live):
        raise StepFailed(f"Zun did not {verb} the container's networks")
