"""What a server's `networks` entries mean, and which of its interfaces answers to each. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct, to_builtins

from stoker.cloud import Document
from stoker.model.records import Copy
from stoker.model.values import Unknown, Value, identical, is_known
from stoker.resources.base import Peers, Properties
from stoker.resources.declaring import claim
from stoker.resources.neutron.base import address_claims, subnets_needed
from stoker.resources.neutron.matching import canonical
from stoker.resources.schema import Flaw

EXTRAS = "port_extra_properties"
PORT_DEFAULTS = {"admin_state_up": True, "allowed_address_pairs": [], "binding:vnic_type": "normal"}

_PLACES = ("network", "subnet", "port", "allocate_network")
_SET_AT_BIRTH = ("binding:vnic_type", "fixed_ips", "propagate_uplink_status")


class Nic(Struct, frozen=True):
    """One interface, as it is kept in the copy's notes."""

    entry: Properties
    """What it was last asked to be."""
    port: str
    owned: bool = False
    """Stoker made the port, and so must delete it. Nova deletes the ports that Nova made."""
    network: str = ""
    mac: str = ""
    fixed_ips: list[Document] = []
    unfiltered: bool = False
    """Its network had port security off when it was made."""

    @classmethod
    def of(cls, entry: Properties, port: Document, *, owned: bool = False) -> "Nic":
        unfiltered = port.get("port_security_enabled") is False and "port_security_enabled" not in tunable(entry)
        return cls(entry, port["id"], owned, port["network_id"], port["mac_address"], port["fixed_ips"], unfiltered)

    @property
    def given(self) -> bool:
        return "port" in self.entry

    @property
    def address_claims(self) -> list[str]:
        return list(address_claims(self.network, self.fixed_ips))


def recorded(copy: Copy) -> list[Nic]:
    return [Nic(**nic) for nic in copy.data.get("nics", ())]


def as_notes(nics: Iterable[Nic | None]) -> list[Document]:
    return [to_builtins(nic) for nic in nics if nic]


def entries(properties: Properties) -> list[Value]:
    """One for each interface. An empty one stands for any network of the project."""
    listed = properties.get("networks") or [{"allocate_network": "auto"}]
    if isinstance(listed, Unknown):
        return [listed]
    return [_entry(entry) for entry in listed if entry != {"allocate_network": "none"}]


def _entry(given: Value) -> Value:
    if isinstance(given, Unknown):
        return given
    if isinstance(allocation := given.get("allocate_network"), Unknown):
        return allocation
    return {key: value for key, value in given.items() if value != "" and key != "allocate_network"}


def known_entries(properties: Properties) -> list[Properties]:
    return [entry for entry in entries(properties) if isinstance(entry, dict)]


def address(entry: Properties) -> Value:
    """The entry's fixed address, as Neutron writes it."""
    return canonical("ip_address", entry.get("fixed_ip"))


def port_settings(entry: Properties) -> dict[str, Any]:
    """What the entry asks of a port that is made for it, in Neutron's words, leaving out Neutron's defaults."""
    extras = entry.get(EXTRAS, {})
    if "port" in entry or not isinstance(extras, dict):
        return {}
    settings = dict(extras)
    specs = settings.pop("value_specs", {})
    if settings.pop("no_fixed_ips", False):
        settings["fixed_ips"] = []
    if "qos_policy" in settings:
        settings["qos_policy_id"] = settings.pop("qos_policy")
    settings = {key: value for key, value in settings.items() if value != PORT_DEFAULTS.get(key, "")}
    return {**specs, **settings} if isinstance(specs, dict) else {"value_specs": specs, **settings}


def tunable(entry: Properties) -> dict[str, Any]:
    """The settings that can change while the port is plugged in."""
    return {key: value for key, value in port_settings(entry).items() if key not in (*_SET_AT_BIRTH, "mac_address")}


def pair(wanted: Sequence[Value], nics: Iterable[Nic]) -> list[Nic | None]:
    """For each entry, the interface that can stay plugged in for it. The most specific entries choose first."""
    free = list(nics)
    paired: list[Nic | None] = [None] * len(wanted)
    known = [index for index, entry in enumerate(wanted) if isinstance(entry, dict)]
    for index in sorted(known, key=lambda index: _choosiness(wanted[index]), reverse=True):
        entry = wanted[index]
        if fitting := [nic for nic in free if _fits(entry, nic)]:
            nic = paired[index] = max(fitting, key=lambda nic: (nic.entry == entry, nic.entry not in wanted))
            free.remove(nic)
    return paired


def _choosiness(entry: Properties) -> list[bool]:
    return [key in entry for key in ("port", "fixed_ip", EXTRAS, "floating_ip", "subnet", "network")]


def _fits(entry: Properties, nic: Nic) -> bool:
    if entry.get("tag") != nic.entry.get("tag"):
        return False
    if "port" in entry:
        return bool(entry["port"] == nic.port)
    if nic.given or isinstance(entry.get(EXTRAS), Unknown) or entry.get("network", nic.network) != nic.network:
        return False
    new, old = port_settings(entry), port_settings(nic.entry)
    mac = canonical("mac_address", new.get("mac_address", nic.mac))
    if mac != nic.mac or any(new.get(key) != old.get(key) for key in _SET_AT_BIRTH):
        return False
    place = fixed_ip(entry)
    return not place or "fixed_ips" in new or any(place.items() <= held.items() for held in nic.fixed_ips)


def fixed_ip(entry: Properties) -> Document:
    """Where the entry wants its address, in Neutron's words."""
    place = {"subnet_id": entry.get("subnet"), "ip_address": address(entry)}
    return {key: value for key, value in place.items() if value}


def same(wanted: Properties, copy: Copy) -> bool:
    listed, nics = entries(wanted), recorded(copy)
    if "nics" not in copy.data or len(listed) != len(nics):
        return False
    return all(
        nic
        and entry.get("floating_ip") == nic.entry.get("floating_ip")
        and identical(*map(tunable, (entry, nic.entry)))
        for entry, nic in zip(listed, pair(listed, nics), strict=True)
    )


def interrupts(wanted: Properties, copy: Copy) -> bool:
    """Whether the update removes a port or an address."""
    listed, nics = entries(wanted), recorded(copy)
    kept = [(entry, nic) for entry, nic in zip(listed, pair(listed, nics), strict=True) if nic]
    return len(kept) < len(nics) or any(
        nic.entry.get("floating_ip") not in (None, entry.get("floating_ip")) for entry, nic in kept
    )


def claims(entry: Properties) -> Iterator[str]:
    yield from claim("port", entry.get("port"))
    yield from claim("floating", entry.get("floating_ip"))
    yield from claim("address", entry.get("network"), address(entry))
    yield from claim("mac", entry.get("network"), canonical("mac_address", port_settings(entry).get("mac_address")))


def held_addresses(copy: Copy) -> Iterator[str]:
    """The claims on the addresses, asked for or not, of the interfaces that the copy's entries keep."""
    for nic in pair(entries(copy.properties), recorded(copy)):
        if nic and not nic.given:
            yield from nic.address_claims


def awaits(entry: Properties, peers: Peers) -> Iterator[tuple[str, Value]]:
    subnet = peers(entry["subnet"]) if "subnet" in entry else None
    if network := entry.get("network") or (subnet and subnet[1].get("network")):
        yield subnets_needed(network, named="subnet" in entry)
    if "floating_ip" in entry:
        port = peers(entry["port"]) if "port" in entry else None
        place = entry.get("subnet") or entry.get("network") or (port and port[1].get("network"))
        if place:
            yield "routed", place


def flaws(properties: Properties) -> Iterator[Flaw]:
    listed = properties.get("networks", [])
    for index, entry in enumerate(listed if isinstance(listed, list) else ()):
        if not isinstance(entry, dict):
            continue
        if complaint := _complaint(entry, len(listed), properties["security_groups"]):
            yield Flaw(("networks", index), f"property 'networks.{index}' {complaint[0]}", complaint[1])


def _complaint(entry: Properties, count: int, groups: Value) -> tuple[str, str] | None:
    given = {key for key, value in entry.items() if value != ""}
    # An unknown may yet turn out null, so it is in conflict with nothing.
    sure = {key for key in given if is_known(entry[key])}
    if given.isdisjoint(_PLACES):
        return "names no network", f"Give one of: {', '.join(_PLACES)}."
    if "allocate_network" in sure and (len(sure) > 1 or count > 1):
        return "has 'allocate_network', which must stand alone", "Remove it, or all the other keys and entries."
    if "port" in given and "fixed_ip" in sure:
        return "cannot have both 'port' and 'fixed_ip'", "Give the address to the port."
    if "port" in given and isinstance(groups, list) and groups:
        return "has a 'port', which cannot go with 'security_groups'", "Give the groups to the port."
    if "floating_ip" in sure and given.isdisjoint(("port", "subnet", EXTRAS)):
        return "has a 'floating_ip' but no port for it", "Give a 'port' or a 'subnet'."
    return None
