"""Creates, attaches, hands over and deletes a server's ports."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from stoker.cloud import FLOATING_IPS, NETWORKS, PORTS, SERVERS, SUBNETS, Cloud, Document, NotFound
from stoker.model.records import Copy
from stoker.model.values import Value, is_known
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.neutron import addressing, bindings, obstacles
from stoker.resources.nova import networks
from stoker.resources.nova.networks import Nic
from stoker.resources.roles import Obstacle
from stoker.resources.tokens import token_of

_RESETS = networks.PORT_DEFAULTS | {"qos_policy_id": None}


async def plugged_ports(context: Context) -> dict[str, Document]:
    """The ports that are on the server, by id."""
    return {port["id"]: port for port in await context.cloud.having(PORTS, "device_id", context.id)}


async def _network_of(cloud: Cloud, subnet: str) -> str:
    return str((await cloud.get("network", SUBNETS.url(subnet)))["subnet"]["network_id"])


async def settle(cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
    """Names the network of an entry that gives only a subnet, where a claim on an address needs it."""
    listed = wanted.get("networks")
    if not isinstance(listed, list):
        return wanted
    seen = {
        held["subnet_id"]: nic.network for nic in (networks.recorded(copy) if copy else ()) for held in nic.fixed_ips
    }

    async def settle_entry(entry: Value) -> Value:
        if not isinstance(entry, dict) or entry.keys() & {"network", "port"} or "subnet" not in entry:
            return entry
        if "fixed_ip" not in entry and "mac_address" not in networks.port_settings(entry):
            return entry
        subnet = entry["subnet"]
        if peer := peers(subnet):
            network = peer[1].get("network")
        else:
            network = is_known(subnet) and (seen.get(subnet) or await _network_of(cloud, subnet))
        return {**entry, "network": network} if network else entry

    return {**wanted, "networks": [await settle_entry(entry) for entry in listed]}


# Create and delete


async def request(context: Context) -> str | list[Document]:
    """Makes the ports that Nova cannot, and returns what a create says of networks."""
    properties = context.copy.properties
    entries = networks.entries(properties)
    if entries in ([], [{}]):
        return "auto" if entries else "none"
    paired = networks.pair(entries, networks.recorded(context.copy))

    def needs_port(entry: Properties) -> bool:
        return not entry.keys() <= {"network", "fixed_ip"} or addressing.is_losing_a_subnet(context, entry["network"])

    nics = await _provide(context, properties, paired, needs_port)
    return [_requested(entry, nic) for entry, nic in zip(entries, nics, strict=True)]


def _requested(entry: Properties, nic: Nic | None) -> Document:
    asked = {"port": nic.port} if nic else {"uuid": entry["network"], "fixed_ip": networks.address(entry)}
    return {key: value for key, value in {**asked, "tag": entry.get("tag")}.items() if value}


async def finish(context: Context, ports: dict[str, Document]) -> None:
    """Notes which of the new server's ports is which entry's, and does what had to wait for the server."""
    entries, nics = networks.entries(context.copy.properties), networks.recorded(context.copy)
    noted = {nic.port for nic in nics}
    nics += [Nic.of({}, port) for port in ports.values() if port["id"] not in noted]
    paired = zip(entries, networks.pair(entries, nics), strict=True)
    nics = [replace(nic, entry=entry) for entry, nic in paired if nic]
    await note(context, nics)
    await _sweep(context, keep=[nic.port for nic in nics])
    for nic in nics:
        await _tune(context, ports[nic.port], networks.tunable(nic.entry))
        await _float(context, nic)


async def dismantle(context: Context) -> None:
    """Undoes all that was done for a server that is gone, or never came."""
    for nic in networks.recorded(context.copy):
        await _discard(context, nic)
    await _sweep(context, keep=())


# Update


async def rewire(context: Context, wanted: Properties) -> None:
    """Removes what is no longer wanted, records what is, and then adds that, so that a crash loses track of nothing."""
    entries, nics = networks.entries(wanted), networks.recorded(context.copy)
    ports = await plugged_ports(context)
    for nic in nics:
        if nic.port not in ports and (port := await context.cloud.read(PORTS, nic.port)):
            ports[nic.port] = port
    for entry, kept in zip(entries, networks.pair(entries, nics), strict=True):
        if kept and not kept.given and kept.port in ports:
            ports[kept.port] = await _readdress(context, entry, kept, ports[kept.port])
    paired = [nic if nic and _serves(nic, ports.get(nic.port)) else None for nic in networks.pair(entries, nics)]
    for nic in nics:
        if nic in paired:
            await _strip(context, nic, entries[paired.index(nic)], ports[nic.port])
        else:
            await _unplug(context, nic.port)
            await _discard(context, nic)
    paired = [nic and replace(nic, fixed_ips=ports[nic.port]["fixed_ips"]) for nic in paired]
    for nic in filter(None, await _provide(context, wanted, paired, lambda entry: True)):
        port = await _plug(context, nic)
        filtering = {"port_security_enabled": True} if await is_switched_off(context, nic, port) else {}
        await _tune(context, port, networks.tunable(nic.entry) | filtering)
        await _float(context, nic)
    await bindings.unpark(context)


async def _readdress(context: Context, entry: Properties, nic: Nic, port: Document) -> Document:
    """Gives a port other addresses for those that it has handed over, or whose subnet goes. Returns the port."""
    leaving = [held["ip_address"] for held in port["fixed_ips"] if context.is_doomed(held["subnet_id"])]
    has_lent_one = any(claim.startswith(f"address:{nic.network}:") for claim in context.copy.lent)
    if _has_another_address(entry, port):
        leaving = [held["ip_address"] for held in port["fixed_ips"]]
    if not leaving and not (has_lent_one and len(port["fixed_ips"]) < max(len(nic.fixed_ips), 1)):
        return port
    bound = await bindings.bound_through(context.cloud, "port_id", nic.port)
    await bindings.park(context, [each for each in bound if each["fixed_ip_address"] in leaving])
    place = networks.fixed_ip(entry)
    asked = [place] if place else await addressing.in_staying_subnets(context, nic.network, port["fixed_ips"])
    return PORTS.unwrap(await context.cloud.put("network", PORTS.url(nic.port), {"port": {"fixed_ips": asked}}))


def _has_another_address(entry: Properties, port: Document) -> bool:
    """Whether the port's address was changed by hand, though the entry says what it must be."""
    place, held = networks.fixed_ip(entry), port["fixed_ips"]
    is_asked = "fixed_ips" not in networks.port_settings(entry)
    return is_asked and bool(held) and not any(place.items() <= it.items() for it in held)


def _serves(nic: Nic, port: Document | None) -> bool:
    """A port is of no more use once it is gone, or has given its last address away."""
    return port is not None and (nic.given or bool(port["fixed_ips"]) or not nic.fixed_ips)


async def _strip(context: Context, nic: Nic, entry: Properties, port: Document) -> None:
    """Takes from an interface that stays what its new entry no longer asks for."""
    if nic.entry.get("floating_ip") != entry.get("floating_ip"):
        await _unfloat(context, nic, is_replaced="floating_ip" in entry)
    dropped = networks.tunable(nic.entry).keys() - networks.tunable(entry).keys()
    resets = {key: value for key, value in _RESETS.items() if key in dropped}
    if "port_security_enabled" in dropped:
        network = await context.cloud.read(NETWORKS, nic.network) or {}
        resets["port_security_enabled"] = network.get("port_security_enabled", True)
    await _tune(context, port, resets)


async def drift(context: Context, nic: Nic, ports: dict[str, Document], floating: Sequence[Document]) -> str:
    """What was done by hand to an interface, if anything that `rewire` can mend."""
    lent = context.copy.lent
    if nic.port not in ports:
        if f"port:{nic.port}" in lent:
            return ""
        if await context.cloud.read(PORTS, nic.port):
            return f"port {nic.port} was detached"
        # A port that the template gives is a resource of its own, whose check reports this.
        return "" if nic.given else f"port {nic.port} was deleted"
    if not _serves(nic, ports[nic.port]) and not any(claim.startswith("address:") for claim in lent):
        return f"port {nic.port} has lost its address"
    if not nic.given and not lent and _has_another_address(nic.entry, ports[nic.port]):
        return f"port {nic.port} was given another address"
    if await is_switched_off(context, nic, ports[nic.port]):
        return f"port {nic.port} has had its security switched off"
    wanted = nic.entry.get("floating_ip")
    if not wanted or f"floating:{wanted}" in lent or any(each["id"] == wanted for each in floating):
        return ""
    return f"floating IP {wanted} was taken off" if await context.cloud.read(FLOATING_IPS, wanted) else ""


async def is_switched_off(context: Context, nic: Nic, port: Document) -> bool:
    """Whether a port that was made for the server has stopped filtering its traffic, though nothing asked for that."""
    is_meant = nic.given or nic.unfiltered or "port_security_enabled" in networks.tunable(nic.entry)
    if is_meant or port.get("port_security_enabled", True):
        return False
    return bool((await context.cloud.look(NETWORKS, nic.network) or {}).get("port_security_enabled"))


def with_other_groups(context: Context, ports: Mapping[str, Document]) -> list[Document]:
    """The ports that were made for the server, and do not have exactly the security groups that it declares."""
    groups = set(context.copy.properties.get("security_groups", ()))
    own = (nic for nic in networks.recorded(context.copy) if not nic.given and nic.port in ports)
    filtered = (ports[nic.port] for nic in own if "security_groups" not in networks.port_settings(nic.entry))
    return [
        it for it in filtered if groups and it.get("port_security_enabled") and set(it["security_groups"]) != groups
    ]


async def regroup(context: Context) -> None:
    for port in with_other_groups(context, await plugged_ports(context)):
        await _tune(context, port, {"security_groups": context.copy.properties["security_groups"]})


# Claims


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
        await _unplug(context, key)
    elif kind == "floating":
        for nic in networks.recorded(context.copy):
            await bindings.unbind(context.cloud, key, nic.port)
    else:
        await _give_up_address(context, *key.split(":", 1))


async def _give_up_address(context: Context, network: str, address: str) -> None:
    """It goes by the ports themselves, since an update that did not complete may have given one the address."""
    for nic in (it for it in networks.recorded(context.copy) if it.network == network and not it.given):
        if port := await context.cloud.read(PORTS, nic.port):
            bound = await bindings.bound_through(context.cloud, "port_id", nic.port)
            await bindings.park(context, [each for each in bound if each["fixed_ip_address"] == address])
            await _tune(context, port, {"fixed_ips": [it for it in port["fixed_ips"] if it["ip_address"] != address]})


async def hand_back(context: Context, claim: str) -> None:
    kind, _, key = claim.partition(":")
    nic = _holder(context, claim)
    if nic and kind == "port":
        await _plug(context, nic)
    elif nic and kind == "floating":
        await _float(context, nic)
    elif nic and (port := await context.cloud.read(PORTS, nic.port)):
        address = key.partition(":")[2]
        if all(held["ip_address"] != address for held in port["fixed_ips"]):
            await _tune(context, port, {"fixed_ips": [*port["fixed_ips"], {"ip_address": address}]})
        await bindings.unpark(context)


def _holder(context: Context, claim: str) -> Nic | None:
    for nic in networks.recorded(context.copy):
        if claim in (f"port:{nic.port}", f"floating:{nic.entry.get('floating_ip')}", *nic.address_claims):
            return nic
    return None


# Ports


async def _provide(
    context: Context, wanted: Properties, paired: Sequence[Nic | None], needs_port: Callable[[Properties], bool]
) -> list[Nic | None]:
    """Gives a port to each entry that needs one and has none, and notes them all."""
    await _sweep(context, keep=[nic.port for nic in paired if nic])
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
        return await _network_of(cloud, entry["subnet"])
    # Nova's own choice, made here so that the port can carry a token.
    project, _ = await cloud.account()
    listed = await cloud.list("network", NETWORKS.path, "networks")
    usable = [each["id"] for each in listed if each["shared"] or each["project_id"] == project]
    if len(usable) > 1:
        raise StepFailed("the project has more than one network: name one in 'networks'")
    if usable:
        return str(usable[0])
    return str((await cloud.get("network", f"/auto-allocated-topology/{project}"))["auto_allocated_topology"]["id"])


async def _sweep(context: Context, keep: Sequence[str]) -> None:
    """Deletes the ports that were made for this server, but that a crash or a lost reply kept from being noted."""
    if context.copy.data.get("makes_ports"):
        for port in await context.cloud.having(PORTS, "description", token_of(context.copy.key)):
            if port["id"] not in keep:
                await _delete(context, port["id"])


async def _discard(context: Context, nic: Nic) -> None:
    await _unfloat(context, nic)
    if nic.owned:
        await _delete(context, nic.port)
    elif nic.given and (own := context.peer(nic.port)) and own.properties.get("dns_name"):
        # Nova clears the name of a port that it unplugs.
        port = await context.cloud.read(PORTS, nic.port) if context.is_kept(nic.port) else None
        if port and not port["device_id"]:
            await _tune(context, port, {"dns_name": own.properties["dns_name"]})


async def _delete(context: Context, port: str) -> None:
    with suppress(NotFound):
        await context.cloud.delete("network", PORTS.url(port))


async def _plug(context: Context, nic: Nic) -> Document:
    cloud = context.cloud
    port: Document = (await cloud.get("network", PORTS.url(nic.port)))["port"]
    if port["device_id"] == context.id:
        return port
    tag = {"tag": nic.entry["tag"]} if "tag" in nic.entry else {}
    body = {"interfaceAttachment": {"port_id": nic.port, **tag}}
    await cloud.post("compute", SERVERS.url(context.id, "os-interface"), body, version="2.49" if tag else None)
    return port


async def _unplug(context: Context, port: str) -> None:
    def is_off(found: Document | None) -> bool:
        return not found or found["device_id"] != context.id

    if not is_off(await context.cloud.read(PORTS, port)):
        with suppress(NotFound):
            await context.cloud.delete("compute", SERVERS.url(context.id, "os-interface", port))
        await context.cloud.wait(PORTS, port, is_off)


async def _tune(context: Context, port: Document, settings: Document) -> None:
    changes = {key: value for key, value in settings.items() if port.get(key) != value}
    if changes.get("port_security_enabled") is False:
        changes["security_groups"] = []
    elif changes.get("port_security_enabled") and "security_groups" not in settings:
        declared = context.copy.properties["security_groups"]
        changes["security_groups"] = declared or [await context.cloud.resolve("neutron.security_group", "default")]
    if changes:
        await context.cloud.put("network", PORTS.url(port["id"]), {"port": changes})


# Floating IPs


async def _float(context: Context, nic: Nic) -> None:
    if floating := nic.entry.get("floating_ip"):
        found = await context.cloud.read(FLOATING_IPS, floating)
        if not found or found["port_id"] != nic.port:
            await bindings.bind(context.cloud, floating, nic.port, networks.address(nic.entry))


async def _unfloat(context: Context, nic: Nic, *, is_replaced: bool = False) -> None:
    """With `is_replaced`, the port is about to get another floating IP."""
    floating = nic.entry.get("floating_ip")
    # A floating IP that was handed over may point at the same port, if the new server took both. It must stay.
    if floating and (is_replaced or f"floating:{floating}" not in context.copy.lent):
        await bindings.unbind(context.cloud, floating, nic.port)
