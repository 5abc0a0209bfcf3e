"""OS::Neutron::RouterInterface.

An interface has no id but what it joins, so a copy and its successor may be the very same interface. A hand-over
therefore writes nothing: whoever takes the claim keeps the interface, or moves it to its own router.
"""

import ipaddress
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import FLOATING_IPS, PORTS, ROUTERS, SUBNETS, Cloud, NotFound, Params
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, StepFailed
from stoker.resources.declaring import claim, exactly_one
from stoker.resources.neutron import bindings
from stoker.resources.neutron.base import NeutronLink, has_successor
from stoker.resources.neutron.routes import Route, as_entries, reroute, routes_of
from stoker.resources.neutron.routing import routes_given
from stoker.resources.roles import Part
from stoker.resources.schema import Flaw, Property, Shape

_OWNERS = ("network:router_interface", "network:router_interface_distributed", "network:ha_router_replicated_interface")


class _Link(Struct, frozen=True):
    router: str
    field: str
    """`subnet_id` or `port_id`."""
    target: str

    @classmethod
    def wanted(cls, properties: Properties) -> Self:
        name = "subnet" if "subnet" in properties else "port"
        return cls(properties.get("router", ""), f"{name}_id", properties.get(name, ""))

    @classmethod
    def parse(cls, physical_id: str) -> Self:
        router, _, rest = physical_id.partition(":")
        field, _, target = rest.rpartition("=")
        return cls(router, field or "subnet_id", target)

    def __str__(self) -> str:
        return f"{self.router}:{self.field}={self.target}"

    async def routers(self, cloud: Cloud) -> list[str]:
        """Every router that has an interface on the target."""
        if self.field == "port_id":
            ports = [port] if (port := await cloud.read(PORTS, self.target)) else []
        else:
            params: Params = {"device_owner": list(_OWNERS), "fixed_ips": f"subnet_id={self.target}"}
            listed = await cloud.list("network", PORTS.path, PORTS.plural, params=params)
            ports = [each for each in listed if any(ip["subnet_id"] == self.target for ip in each["fixed_ips"])]
        return [port["device_id"] for port in ports if port["device_owner"] in _OWNERS]

    async def add(self, cloud: Cloud) -> None:
        await cloud.put("network", ROUTERS.url(self.router, "add_router_interface"), {self.field: self.target})

    async def remove(self, cloud: Cloud) -> None:
        with suppress(NotFound):
            await cloud.put("network", ROUTERS.url(self.router, "remove_router_interface"), {self.field: self.target})


class RouterInterface(NeutronLink):
    """Joins a subnet to a router."""

    name = "OS::Neutron::RouterInterface"
    extension = "router"
    properties = {
        "router": Property(
            Shape.STRING, "The router.", required=True, refers="neutron.router", formerly=("router_id",)
        ),
        "subnet": Property(
            Shape.STRING, "The subnet whose gateway it becomes.", refers="neutron.subnet", formerly=("subnet_id",)
        ),
        "port": Property(Shape.STRING, "A port to use instead.", refers="neutron.port", formerly=("port_id",)),
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return exactly_one(properties, "subnet", "port")

    def foresee_reference(self, wanted: Properties) -> Value:
        return str(_Link.wanted(wanted)) if wanted and is_known(dict(wanted)) else None

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        yield "interface of", wanted.get("router")
        yield from routes_given(_Link.wanted(wanted).target, peers)

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*claim("gateway", properties.get("subnet")), *claim("interface", properties.get("port"))]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def find_parts(self, context: Context) -> Sequence[Part]:
        port = context.copy.properties.get("port")
        return [Part("port", port)] if port and not has_successor(context) and not context.peer(port) else ()

    async def vet_delete(self, context: Context) -> None:
        port = context.copy.properties.get("port")
        if port and context.copy.id and context.is_kept(port) and not context.is_kept(context.id):
            raise StepFailed(
                "Neutron deletes a port along with its router interface, and the stack still wants this one. "
                "Remove the port too, or mark it to be replaced"
            )
        link = _Link.parse(context.copy.id or "")
        if context.peer(link.router) and not context.is_kept(link.router) and await _strands_a_forward(context, link):
            raise StepFailed(
                "Neutron will not take a subnet off a router while a port forward leads through it. "
                "Remove the port forward in one update, and add it again once the router is replaced"
            )

    async def hand_over(self, context: Context, claim: str) -> None:
        if routes := await _routes_through(context.cloud, _Link.parse(context.id)):
            await context.remember(routes=as_entries(routes))

    async def hand_back(self, context: Context, claim: str) -> None:
        link = _Link.parse(context.id)
        await _take(context, await link.routers(context.cloud))
        if routes := context.copy.data.get("routes"):
            await reroute(context.cloud, link.router, add=set(map(Route.of, routes)))
            await context.remember(routes=[])
        await bindings.unpark(context)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"routers": await _Link.wanted(context.copy.properties).routers(context.cloud)}

    async def create(self, context: Context) -> str:
        link = _Link.wanted(context.copy.properties)
        await _take(context, await link.routers(context.cloud) if context.copy.data["routers"] else [])
        return str(link)

    async def find(self, context: Context) -> Sequence[str]:
        link = _Link.wanted(context.copy.properties)
        made = link.router not in context.copy.data["routers"] and link.router in await link.routers(context.cloud)
        return [str(link)] if made else []

    async def finish(self, context: Context) -> Attributes:
        await bindings.unpark(context)
        return await super().finish(context)

    async def observe(self, context: Context) -> Observation:
        link = _Link.parse(context.id)
        if link.router in await link.routers(context.cloud):
            return Observation(attributes=self.foresee({}))
        return Observation(Health.MISSING, "the router no longer has this interface")

    async def delete(self, context: Context) -> None:
        if context.copy.id and not has_successor(context):
            await _Link.parse(context.id).remove(context.cloud)


async def _take(context: Context, routers: Sequence[str]) -> None:
    """Creates the copy's interface, given the routers now on its target. It displaces only those of the same tree."""
    link = _Link.wanted(context.copy.properties)
    own = [each for router in routers if context.peer(str(each := replace(link, router=router)))]
    if link in own:
        return
    if link.field == "subnet_id":
        for other in own:
            await _park_floating_ips(context, other)
            if routes := await _routes_through(context.cloud, other):
                await reroute(context.cloud, other.router, drop=routes)
            await other.remove(context.cloud)
    await link.add(context.cloud)


async def _span(cloud: Cloud, link: _Link) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    subnet = await cloud.read(SUBNETS, link.target) if link.field == "subnet_id" else None
    return ipaddress.ip_network(subnet["cidr"]) if subnet else None


async def _routes_through(cloud: Cloud, link: _Link) -> set[Route]:
    """Neutron will not remove an interface that a route needs."""
    routes = await routes_of(cloud, link.router)
    span = await _span(cloud, link) if routes else None
    return {route for route in routes if span and ipaddress.ip_address(route.nexthop) in span}


async def _strands_a_forward(context: Context, link: _Link) -> bool:
    """Unlike a floating IP, a port forward cannot be parked: it would come back with another id."""
    floating_ips = await context.cloud.having(FLOATING_IPS, "router_id", link.router)
    forwards = [it for each in floating_ips for it in each.get("port_forwardings", ()) if context.is_kept(it["id"])]
    span = await _span(context.cloud, link) if forwards else None
    return any(span and ipaddress.ip_address(it["internal_ip_address"]) in span for it in forwards)


async def _park_floating_ips(context: Context, link: _Link) -> None:
    bound = await bindings.bound_through(context.cloud, "router_id", link.router)
    if bound and (span := await _span(context.cloud, link)):
        await bindings.park(context, [each for each in bound if ipaddress.ip_address(each["fixed_ip_address"]) in span])
