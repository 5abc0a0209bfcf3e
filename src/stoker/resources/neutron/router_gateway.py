"""OS::Neutron::RouterGateway.

A router has one gateway, which a successor keeps or overwrites. A hand-over therefore writes nothing.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import ROUTERS, Document
from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Context, Observation, Peers, Properties
from stoker.resources.neutron import obstacles
from stoker.resources.neutron.base import NeutronLink, has_successor
from stoker.resources.neutron.routing import GATEWAYS, gateway_claim
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Flaw, Property, Shape


class RouterGateway(NeutronLink):
    """The old way to give a router its way out."""

    name = "OS::Neutron::RouterGateway"
    extension = "router"
    hidden = True
    properties = {
        "router_id": Property(Shape.STRING, "The router.", required=True, refers="neutron.router"),
        "network": Property(Shape.STRING, "The external network.", refers="neutron.network", formerly=("network_id",)),
    }

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        if not properties.get("network"):
            yield Flaw((), "a gateway needs a 'network'")

    def foresee_reference(self, wanted: Properties) -> Value:
        ends = [wanted.get("router_id"), wanted.get("network")]
        return ":".join(map(str, ends)) if all(isinstance(end, str) for end in ends) else None

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [GATEWAYS, ("gateway of", wanted.get("router_id"))]

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [("subnet on", wanted.get("network")), ("interface of", wanted.get("router_id"))]

    def claims(self, properties: Properties) -> Iterable[str]:
        return [gateway_claim(router)] if isinstance(router := properties.get("router_id"), str) else ()

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        router = wanted["router_id"]
        if isinstance(router, str) and await _holds(context, f"{router}:{wanted['network']}"):
            return ()
        leading = await obstacles.leading_through(context.cloud, router) if isinstance(router, str) else ()
        return [*leading, *obstacles.doomed_subnets(context, wanted["network"])]

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        router = context.id.partition(":")[0]
        return await obstacles.leading_through(context.cloud, router) if await _is_its_own(context) else ()

    async def hand_over(self, context: Context, claim: str) -> None:
        pass

    async def hand_back(self, context: Context, claim: str) -> None:
        await self.create(context)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"had": await _holds(context, self.foresee_reference(context.copy.properties))}

    async def create(self, context: Context) -> str:
        own: str = self.foresee_reference(context.copy.properties)
        # Setting it again would undo the router's `enable_snat`.
        if not await _holds(context, own):
            await _set(context, own, {"network_id": context.copy.properties["network"]})
        return own

    async def find(self, context: Context) -> Sequence[str]:
        own = self.foresee_reference(context.copy.properties)
        return [own] if not context.copy.data["had"] and await _holds(context, own) else []

    async def observe(self, context: Context) -> Observation:
        if await _holds(context, context.id):
            return Observation(attributes=self.foresee({}))
        return Observation(Health.MISSING, "the router no longer has this gateway")

    async def delete(self, context: Context) -> None:
        if context.copy.id and not has_successor(context) and await _is_its_own(context):
            await _set(context, context.id, {})


async def _is_its_own(context: Context) -> bool:
    """Whether the router has this gateway, and does not ask for it by a property of its own."""
    router_id, _, network = context.id.partition(":")
    router = None if context.is_doomed(router_id) else context.peer(router_id)
    asked = router.properties.get("external_gateway_info", {}).get("network") if router else None
    return asked != network and await _holds(context, context.id)


async def _holds(context: Context, gateway: str) -> bool:
    router, _, network = gateway.partition(":")
    live = await context.cloud.read(ROUTERS, router) or {}
    return bool((live.get("external_gateway_info") or {}).get("network_id") == network)


async def _set(context: Context, gateway: str, info: Document) -> None:
    path = ROUTERS.url(gateway.partition(":")[0])
    await context.cloud.put("network", path, {"router": {"external_gateway_info": info}})
