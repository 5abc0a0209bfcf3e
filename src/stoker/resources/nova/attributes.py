"""A server's attributes."""

from collections.abc import Container, Iterator
from typing import Any

from msgspec import Struct

from stoker.cloud import FLOATING_IPS, NETWORKS, SERVERS, SUBNETS, CloudError, Document, Unanswered
from stoker.resources.base import Attributes, Context
from stoker.resources.nova import networks, server_ports, user_data
from stoker.resources.nova.calls import MAC, TAGGED_SERVERS, shown_tags
from stoker.resources.tokens import without_tokens

EARLY = "early_floating_ips"

_KIND = "OS-EXT-IPS:type"
_CONSOLES = {
    "novnc": "vnc",
    "xvpvnc": "vnc",
    "spice-html5": "spice",
    "rdp-html5": "rdp",
    "serial": "serial",
    "webmks": "mks",
}


class Links(Struct, frozen=True):
    """A server's ports by id, and their floating IPs. They come from Neutron, since Nova's copy of them lags."""

    ports: dict[str, Document]
    floating: list[Document]


async def read_links(context: Context, ports: dict[str, Document] | None = None) -> Links:
    ports = await server_ports.plugged_ports(context) if ports is None else ports
    return Links(ports, await context.cloud.having(FLOATING_IPS, "port_id", *ports))


async def note_early_floating_ips(context: Context, links: Links) -> None:
    """Heat puts a floating IP before its fixed address in `addresses`, but reads that only when the server is made.

    So one that comes later must not move what is there, least of all if it found its port by position.
    """
    if links.floating:
        await context.remember(**{EARLY: [each["id"] for each in links.floating]})


def of_server(context: Context, server: Document) -> Attributes:
    return {
        "name": server["name"],
        "accessIPv4": server.get("accessIPv4", ""),
        "accessIPv6": server.get("accessIPv6", ""),
        "instance_name": server.get("OS-EXT-SRV-ATTR:instance_name"),
        "tags": shown_tags(server),
        "os_collect_config": user_data.agent_settings(context.copy, context.copy.properties),
    }


async def of_links(context: Context, server: Document, links: Links) -> Attributes:
    by_mac = {each.get(MAC): name for name, held in server["addresses"].items() for each in held}
    names = {port["network_id"]: by_mac.get(port["mac_address"]) for port in links.ports.values()}
    unnamed = [network for network, name in names.items() if name is None]
    names |= {network["id"]: network["name"] for network in await context.cloud.having(NETWORKS, "id", *unnamed)}
    found = _by_network(context, links, names)
    # Nova lists all of a network's fixed addresses before its floating ones.
    addresses = {
        key: [each["addr"] for each in sorted(held, key=lambda each: each[_KIND] == "floating")]
        for key, held in found.items()
    }
    named = sorted((name or network for network, name in names.items()), reverse=True)
    return {"networks": addresses, "first_address": next((addresses[key][0] for key in named if addresses[key]), "")}


async def fetch(context: Context, attribute: str) -> Any:
    if attribute == "addresses":
        return without_tokens(await _addresses(context))
    if attribute == "console_urls":
        return {kind: await _console(context, kind, protocol) for kind, protocol in _CONSOLES.items()}
    server = await context.cloud.read(TAGGED_SERVERS, context.id)
    return server and server | {"tags": shown_tags(server)}


async def _addresses(context: Context) -> dict[str, list[Document]]:
    links = await read_links(context)
    ports = links.ports.values()
    joined = [port["network_id"] for port in ports]
    nets = {each["id"]: each for each in await context.cloud.having(NETWORKS, "id", *joined)}
    used = [held["subnet_id"] for port in ports for held in port["fixed_ips"]]
    subnets = {each["id"]: each for each in await context.cloud.having(SUBNETS, "id", *used)}
    found = _by_network(context, links, {key: network["name"] for key, network in nets.items()})
    for address in (each for held in found.values() for each in held if each["port"]):
        port = links.ports[address["port"]]
        address["subnets"] = [subnets[held["subnet_id"]] for held in port["fixed_ips"] if held["subnet_id"] in subnets]
        address["network"] = nets.get(port["network_id"])
    return found


def _by_network(context: Context, links: Links, names: dict[str, Any]) -> dict[str, list[Document]]:
    """Ports come in the order of their entries, and then those that others plugged in."""
    order = dict.fromkeys([*(nic.port for nic in networks.recorded(context.copy)), *sorted(links.ports)])
    early = context.copy.data.get(EARLY, ())
    found: dict[str, list[Document]] = {}
    for port in filter(None, map(links.ports.get, order)):
        for key in filter(None, (names.get(port["network_id"]), port["network_id"])):
            found.setdefault(key, []).extend(_port_addresses(port, links.floating, early))
    return found


def _port_addresses(port: Document, floating: list[Document], early: Container[str]) -> Iterator[Document]:
    def shown(address: str, kind: str, owner: str | None) -> Document:
        version = 6 if ":" in address else 4
        return {"addr": address, "version": version, MAC: port["mac_address"], _KIND: kind, "port": owner}

    for held in port["fixed_ips"]:
        place = port["id"], held["ip_address"]
        bound = {
            it["id"]: it["floating_ip_address"] for it in floating if (it["port_id"], it["fixed_ip_address"]) == place
        }
        # Heat gives no port here, and then cannot replace a server whose first address is read for its port.
        yield from (shown(address, "floating", port["id"]) for key, address in bound.items() if key in early)
        yield shown(held["ip_address"], "fixed", port["id"])
        yield from (shown(address, "floating", None) for key, address in bound.items() if key not in early)


async def _console(context: Context, kind: str, protocol: str) -> str:
    """As in Heat, a console that the cloud lacks gives the reason in place of an address."""
    url, body = SERVERS.url(context.id, "remote-consoles"), {"remote_console": {"protocol": protocol, "type": kind}}
    try:
        return str((await context.cloud.post("compute", url, body, version="2.8"))["remote_console"]["url"])
    except CloudError as error:
        if isinstance(error, Unanswered) and error.status != 501:
            raise
        return f"no {kind} console: {error}"
