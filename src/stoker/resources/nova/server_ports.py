"""Makes, plugs in, changes and deletes single ports of a server."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from stoker.cloud import FLOATING_IPS, NETWORKS, PORTS, SERVERS, SUBNETS, Cloud, Document, NotFound
from stoker.resources.base import Context, Properties, StepFailed
from stoker.resources.neutron import addressing, bindings
from stoker.resources.nova import networks
from stoker.resources.nova.networks import Nic
from stoker.resources.tokens import token_of


async def plugged_ports(context: Context) -> dict[str, Document]:
    """The ports that are on the server, by id."""
    return {port["id"]: port for port in await context.cloud.having(PORTS, "device_id", context.id)}


async def network_of(cloud: Cloud, subnet: str) -> str:
    return str((await cloud.get("network", SUBNETS.url(subnet)))["subnet"]["network_id"])


async def provide(
    context: Context, wanted: Properties, paired: Sequence[Nic | None], needs_port: Callable[[Properties], bool]
) -> list[Nic | None]:
    """Gives a port to each entry that needs one and has none, and notes them all."""
    await delete_unnoted(context, keep=[nic.port for nic in paired if nic])
    nics: list[Nic | None] = []
    for index, (entry, nic) in enumerate(zip(networks.entries(wanted), paired, strict=True)):
        if nic:
            nics.append(replace(nic, entry=entry))
        elif "port" in entry:
            nics.append(Nic(entry, entry["port"]))
        else:
            nics.append(await _make(context, wanted, entry, index) if needs_port(entry) else None)
    await note(context, nics)
    return nics


async def note(context: Context, nics: Sequence[Nic | None]) -> None:
    if (notes := networks.as_notes(nics)) != context.copy.data.get("nics"):
        await context.remember(nics=notes)


async def _make(context: Context, wanted: Properties, entry: Properties, index: int) -> Nic:
    cloud, settings = context.cloud, networks.port_settings(entry)
    body = {"name": f"{context.copy.name}-port-{index}", "network_id": await _network(cloud, entry)}
    place = networks.fixed_ip(entry)
    port = body | ({"fixed_ips": [place]} if place else await addressing.for_new_port(context, body["network_id"]))
    if wanted["security_groups"] and settings.get("port_security_enabled", True):
        port["security_groups"] = wanted["security_groups"]
    if not context.copy.data.get("makes_ports"):
        await context.remember(makes_ports=True)
    reply = await cloud.post(
        "network", PORTS.path, {"port": port | settings | {"description": token_of(context.copy.key)}}
    )
    return Nic.of(entry, reply["port"], owned=True)


async def _network(cloud: Cloud, entry: Properties) -> str:
    if "network" in entry:
        return str(entry["network"])
    if "subnet" in entry:
        return await network_of(cloud, entry["subnet"])
    # Nova's own choice, made here so that the port can carry a token.
    project, _ = await cloud.account()
    listed = await cloud.list("network", NETWORKS.path, "networks")
    usable = [each["id"] for each in listed if each["shared"] or each["project_id"] == project]
    if len(usable) > 1:
        raise StepFailed("the project has more than one network: name one in 'networks'")
    if usable:
        return str(usable[0])
    return str((await cloud.get("network", f"/auto-allocated-topology/{project}"))["auto_allocated_topology"]["id"])


async def delete_unnoted(context: Context, keep: Sequence[str]) -> None:
    """Deletes the ports that were made for this server, but that a crash or a lost reply kept from being noted."""
    if context.copy.data.get("makes_ports"):
        for port in await context.cloud.having(PORTS, "description", token_of(context.copy.key)):
            if port["id"] not in keep:
                await _delete(context, port["id"])


async def discard(context: Context, nic: Nic) -> None:
    await unbind_floating_ip(context, nic)
    if nic.owned:
        await _delete(context, nic.port)
    elif nic.given and (own := context.peer(nic.port)) and own.properties.get("dns_name"):
        # Nova clears the name of a port that it unplugs.
        port = await context.cloud.read(PORTS, nic.port) if context.is_kept(nic.port) else None
        if port and not port["device_id"]:
            await set_fields(context, port, {"dns_name": own.properties["dns_name"]})


async def _delete(context: Context, port: str) -> None:
    with suppress(NotFound):
        await context.cloud.delete("network", PORTS.url(port))


async def plug(context: Context, nic: Nic) -> Document:
    cloud = context.cloud
    port: Document = (await cloud.get("network", PORTS.url(nic.port)))["port"]
    if port["device_id"] == context.id:
        return port
    tag = {"tag": nic.entry["tag"]} if "tag" in nic.entry else {}
    body = {"interfaceAttachment": {"port_id": nic.port, **tag}}
    await cloud.post("compute", SERVERS.url(context.id, "os-interface"), body, version="2.49" if tag else None)
    return port


async def unplug(context: Context, port: str) -> None:
    def is_off(found: Document | None) -> bool:
        return not found or found["device_id"] != context.id

    if not is_off(await context.cloud.read(PORTS, port)):
        with suppress(NotFound):
            await context.cloud.delete("compute", SERVERS.url(context.id, "os-interface", port))
        await context.cloud.wait(PORTS, port, is_off)


async def set_fields(context: Context, port: Document, settings: Document) -> None:
    changes = {key: value for key, value in settings.items() if port.get(key) != value}
    if changes.get("port_security_enabled") is False:
        changes["security_groups"] = []
    elif changes.get("port_security_enabled") and "security_groups" not in settings:
        declared = context.copy.properties["security_groups"]
        changes["security_groups"] = declared or [await context.cloud.resolve("neutron.security_group", "default")]
    if changes:
        await context.cloud.put("network", PORTS.url(port["id"]), {"port": changes})


async def bind_floating_ip(context: Context, nic: Nic) -> None:
    if floating := nic.entry.get("floating_ip"):
        found = await context.cloud.read(FLOATING_IPS, floating)
        if not found or found["port_id"] != nic.port:
            await bindings.bind(context.cloud, floating, nic.port, networks.address(nic.entry))


async def unbind_floating_ip(context: Context, nic: Nic, *, is_replaced: bool = False) -> None:
    """With `is_replaced`, the port is about to get another floating IP."""
    floating = nic.entry.get("floating_ip")
    # A floating IP that was handed over may point at the same port, if the new server took both. It must stay.
    if floating and (is_replaced or f"floating:{floating}" not in context.copy.lent):
        await bindings.unbind(context.cloud, floating, nic.port)
