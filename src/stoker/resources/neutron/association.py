"""OS::Neutron::FloatingIPAssociation, and what it shares with its Nova namesake."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any, ClassVar

from stoker.cloud import FLOATING_IPS, Document, NotFound
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, StepFailed
from stoker.resources.declaring import changeable, claim
from stoker.resources.neutron import bindings, obstacles
from stoker.resources.neutron.base import NeutronLink
from stoker.resources.neutron.floating_ip import FIXED_IP_ADDRESS, binding, port_claim
from stoker.resources.neutron.routing import forwards_to, routes_needed
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Shape


class Association(NeutronLink):
    extension = "router"
    ends: ClassVar[tuple[str, str]]
    """The properties that name the floating IP, and what it leads to."""

    async def join(self, context: Context, properties: Properties) -> None:
        raise NotImplementedError

    async def astray(self, context: Context, live: Document, properties: Properties) -> Document:
        """The floating IP's live value for each property in which it differs."""
        raise NotImplementedError

    async def rivals(self, context: Context, wanted: Properties) -> Sequence[Obstacle]:
        """The floating IPs that somebody has pointed at its other end."""
        raise NotImplementedError

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        return [floating_ip] if isinstance(floating_ip := properties.get(self.ends[0]), str) else ()

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        target = wanted.get(self.ends[1])
        return () if target is None else [*routes_needed(target, peers), forwards_to(target)]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    def holding_properties(self, claim: str) -> tuple[str, ...]:
        return self.ends

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        return [*await obstacles.forwards_on(context.cloud, wanted[self.ends[0]]), *await self.rivals(context, wanted)]

    async def hand_over(self, context: Context, claim: str) -> None:
        await self._undo(context)

    async def hand_back(self, context: Context, claim: str) -> None:
        await self.join(context, context.copy.properties)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        # As in Heat, the id is a number that means nothing, since an update may change both ends.
        return {"id": str(context.random.randrange(10**11, 10**12))}

    async def create(self, context: Context) -> str:
        await self.join(context, context.copy.properties)
        return str(context.copy.data["id"])

    async def find(self, context: Context) -> Sequence[str]:
        made = (await self.observe(context)).health is Health.HEALTHY
        return [context.copy.data["id"]] if made else []

    async def observe(self, context: Context) -> Observation:
        properties, attributes = context.copy.properties, self.foresee({})
        if context.copy.external:
            return Observation(attributes=attributes)
        live = await context.cloud.read(FLOATING_IPS, properties[self.ends[0]])
        if live is None:
            return Observation(Health.MISSING, "the floating IP no longer exists")
        if drift := await self.astray(context, live, properties):
            detail = f"the floating IP no longer leads to this {self.ends[1].removesuffix('_id')}"
            return Observation(Health.DRIFTED, detail, attributes, drift)
        return Observation(attributes=attributes)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        await self._undo(context, but=wanted[self.ends[0]])
        await context.remember(attempt=[wanted[end] for end in self.ends])
        await self.join(context, wanted)
        return self.foresee(wanted)

    async def delete(self, context: Context) -> None:
        # After a hand-over the association is gone already, and the replacement may have joined the same two ends.
        floating_ip, target = (context.copy.properties[end] for end in self.ends)
        own = context.peer(floating_ip)
        asks_for_it_too = own and own.properties.get("port_id") == target and not context.is_doomed(floating_ip)
        if context.copy.id and not context.copy.lent and not asks_for_it_too:
            await self._undo(context)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        seen = await self.observe(context)
        if seen.health is not Health.HEALTHY:
            raise StepFailed(seen.detail)
        return seen.attributes

    async def _undo(self, context: Context, but: str | None = None) -> None:
        """Undoes what is recorded, and what an update that was cut short may have done."""
        recorded = tuple(context.copy.properties[end] for end in self.ends)
        for floating_ip, target in dict.fromkeys([recorded, tuple(context.copy.data.get("attempt", recorded))]):
            live = None if floating_ip == but else await context.cloud.read(FLOATING_IPS, floating_ip)
            if live and not await self.astray(context, live, {self.ends[1]: target}):
                with suppress(NotFound):
                    await bindings.bind(context.cloud, floating_ip, None)


class FloatingIPAssociation(Association):
    """Points a floating IP at a port."""

    name = "OS::Neutron::FloatingIPAssociation"
    properties = {
        "floatingip_id": changeable(
            Shape.STRING, "The floating IP's id.", required=True, disruption=Disruption.RESTART
        ),
        "port_id": changeable(
            Shape.STRING, "The port.", required=True, refers="neutron.port", disruption=Disruption.RESTART
        ),
        "fixed_ip_address": FIXED_IP_ADDRESS,
    }
    ends = ("floatingip_id", "port_id")

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*claim("floating", properties.get("floatingip_id")), *port_claim(properties)]

    async def rivals(self, context: Context, wanted: Properties) -> Sequence[Obstacle]:
        return await obstacles.other_floating_ips(context, wanted["floatingip_id"], *binding(wanted).values())

    async def join(self, context: Context, properties: Properties) -> None:
        await bindings.bind(context.cloud, properties["floatingip_id"], *binding(properties).values())

    async def astray(self, context: Context, live: Document, properties: Properties) -> Document:
        return {name: live[name] for name, value in binding(properties).items() if live[name] != value}
