"""Reads and changes the extra routes of a router."""

from collections.abc import Iterable, Set
from typing import NamedTuple, Self

from stoker.cloud import ROUTERS, Cloud, Document
from stoker.resources.neutron.matching import canonical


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
