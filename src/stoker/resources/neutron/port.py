"""OS::Neutron::Port."""

import ipaddress
from collections.abc import Hashable, Iterable, Sequence, Set
from typing import Any

from msgspec.structs import replace

from stoker.cloud import NETWORKS, PORTS, SUBNETS, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Unknown, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, changeable, claim, echoes, entries, exclusive, is_new_id
from stoker.resources.empty_values import NO_PORT_SECURITY
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import addressing, base, bindings, existing, obstacles
from stoker.resources.neutron.matching import canonical, pair_off
from stoker.resources.neutron.trunk import TRUNKS
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.resources.tokens import without_tokens
from stoker.template.constraints import AllowedValues, Format

_MAC = (Format("mac_addr"),)
_VNIC_TYPES = ("normal", "direct", "macvtap", "direct-physical", "baremetal", "virtio-forwarder", "smart-nic")
_FIXED_IP = {
    "subnet": Property(Shape.STRING, "The subnet to take it from.", refers="neutron.subnet", formerly=("subnet_id",)),
    "ip_address": Property(Shape.STRING, "The address.", constraints=base.IP_ADDRESS),
}
_PAIR = {
    "ip_address": Property(Shape.STRING, "An address or a range.", required=True, constraints=(Format("ip_or_cidr"),)),
    "mac_address": Property(Shape.STRING, "By default the port's own.", constraints=_MAC),
}
_ADDRESSING = ("fixed_ips", "no_fixed_ips")
_VNIC = "binding:vnic_type"
_UPLINK = "propagate_uplink_status"
_PAIRS = "allowed_address_pairs"
_OF_SERVICES = ("network:", "Octavia", "neutron:", "manila:")
"""How the owners of the ports begin that a service makes and deletes for itself."""
_FILTERING = ("security_groups", "port_security_enabled")


class Port(base.NeutronType):
    """A place on a network, with its addresses."""

    name = "OS::Neutron::Port"
    collection = PORTS
    lookup = "neutron.port"
    loss = Disruption.RESTART
    has_address = True
    properties = {
        "network": Property(
            Shape.STRING, "Its network.", required=True, refers="neutron.network", formerly=("network_id",)
        ),
        "name": NAME,
        "fixed_ips": changeable(
            Shape.LIST,
            "Its addresses. Neutron chooses if there are none.",
            item=Property(Shape.MAP, fields=_FIXED_IP),
            disruption=Disruption.RESTART,
        ),
        "no_fixed_ips": changeable(
            Shape.BOOLEAN, "Whether it goes without an address.", default=False, disruption=Disruption.RESTART
        ),
        "mac_address": Property(Shape.STRING, "Its MAC address.", constraints=_MAC),
        "security_groups": changeable(
            Shape.LIST,
            "Its security groups: the default one if left out, and none if empty.",
            empty_counts=True,
            item=Property(Shape.STRING, refers="neutron.security_group"),
        ),
        "port_security_enabled": changeable(
            Shape.BOOLEAN, "Whether its traffic is filtered.", if_empty=NO_PORT_SECURITY
        ),
        "allowed_address_pairs": changeable(
            Shape.LIST, "Other addresses that it may send from.", item=Property(Shape.MAP, fields=_PAIR)
        ),
        "admin_state_up": base.ADMIN_STATE_UP,
        "device_id": changeable(Shape.STRING, "The device that uses it.", default=""),
        "device_owner": changeable(Shape.STRING, "The kind of that device.", default=""),
        "dns_name": changeable(Shape.STRING, "Its name in DNS.", constraints=(Format("dns_name"),)),
        _VNIC: changeable(
            Shape.STRING, "The kind of interface.", default="normal", constraints=(AllowedValues(_VNIC_TYPES),)
        ),
        "qos_policy": base.QOS_POLICY,
        "propagate_uplink_status": changeable(Shape.BOOLEAN, "Whether a virtual function follows its card's link."),
        "replacement_policy": changeable(
            Shape.STRING,
            "With REPLACE_ALWAYS, every update replaces it.",
            default="AUTO",
            constraints=(AllowedValues(("REPLACE_ALWAYS", "AUTO")),),
        ),
        "tags": base.TAGS,
        "value_specs": base.VALUE_SPECS,
    }
    attributes = {
        **echoes(
            name="Its name.",
            admin_state_up="Whether it carries traffic.",
            mac_address="Its MAC address.",
            propagate_uplink_status="Whether a virtual function follows its card's link.",
        ),
        "allowed_address_pairs": Attribute(
            "Other addresses that it may send from.", depends=("allowed_address_pairs", "value_specs")
        ),
        "port_security_enabled": Attribute(
            "Whether its traffic is filtered.", depends=("port_security_enabled", "value_specs")
        ),
        "fixed_ips": Attribute("Its addresses, each with its subnet.", depends=_ADDRESSING),
        "subnets": Attribute("The whole subnet of each address.", depends=_ADDRESSING, on_demand=True),
        "network_id": Attribute("The id of its network."),
        "network": Attribute("Its whole network.", on_demand=True),
        "security_groups": Attribute("The ids of its security groups.", depends=_FILTERING),
        "device_id": Attribute("The device that uses it.", depends=("device_id",), live=True),
        "device_owner": Attribute("The kind of that device.", depends=("device_owner",), live=True),
        "dns_assignment": Attribute("The DNS name of each address.", depends=("dns_name", *_ADDRESSING), live=True),
        "qos_policy_id": Attribute("Its QoS policy.", depends=("qos_policy", "value_specs")),
        "status": base.STATUS,
        "tenant_id": base.OWNER,
        "show": SHOW,
    }
    renamed = {"network": "network_id", "qos_policy": "qos_policy_id"}
    unsent = {"replacement_policy", *_ADDRESSING}
    cleared = {"qos_policy_id": None, "dns_name": "", "allowed_address_pairs": [], _UPLINK: True}
    foreseen = ("name", "network", "mac_address", "admin_state_up", "port_security_enabled", "qos_policy")
    watched_if_unset = (*_FILTERING, "allowed_address_pairs")
    set_by_others = {"device_id", "device_owner", "dns_name"}
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        yield from exclusive(properties, "fixed_ips", "no_fixed_ips")

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name == _UPLINK and name not in wanted:  # An older Neutron cannot update it, even to the same value.
            return bool(copy.properties.get(name, True))
        if name != "fixed_ips" or not is_known(wanted.get(name)):
            return super().same(name, wanted, copy)
        asked, held = base.fixed_ips(wanted.get(name)), copy.attributes.get(name, ())
        # With nothing asked for, the addresses that it has will do.
        return not asked or (None not in pair_off(asked, held) and not _loses_address(asked, copy))

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name in _ADDRESSING and is_known([wanted.get("fixed_ips"), wanted["no_fixed_ips"]]):
            asked = _addresses(wanted)
            if asked is None or not _loses_address(asked, copy):
                return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def always_replaced(self, wanted: Properties) -> str:
        return "" if wanted.get("replacement_policy", "AUTO") == "AUTO" else "replacement_policy is REPLACE_ALWAYS"

    def foresee(self, wanted: Properties) -> Attributes:
        foreseen = dict(super().foresee(wanted))
        if wanted.get("no_fixed_ips") is True:
            foreseen["fixed_ips"] = []
        elif address := _sole_address(wanted):
            subnet = wanted["fixed_ips"][0].get("subnet")
            sure = isinstance(subnet, str) or is_new_id(subnet)
            foreseen["fixed_ips"] = [{"subnet_id": subnet if sure else Unknown(""), "ip_address": address}]
        return foreseen

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        asked = wanted.get("fixed_ips")
        named = entries(asked) and all(isinstance(entry, dict) and "subnet" in entry for entry in asked or ())
        return [base.subnets_needed(wanted.get("network"), named=bool(named))]

    def claims(self, properties: Properties) -> Iterable[str]:
        network = properties.get("network")
        yield from base.address_claims(network, properties.get("fixed_ips"))
        yield from claim("mac", network, canonical("mac_address", properties.get("mac_address")))

    def holdings(self, copy: Copy) -> Iterable[str]:
        chosen = base.address_claims(copy.properties.get("network"), copy.attributes.get("fixed_ips"))
        none = [f"{addressing.NO_ADDRESS}{copy.id}"] if copy.attributes.get("fixed_ips") == [] else []
        return dict.fromkeys((*self.claims(copy.properties), *chosen, *none))

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return claim.startswith(("address:", addressing.NO_ADDRESS))

    def holding_properties(self, claim: str) -> tuple[str, ...]:
        return ("fixed_ips",)

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        asked, copy, found = entries(wanted.get("fixed_ips")), context.copy, list[Obstacle]()
        if copy.id and _VNIC in changed and addressing.is_on_a_server(live := await self.read(context)):
            found += [obstacles.of_plugged(live)] if live.get(_VNIC) != wanted[_VNIC] else []
        if changed.isdisjoint(_ADDRESSING):
            return found
        held = copy.attributes.get("fixed_ips", ())
        for address in {it.get("ip_address") for it in asked} - {it["ip_address"] for it in held}:
            found += await obstacles.holders_of(context.cloud, wanted["network"], address)
        may_lose_one = self.rule("fixed_ips", wanted, copy)[1] is not Disruption.NONE
        if copy.id and (may_lose_one or any(context.is_doomed(it["subnet_id"]) for it in held)):
            bound = await bindings.bound_through(context.cloud, "port_id", copy.id)
            found += [obstacles.of_binding(it, refuses=False) for it in bound]
        return found

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        """A trunk, whose parent it is."""
        has_trunks = await context.cloud.offers(PORTS.service, "trunk")
        return await obstacles.foreign_users(context, TRUNKS, "port_id") if has_trunks else ()

    async def create(self, context: Context) -> str:
        fields = self.creation(context.copy)
        if "fixed_ips" not in fields:
            fields |= await addressing.for_new_port(context, fields["network_id"])
        return await context.cloud.create(PORTS, fields | self.carrier.stamp(fields, context.copy.key))

    async def hand_over(self, context: Context, claim: str) -> None:
        if claim.startswith("address:") and (live := await context.cloud.read(PORTS, context.id)):
            kept = [entry for entry in live["fixed_ips"] if entry["ip_address"] != _claimed_address(claim)]
            if kept != live["fixed_ips"]:
                await self._park_floating_ips(context, live, kept)
                await self.write(context, {"fixed_ips": kept})

    async def hand_back(self, context: Context, claim: str) -> None:
        held, address = (await self.read(context))["fixed_ips"], _claimed_address(claim)
        if claim.startswith("address:") and all(entry["ip_address"] != address for entry in held):
            await self.write(context, {"fixed_ips": [*held, {"ip_address": address}]})
        if set(context.copy.lent) <= {claim}:
            await bindings.unpark(context)

    def fields(self, properties: Properties, physical_name: str) -> Document:
        fields, addresses = super().fields(properties, physical_name), _addresses(properties)
        return fields if addresses is None else {**fields, "fixed_ips": addresses}

    def watched(self, properties: Properties) -> Iterable[str]:
        return (name for name in super().watched(properties) if name not in self.set_by_others or properties.get(name))

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        """Also an address beside those that it asks for."""
        drift, copy = super().drift(context, live), context.copy
        asked, held = _addresses(copy.properties), live["fixed_ips"]
        if asked is None:
            return drift
        paired = pair_off(asked, held)
        added = [it for it in held if it not in paired and not _is_from_the_mac(it["ip_address"], copy)]
        if added and "fixed_ips" not in drift and "fixed_ips" not in base.value_specs(copy.properties):
            drift["fixed_ips"] = [*copy.properties.get("fixed_ips", ()), *added]
        return drift

    async def with_other_drift(self, context: Context, seen: Observation, live: Document) -> Observation:
        copy = context.copy
        wants_any = "fixed_ips" not in self.fields(copy.properties, "") and live.get("ip_allocation") != "deferred"
        if wants_any and not (live["fixed_ips"] or copy.lent):
            subnets = await context.cloud.having(SUBNETS, "network_id", live["network_id"])
            seen = seen.with_drift({"fixed_ips": []} if subnets else {}, "it has no address")
        return await super().with_other_drift(context, seen, live)

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        fields = await super().changes(context, wanted, changed - set(_ADDRESSING))
        needs_filtering = "allowed_address_pairs" in changed and wanted.get("allowed_address_pairs")
        if needs_filtering and context.copy.attributes.get("port_security_enabled") is False:
            changed = {*changed, "security_groups"}
        if not changed.isdisjoint(_FILTERING):
            fields |= await self._filtering(context, wanted, changed)
        if not changed.isdisjoint(_ADDRESSING):
            fields |= await self._addressing(context, wanted)
        return fields

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        await bindings.unpark(context)
        return await super().arrange(context, live, wanted, changed)

    async def fetch(self, context: Context, attribute: str) -> Any:
        known = context.copy.attributes
        if attribute == "network":
            return without_tokens(await context.cloud.read(NETWORKS, known["network_id"]))
        return without_tokens([await context.cloud.read(SUBNETS, entry["subnet_id"]) for entry in known["fixed_ips"]])

    async def _filtering(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        """What a new port would be given for the two settings that are left out."""
        fields: Document = {}
        asked = self.fields(wanted, context.copy.physical_name)
        filtered = asked.get("port_security_enabled")
        if filtered is None:
            network = await context.cloud.read(NETWORKS, wanted["network"]) or {}
            filtered = network.get("port_security_enabled", True)
            if "port_security_enabled" in changed or context.copy.attributes.get("port_security_enabled") is False:
                fields["port_security_enabled"] = filtered
        if "security_groups" not in asked:
            is_on = self.holds("port_security_enabled", filtered, True)
            default = [await context.cloud.resolve("neutron.security_group", "default")] if is_on else []
            fields["security_groups"] = default
        return fields

    async def _addressing(self, context: Context, wanted: Properties) -> Document:
        live, asked = await self.read(context), _addresses(wanted)
        if asked is None:
            has_lost_one = context.copy.lent or any(context.is_doomed(it["subnet_id"]) for it in live["fixed_ips"])
            if live["fixed_ips"] and not has_lost_one:
                return {}
            asked = await addressing.in_staying_subnets(context, live["network_id"], live["fixed_ips"])
        partners = pair_off(asked, live["fixed_ips"])
        addresses = [partner or entry for partner, entry in zip(partners, asked, strict=True)]
        await self._park_floating_ips(context, live, addresses)
        return {"fixed_ips": addresses}

    async def _park_floating_ips(self, context: Context, live: Document, kept: Sequence[Document]) -> None:
        lost = {entry["ip_address"] for entry in live["fixed_ips"]} - {entry.get("ip_address") for entry in kept}
        await bindings.park_at(context, context.id, lost)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        owner = live["device_owner"]
        is_a_routers = owner in obstacles.INTERFACE_OWNERS
        if await existing.is_gateway_port(project, live) if is_a_routers else owner.startswith(_OF_SERVICES):
            return None
        if not (found := await super().describe(project, live)):
            return None
        network = (await project.visible(NETWORKS)).get(live["network_id"], {})
        filtered = live.get("port_security_enabled")
        if addressing.is_on_a_server(live):  # Nova has set its name in DNS.
            found = replace(found.amended(dns_name=None), part_of=live["device_id"])
        if live["device_id"] and not is_a_routers:
            found = found.used_by(live["device_id"])
        pairs = [
            {**it, "mac_address": None} if it["mac_address"] == live["mac_address"] else it
            for it in live.get(_PAIRS, ())
        ]
        return found.amended(
            fixed_ips=await existing.fixed_addresses(project, live),
            no_fixed_ips=not live["fixed_ips"] and live.get("ip_allocation") != "deferred",
            security_groups=None if await existing.has_default_group(project, live) else live["security_groups"],
            port_security_enabled=None
            if is_a_routers or filtered == network.get("port_security_enabled")
            else filtered,
            allowed_address_pairs=pairs,
            **dict.fromkeys(("mac_address", "device_id", "device_owner")),
            **({} if live.get(_VNIC, "normal") != "normal" else {_UPLINK: None}),
        )


def _addresses(properties: Properties) -> list[Document] | None:
    """The addresses that are asked for, or None if that is left to Neutron."""
    return [] if properties.get("no_fixed_ips") else base.fixed_ips(properties.get("fixed_ips")) or None


def _loses_address(asked: Sequence[Document], copy: Copy) -> bool:
    """An address that SLAAC made from the MAC does not count: it stays whether it is asked for or not."""
    held = copy.attributes.get("fixed_ips", ())
    kept = {entry["ip_address"] for entry in pair_off(asked, held) if entry}
    return not all(_is_from_the_mac(address, copy) for address in {entry["ip_address"] for entry in held} - kept)


def _is_from_the_mac(address: str, copy: Copy) -> bool:
    slaac = b"\xff\xfe" + bytes.fromhex(copy.attributes.get("mac_address", "")[-8:].replace(":", ""))
    return ipaddress.ip_address(address).packed[11:] == slaac


def _sole_address(properties: Properties) -> str | None:
    """Only a single address can be foreseen: Neutron puts several in an order of its own."""
    match properties.get("fixed_ips"):
        case [{"ip_address": str(address)}]:
            return str(canonical("ip_address", address))
    return None


def _claimed_address(claim: str) -> str:
    return claim.split(":", 2)[-1]
