"""Reads and changes the extra routes of a router."""

from collections.abc import Iterable, Set
from typing import NamedTuple, Self

from stoker.cloud import PORTS, ROUTERS, Cloud, Document
from stoker.resources.base import Context
from stoker.resources.neutron.matching import canonical
from stoker.resources.neutron.obstacles import ports_with
from stoker.resources.rest import baseline_of
from stoker.resources.tokens import has_token


class Route(NamedTuple):
    destination: str
    nexthop: str

    @classmethod
    def of(cls, entry: Document) -> Self:
        return cls(*(canonical(key, entry.get(key)) for key in cls._fields))

    def claim_on(self, router: str) -> str:
        return f"route:{router}:{self}"

    def __str__(self) -> str:
        return f"{self.destination} via {self.nexthop}"


def as_entries(routes: Iterable[Route]) -> list[Document]:
    return [route._asdict() for route in sorted(routes)]


async def routes_of(cloud: Cloud, router: str) -> set[Route]:
    """None at all, if the router is gone."""
    return set(map(Route.of, (await cloud.read(ROUTERS, router) or {}).get("routes") or ()))


async def reroute(cloud: Cloud, router: str, *, add: Set[Route] = frozenset(), drop: Set[Route] = frozenset()) -> None:
    """Leaves the router's other routes alone."""
    present = await routes_of(cloud, router)
    steps = {"add_extraroutes": add - present, "remove_extraroutes": drop & present}
    if not any(steps.values()):
        return
    if not await cloud.offers("network", "extraroute-atomic"):
        await cloud.put("network", ROUTERS.url(router), {"router": {"routes": as_entries((present - drop) | add)}})
        return
    for action, routes in steps.items():
        if routes:
            await cloud.put("network", ROUTERS.url(router, action), {"router": {"routes": as_entries(routes)}})


async def added_by_hand(context: Context, router: Document) -> tuple[set[Route], set[Route]]:
    """The new routes that the tree has not asked for: those that a heal removes, and those that it leaves.

    A route does not show whose it is. It is left if the tree gives this router no routes, or if it leads to a port that
    is not the tree's. If another stack has made that port, the route is taken to be that stack's.
    """
    present = set(map(Route.of, router.get("routes") or ()))
    declared = {route for route in present if context.claimants(route.claim_on(context.id))}
    known = set(map(Route.of, baseline_of(context.copy).get("routes") or ()))
    has_declared_ones = any(it.kind.startswith("OS::Neutron::ExtraRoute") for it in context.users(context.id))
    removable, left = set[Route](), set[Route]()
    added = sorted(present - declared - known)
    attached = await context.cloud.having(PORTS, "device_id", context.id) if added else ()
    for route in added:
        ports = await ports_with(context.cloud, "ip_address", route.nexthop)
        hops = [port for port in ports if any(it["network_id"] == port["network_id"] for it in attached)]
        foreign = [port for port in hops if not (context.peer(port["id"]) or context.peer(port["device_id"]))]
        if not any(map(has_token, foreign)):
            (removable if has_declared_ones and not foreign else left).add(route)
    return removable, left
