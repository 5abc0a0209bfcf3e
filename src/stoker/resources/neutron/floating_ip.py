"""OS::Neutron::FloatingIP and OS::Neutron::FloatingIPAssociation."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import FLOATING_IPS, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.declaring import SHOW, changeable, claim, is_set
from stoker.resources.neutron import base, bindings
from stoker.resources.neutron.matching import canonical
from stoker.resources.neutron.routing import routes_needed
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template.constraints import Format

_BINDING = ("port_id", "fixed_ip_address")
_FIXED_IP_ADDRESS = changeable(
    Shape.STRING, "Which of the port's addresses.", constraints=base.IP_ADDRESS, disruption=Disruption.RESTART
)


class FloatingIP(base.NeutronType):
    """An address on an external network, which can be pointed at a port."""

    name = "OS::Neutron::FloatingIP"
    collection = FLOATING_IPS
    loss = Disruption.RESTART
    properties = {
        "floating_network": Property(
            Shape.STRING,
            "The external network.",
            required=True,
            refers="neutron.network",
            formerly=("floating_network_id",),
        ),
        "floating_subnet": Property(Shape.STRING, "The subnet to take it from.", refers="neutron.subnet"),
        "floating_ip_address": Property(Shape.STRING, "The address to ask for.", constraints=base.IP_ADDRESS),
        "port_id": changeable(
            Shape.STRING, "The port it leads to.", refers="neutron.port", disruption=Disruption.RESTART
        ),
        "fixed_ip_address": _FIXED_IP_ADDRESS,
        "dns_name": changeable(
            Shape.STRING, "Its name in DNS. Neutron cannot change it.", constraints=(Format("rel_dns_name"),)
        ),
        "dns_domain": changeable(
            Shape.STRING, "Its DNS domain. Neutron cannot change it.", constraints=(Format("dns_domain"),)
        ),
        "value_specs": Property(Shape.MAP, base.VALUE_SPECS.description, default={}),
    }
    attributes = {
        "floating_ip_address": Attribute("The address."),
        "floating_network_id": Attribute("The external network."),
        "port_id": Attribute("The port that it leads to.", depends=("port_id",), live=True),
        "fixed_ip_address": Attribute("The address that it leads to.", depends=_BINDING, live=True),
        "router_id": Attribute("The router that it leads through.", depends=_BINDING, live=True),
        "tenant_id": base.OWNER,
        "show": SHOW,
    }
    renamed = {"floating_network": "floating_network_id", "floating_subnet": "subnet_id"}
    frozen = {"dns_name", "dns_domain"}
    foreseen = ("floating_network", "floating_ip_address", *_BINDING)
    borrowed = {"port_id"}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if is_set(properties, "fixed_ip_address") and "port_id" not in properties:
            yield Flaw(("fixed_ip_address",), "'fixed_ip_address' needs 'port_id'")

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name in _BINDING and "port_id" not in copy.properties:
            return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        yield "subnet on", wanted.get("floating_network")
        if "port_id" in wanted:
            yield from routes_needed(wanted["port_id"], peers)

    def claims(self, properties: Properties) -> Iterable[str]:
        address = canonical("floating_ip_address", properties.get("floating_ip_address"))
        return [*claim("floating", address), *_port_claim(properties)]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return not claim.startswith("floating:")

    async def hand_over(self, context: Context, claim: str) -> None:
        if port := context.copy.properties.get("port_id"):
            await bindings.unbind(context.cloud, context.id, port)

    async def hand_back(self, context: Context, claim: str) -> None:
        await self.write(context, _binding(context.copy.properties))

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        return {} if changed.isdisjoint(_BINDING) else _binding(wanted)


class FloatingIPAssociation(ResourceType):
    """Points a floating IP at a port."""

    name = "OS::Neutron::FloatingIPAssociation"
    service = "network"
    loss = Disruption.RESTART
    attachment = True
    properties = {
        "floatingip_id": changeable(
            Shape.STRING, "The floating IP's id.", required=True, disruption=Disruption.RESTART
        ),
        "port_id": changeable(
            Shape.STRING, "The port.", required=True, refers="neutron.port", disruption=Disruption.RESTART
        ),
        "fixed_ip_address": _FIXED_IP_ADDRESS,
    }
    attributes = {"show": Attribute("Always null: it has no object of its own.")}

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return routes_needed(wanted["port_id"], peers) if "port_id" in wanted else ()

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*claim("floating", properties.get("floatingip_id")), *_port_claim(properties)]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def hand_over(self, context: Context, claim: str) -> None:
        await self._undo(context)

    async def hand_back(self, context: Context, claim: str) -> None:
        await self._join(context, context.copy.properties)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        # As in Heat, the id is a number that means nothing, since an update may change both ends.
        return {"id": str(context.random.randrange(10**11, 10**12))}

    async def create(self, context: Context) -> str:
        await self._join(context, context.copy.properties)
        return str(context.copy.data["id"])

    async def find(self, context: Context) -> Sequence[str]:
        made = (await self.observe(context)).health is Health.HEALTHY
        return [context.copy.data["id"]] if made else []

    async def observe(self, context: Context) -> Observation:
        properties, attributes = context.copy.properties, self.foresee({})
        if context.copy.external:
            return Observation(attributes=attributes)
        live = await context.cloud.read(FLOATING_IPS, properties["floatingip_id"])
        if live is None:
            return Observation(Health.MISSING, "the floating IP no longer exists")
        drift = {name: live[name] for name, value in _binding(properties).items() if live[name] != value}
        if drift:
            return Observation(Health.DRIFTED, "the floating IP no longer leads to this port", attributes, drift)
        return Observation(attributes=attributes)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        await self._undo(context, but=wanted["floatingip_id"])
        await context.remember(attempt=[wanted["floatingip_id"], wanted["port_id"]])
        await self._join(context, wanted)
        return self.foresee(wanted)

    async def delete(self, context: Context) -> None:
        # A hand-over has undone it already, and the same two may since have been joined by the successor.
        if context.copy.id and not context.copy.lent:
            await self._undo(context)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        seen = await self.observe(context)
        if seen.health is not Health.HEALTHY:
            raise StepFailed(seen.detail)
        return seen.attributes

    async def _join(self, context: Context, properties: Properties) -> None:
        await bindings.bind(context.cloud, properties["floatingip_id"], *_binding(properties).values())

    async def _undo(self, context: Context, but: str | None = None) -> None:
        """Undoes what is recorded, and what an update that was cut short may have done."""
        copy = context.copy
        recorded = (copy.properties["floatingip_id"], copy.properties["port_id"])
        for floating_ip, port in dict.fromkeys([recorded, tuple(copy.data.get("attempt", recorded))]):
            if floating_ip != but:
                await bindings.unbind(context.cloud, floating_ip, port)


def _binding(properties: Properties) -> Document:
    address = canonical("fixed_ip_address", properties.get("fixed_ip_address"))
    return {"port_id": properties.get("port_id"), **({"fixed_ip_address": address} if address else {})}


def _port_claim(properties: Properties) -> list[str]:
    """Each address of a port can have one floating IP."""
    address = canonical("fixed_ip_address", properties.get("fixed_ip_address", ""))
    return claim("floated", properties.get("port_id"), address)
