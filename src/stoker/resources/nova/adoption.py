"""Takes over a server that exists, and works out which of its ports answers to each entry of `networks`."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from stoker.cloud import PORTS, Document
from stoker.resources.adoption import keep_name, own_object, require_fit
from stoker.resources.base import Context, Properties
from stoker.resources.nova import attributes, disks, networks, server_ports, user_data
from stoker.resources.nova.calls import MAC, TAGGED_SERVERS
from stoker.resources.nova.networks import Nic


async def take_over(context: Context, notes: Mapping[str, Any]) -> None:
    server = await own_object(context, TAGGED_SERVERS, "tenant_id")
    await keep_name(context, server)
    links = await attributes.read_links(context)
    entries = networks.entries(context.copy.properties)
    paired = _recognise(entries, _in_order(links.ports, server, notes))
    if None in paired:  # A port that the template gives is a resource of its own, which may be lost.
        paired = [nic or await _if_lost(context, entry) for entry, nic in zip(entries, paired, strict=True)]
    require_fit(context, [f"networks.{index}" for index, nic in enumerate(paired) if not nic])
    require_fit(context, disks.misfits(context.copy.properties, server))
    await server_ports.note(context, paired)
    if user_data.polls(context.copy.properties):  # Its agent has the previous owner's credential, and needs Stoker's.
        await user_data.admit(context)
    early = [*_listed(notes, attributes.EARLY), *(entry.get("floating_ip") for entry in entries)]
    floating = [each for each in links.floating if each["id"] in early]
    await attributes.note_early_floating_ips(context, replace(links, floating=floating))


async def _if_lost(context: Context, entry: Properties) -> Nic | None:
    port = entry.get("port")
    return Nic(entry, port) if port and context.peer(port) and not await context.cloud.read(PORTS, port) else None


def _listed(notes: Mapping[str, Any], name: str) -> list[Any]:
    listed = notes.get(name)
    return listed if isinstance(listed, list) else []


def _in_order(ports: Mapping[str, Document], server: Document, notes: Mapping[str, Any]) -> list[Document]:
    """As an export lists them, or else as Nova does, which is the order that they were plugged in."""
    by_mac = {port["mac_address"]: port["id"] for port in ports.values()}
    noted = (str(nic.get("port")) for nic in _listed(notes, "nics") if isinstance(nic, dict))
    plugged = (by_mac.get(address.get(MAC), "") for held in server["addresses"].values() for address in held)
    return [ports[port] for port in dict.fromkeys((*noted, *plugged, *sorted(ports))) if port in ports]


def _recognise(entries: Sequence[Properties], ports: Sequence[Document]) -> list[Nic | None]:
    """Each entry takes the first port that fits it. If one is left without, the most specific entries choose first."""
    given = [entry.get("port") for entry in entries]
    nics = [Nic.of({"port": port["id"]} if port["id"] in given else {}, port) for port in ports]
    visible = [_visible(entry) for entry in entries]
    paired: list[Nic | None] = []
    for entry in visible:
        paired += networks.pair([entry], (nic for nic in nics if nic not in paired))
    if None in paired:
        paired = networks.pair(visible, nics)
    # Nothing shows who made a port for the server. If Nova did, it is gone by the time that Stoker deletes it.
    return [nic and replace(nic, entry=entry, owned=not nic.given) for entry, nic in zip(entries, paired, strict=True)]


def _visible(entry: Properties) -> Properties:
    """The part of an entry by which its port can be told."""
    settings = networks.port_settings(entry)
    keys = ("port", "network") if "fixed_ips" in settings else ("port", "network", "subnet", "fixed_ip")
    mac = {networks.EXTRAS: {"mac_address": settings["mac_address"]}} if "mac_address" in settings else {}
    return {key: entry[key] for key in keys if key in entry} | mac
