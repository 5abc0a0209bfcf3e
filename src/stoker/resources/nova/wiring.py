"""Brings a server's interfaces to what its `networks` ask for."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from stoker.cloud import FLOATING_IPS, NETWORKS, PORTS, Cloud, Document
from stoker.model.records import Copy
from stoker.model.values import Value, is_known
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.neutron import addressing, bindings
from stoker.resources.nova import networks, server_ports
from stoker.resources.nova.networks import Nic

_RESETS = networks.PORT_DEFAULTS | {"qos_policy_id": None}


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
            network = is_known(subnet) and (seen.get(subnet) or await server_ports.network_of(cloud, subnet))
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

    nics = await server_ports.provide(context, properties, paired, needs_port)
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
    await server_ports.note(context, nics)
    await server_ports.delete_unnoted(context, keep=[nic.port for nic in nics])
    for nic in nics:
        await server_ports.set_fields(context, ports[nic.port], networks.tunable(nic.entry))
        await server_ports.bind_floating_ip(context, nic)


async def dismantle(context: Context) -> None:
    """Undoes all that was done for a server that is gone, or never came."""
    for nic in networks.recorded(context.copy):
        await server_ports.discard(context, nic)
    await server_ports.delete_unnoted(context, keep=())


# Update


async def rewire(context: Context, wanted: Properties) -> None:
    """Removes what is no longer wanted, records what is, and then adds that, so that a crash loses track of nothing."""
    entries, nics = networks.entries(wanted), networks.recorded(context.copy)
    ports = await server_ports.plugged_ports(context)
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
            await server_ports.unplug(context, nic.port)
            await server_ports.discard(context, nic)
    paired = [nic and replace(nic, fixed_ips=ports[nic.port]["fixed_ips"]) for nic in paired]
    for nic in filter(None, await server_ports.provide(context, wanted, paired, lambda entry: True)):
        port = await server_ports.plug(context, nic)
        filtering = {"port_security_enabled": True} if await is_switched_off(context, nic, port) else {}
        await server_ports.set_fields(context, port, networks.tunable(nic.entry) | filtering)
        await server_ports.bind_floating_ip(context, nic)
    await bindings.unpark(context)


async def _readdress(context: Context, entry: Properties, nic: Nic, port: Document) -> Document:
    """Gives a port other addresses for those that it has handed over, or whose subnet goes. Returns the port."""
    leaving = [held["ip_address"] for held in port["fixed_ips"] if context.is_doomed(held["subnet_id"])]
    has_lent_one = any(claim.startswith(f"address:{nic.network}:") for claim in context.copy.lent)
    if _has_another_address(entry, port):
        leaving = [held["ip_address"] for held in port["fixed_ips"]]
    if not leaving and not (has_lent_one and len(port["fixed_ips"]) < max(len(nic.fixed_ips), 1)):
        return port
    await bindings.park_at(context, nic.port, leaving)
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
        await server_ports.unbind_floating_ip(context, nic, is_replaced="floating_ip" in entry)
    dropped = networks.tunable(nic.entry).keys() - networks.tunable(entry).keys()
    resets = {key: value for key, value in _RESETS.items() if key in dropped}
    if "port_security_enabled" in dropped:
        network = await context.cloud.read(NETWORKS, nic.network) or {}
        resets["port_security_enabled"] = network.get("port_security_enabled", True)
    await server_ports.set_fields(context, port, resets)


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
    for port in with_other_groups(context, await server_ports.plugged_ports(context)):
        await server_ports.set_fields(context, port, {"security_groups": context.copy.properties["security_groups"]})
