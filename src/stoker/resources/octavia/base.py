"""What a load balancer and its parts share."""

from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from msgspec import Struct

from stoker.cloud import LOOKUPS, Cloud, Conflict, Document
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Context, LeftToParent, Peers, Properties, StepFailed
from stoker.resources.declaring import between, changeable
from stoker.resources.empty_values import SWITCHED_ON
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.octavia.balancers import STATES, BalancerBroken, when_active
from stoker.resources.parts import is_going
from stoker.resources.rest import RestType
from stoker.resources.schema import Property, Shape, is_note
from stoker.resources.tokens import Carrier

ADMIN_STATE_UP = changeable(Shape.BOOLEAN, "Whether it is switched on.", default=True, if_empty=SWITCHED_ON)
DESCRIPTION = changeable(Shape.STRING, "What it is for.", default="")
TENANT_ID = Property(Shape.STRING, "Its project. Octavia gives it its balancer's, whatever this says.")
PORT_NUMBER = between(1, 65535)
PROTOCOLS = ("TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "PROXY", "UDP")

_BALANCER = "(balancer)"
_SERVED_BY = {
    "TCP": ("HTTP", "HTTPS", "PROXY", "PROXYV2", "TCP"),
    "HTTP": ("HTTP", "PROXY", "PROXYV2"),
    "HTTPS": ("HTTPS", "PROXY", "PROXYV2", "TCP"),
    "TERMINATED_HTTPS": ("HTTP", "PROXY", "PROXYV2"),
    "UDP": ("UDP",),
}
"""The protocols of the pools that can serve each kind of listener."""


class Protocols(Struct, frozen=True):
    cloud: Cloud
    peers: Peers

    async def of(self, kind: str, part: Value) -> str | None:
        """That of a listener or a pool, if it is known yet."""
        if peer := self.peers(part):
            protocol = peer[1].get("protocol")
        else:
            live = await self.cloud.read(LOOKUPS[f"octavia.{kind}"].collection, part) if isinstance(part, str) else None
            protocol = live and live["protocol"]
        return protocol if isinstance(protocol, str) else None


class BalancedType(RestType):
    """A load balancer, or a part of one."""

    carrier = Carrier.TAG
    states = STATES
    generated = True

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return is_note(name) or super().same(name, wanted, copy)

    def balancer(self, properties: Properties, physical_id: str | None) -> str | None:
        return properties.get("loadbalancer") or properties.get(_BALANCER)

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return filter(None, [self.balancer(properties, physical_id)])

    async def write(self, context: Context, fields: Document) -> Document:
        balancer = self.balancer(context.copy.properties, context.id)
        return await when_active(context.cloud, balancer, partial(super().write, context, fields))

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """Octavia shows what a part belongs to as a list, such as `pools`, and takes it as one id."""
        ids = {f"{it}_id": live[f"{it}s"][0]["id"] for it in ("loadbalancer", "listener", "pool") if live.get(f"{it}s")}
        return await super().describe(project, ids | live)


class PartType(BalancedType):
    """A part of a load balancer. If no property names the balancer, `settle` adds it to the properties."""

    parent: ClassVar[str]
    """The property that names its parent. It is also the name of the parent's kind of look-up."""

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        if copy is None or any(copy.properties.get(name) != value for name, value in wanted.items()):
            await self.vet_protocols(wanted, Protocols(cloud, peers))
        parent = wanted.get(self.parent)
        if "loadbalancer" in wanted or not isinstance(parent, str):
            return wanted
        noted = copy.properties.get(_BALANCER) if copy and copy.properties.get(self.parent) == parent else None
        balancer = noted or self._recorded_balancer(parent, peers) or await _balancer_above(cloud, self.parent, parent)
        return {**wanted, _BALANCER: balancer} if balancer else wanted

    async def vet_protocols(self, wanted: Properties, protocols: Protocols) -> None:
        """Refuses what does not fit its listener or its pool. Octavia would, but only after other writes."""

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        # A pool outlives its listener, and must still go before its balancer.
        return filter(None, [self._recorded_balancer(properties.get(self.parent), peers)])

    def _recorded_balancer(self, parent: Value, peers: Peers) -> str | None:
        record = peers.record(parent)
        return self.balancer(record.properties, None) if record else None

    async def create(self, context: Context) -> str:
        balancer = self.balancer(context.copy.properties, None)
        return await when_active(context.cloud, balancer, partial(super().create, context))

    def parent_id(self, properties: Properties) -> str | None:
        return properties.get(self.parent)

    async def delete(self, context: Context) -> None:
        """Octavia deletes nothing from a balancer, a pool or a policy in ERROR. Such a part goes with its parent."""
        balancer = self.balancer(context.copy.properties, None)
        try:
            await when_active(context.cloud, balancer, partial(super().delete, context))
        except BalancerBroken as error:
            if is_going(context, balancer):
                raise LeftToParent(str(error)) from error
            raise
        except Conflict as error:
            if await self._goes_with_broken_parent(context):
                raise LeftToParent(str(error)) from error
            raise

    async def _goes_with_broken_parent(self, context: Context) -> bool:
        parent = context.copy.properties.get(self.parent)
        if self.parent not in ("pool", "l7policy") or not is_going(context, parent):
            return False
        live = await context.cloud.read(LOOKUPS[f"octavia.{self.parent}"].collection, str(parent))
        return live is None or STATES.has_failed(live)


def require_fit(listener: Value, pool: Value) -> None:
    if isinstance(listener, str) and isinstance(pool, str) and pool not in _SERVED_BY.get(listener, [pool]):
        raise StepFailed(f"a pool of protocol {pool} cannot serve a listener of protocol {listener}")


async def _balancer_above(cloud: Cloud, kind: str, physical_id: str) -> str | None:
    live = await cloud.read(LOOKUPS[f"octavia.{kind}"].collection, physical_id) or {}
    if listener := live.get("listener_id"):
        return await _balancer_above(cloud, "listener", listener)
    return next((str(each["id"]) for each in live.get("loadbalancers") or ()), None)
