"""OS::Neutron::ExtraRouteSet and OS::Neutron::ExtraRoute.

A route has no id and no place for a token. One that the router has beforehand is refused, so whichever of a copy's
routes it has afterwards are that copy's own.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import ROUTERS
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, StepFailed
from stoker.resources.declaring import changeable, entries
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron.base import ROUTE, NeutronLink
from stoker.resources.neutron.routes import Route, as_entries, reroute, routes_of
from stoker.resources.schema import Property, Shape, Update

_ROUTER = Property(Shape.STRING, "The router.", required=True, refers="neutron.router")


class _Routes(NeutronLink):
    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name in ("router", "router_id") or not is_known(dict(wanted)):
            return super().same(name, wanted, copy)
        return _routes(wanted) == _routes(copy.properties)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [("interface of", _router(wanted)), ("gateway of", _router(wanted))]

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return [_router(properties)] if properties else []

    def claims(self, properties: Properties) -> Iterable[str]:
        router = _router(properties)
        return [route.claim_on(router) for route in sorted(_routes(properties))] if isinstance(router, str) else ()

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def hand_over(self, context: Context, claim: str) -> None:
        await reroute(context.cloud, _router(context.copy.properties), drop={_claimed(claim)})
        await context.remember(ceded=as_entries(_noted(context.copy, "ceded") | {_claimed(claim)}))

    async def hand_back(self, context: Context, claim: str) -> None:
        await context.remember(ceded=as_entries(_noted(context.copy, "ceded") - {_claimed(claim)}))
        await reroute(context.cloud, _router(context.copy.properties), add={_claimed(claim)})

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        await _require_absent(context, _routes(context.copy.properties))
        return {}

    async def create(self, context: Context) -> str:
        return str(self.foresee_reference(context.copy.properties))

    async def finish(self, context: Context) -> Attributes:
        properties = context.copy.properties
        await reroute(context.cloud, _router(properties), add=_routes(properties))
        return self.foresee(properties)

    async def observe(self, context: Context) -> Observation:
        router, _, rest = context.id.partition(":")
        if (live := await context.cloud.read(ROUTERS, router)) is None:
            return Observation(Health.MISSING, "the router no longer exists")
        present = set(map(Route.of, live.get("routes") or ()))
        if context.copy.external and rest and rest not in map(":".join, present):
            return Observation(Health.MISSING, "the router has no such route")
        expected = _routes(context.copy.properties) - set(map(_claimed, context.copy.lent))
        if not (lost := expected - present):
            return Observation(attributes=self.foresee({}))
        detail = f"the router has lost the route to {min(lost)}"
        if lost == _routes(context.copy.properties) and not context.copy.seeking:
            return Observation(Health.MISSING, detail)
        return Observation(Health.DRIFTED, detail, self.foresee({}), {"routes": as_entries(expected & present)})

    async def delete(self, context: Context) -> None:
        await reroute(context.cloud, _router(context.copy.properties), drop=_own(context.copy))


class ExtraRouteSet(_Routes):
    """Routes that are added to a router, beside any others."""

    name = "OS::Neutron::ExtraRouteSet"
    extension = "extraroute-atomic"
    properties = {
        "router": _ROUTER,
        "routes": changeable(Shape.LIST, "The routes.", default=[], item=ROUTE, disruption=Disruption.RESTART),
    }
    generated = True

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "routes" and _routes(copy.properties) <= _routes(wanted):
            return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def foresee_reference(self, wanted: Properties) -> Value:
        return router if isinstance(router := _router(wanted), str) else None

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        own, routes = _own(context.copy), _routes(wanted)
        await _require_absent(context, routes - own)
        await context.remember(
            attempt=as_entries(own | routes), ceded=as_entries(_noted(context.copy, "ceded") - routes)
        )
        await reroute(context.cloud, _router(wanted), add=routes, drop=own - routes)
        return self.foresee(wanted)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        found = []
        for live in await project.own(ROUTERS):
            router = live["id"]
            by_id = {":".join((router, *Route.of(it))): it for it in live.get("routes") or ()}
            if routes := [it for route_id, it in by_id.items() if route_id not in project.in_stacks]:
                found.append(Existing(router, {"router": router, "routes": routes}, part_of=router))
        return found


class ExtraRoute(_Routes):
    """One route that is added to a router."""

    name = "OS::Neutron::ExtraRoute"
    extension = "extraroute"
    properties = {
        "router_id": _ROUTER,
        "destination": Property(Shape.STRING, "The range to reach.", required=True),
        "nexthop": Property(Shape.STRING, "The address to go through.", required=True),
    }

    def foresee_reference(self, wanted: Properties) -> Value:
        parts = [wanted.get(name) for name in self.properties]
        return ":".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else None


def _router(properties: Properties) -> Value:
    return properties.get("router", properties.get("router_id"))


def _routes(properties: Properties) -> set[Route]:
    """Those that are known."""
    routes = map(Route.of, entries(properties.get("routes", [dict(properties)])))
    return {route for route in routes if all(isinstance(part, str) for part in route)}


def _claimed(claim: str) -> Route:
    return Route(*claim.split(":", 2)[2].split(" via ", 1))


def _noted(copy: Copy, note: str) -> set[Route]:
    return set(map(Route.of, copy.data.get(note, ())))


def _own(copy: Copy) -> set[Route]:
    """The recorded routes, and those that an update which was cut short may have added, but for those handed over."""
    attempted = _noted(copy, "attempt") & set(map(_claimed, copy.seeking))
    return (_routes(copy.properties) | attempted) - _noted(copy, "ceded")


async def _require_absent(context: Context, routes: Set[Route]) -> None:
    if taken := await routes_of(context.cloud, _router(context.copy.properties)) & routes:
        raise StepFailed(f"the router already has a route to {min(taken)}, which is not this resource's")
