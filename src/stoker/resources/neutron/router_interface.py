"""OS::Neutron::RouterInterface.

An interface has no id but what it joins, so a copy and its successor may be the very same interface. A hand-over
therefore writes nothing: whoever takes the claim keeps the interface, or moves it to its own router.
"""

import ipaddress
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import PORTS, ROUTERS, SUBNETS, Cloud, Document, NotFound, Params
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, StepFailed
from stoker.resources.declaring import claim, exactly_one
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import bindings, existing, obstacles
from stoker.resources.neutron.base import NeutronLink, has_successor
from stoker.resources.neutron.obstacles import INTERFACE_OWNERS, interfaces_of
from stoker.resources.neutron.routes import Route, as_entries, reroute, routes_of
from stoker.resources.neutron.routing import routes_given
from stoker.resources.neutron.subnet import Subnet, has_no_gateway
from stoker.resources.roles import Obstacle, Part
from stoker.resources.schema import Flaw, Property, Shape


class Link(Struct, frozen=True):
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
            params: Params = {"device_owner": list(INTERFACE_OWNERS), "fixed_ips": f"subnet_id={self.target}"}
            listed = await cloud.list("network", PORTS.path, PORTS.plural, params=params)
            ports = [each for each in listed if any(ip["subnet_id"] == self.target for ip in each["fixed_ips"])]
        return [port["device_id"] for port in ports if port["device_owner"] in INTERFACE_OWNERS]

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
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return exactly_one(properties, "subnet", "port")

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        kind, subnet = peers(wanted.get("subnet")) or ("", {})
        if kind == Subnet.name and has_no_gateway(subnet, peers.record(wanted["subnet"])):
            raise StepFailed(
                "a router needs its subnet to have a gateway, and this one would have none. "
                "Give the subnet a gateway_ip, or 'gateway_ip: auto' for the first address"
            )

    def foresee_reference(self, wanted: Properties) -> Value:
        return str(Link.wanted(wanted)) if wanted and is_known(dict(wanted)) else None

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        yield "interface of", wanted.get("router")
        yield from routes_given(Link.wanted(wanted).target, peers)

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

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """Other interfaces of its router in the same range, and whatever keeps its subnet's gateway address."""
        link, cloud, found = Link.wanted(wanted), context.cloud, list[Obstacle]()
        subnet = await _wanted_subnet(cloud, link, peers)
        span = obstacles.range_of(subnet.get("cidr"))
        for port in await interfaces_of(cloud, link.router) if isinstance(link.router, str) else ():
            other, ranges = obstacles.of_interface(port), await _ranges(cloud, port)
            overlaps = any(map(span.overlaps, ranges)) if span else any(map(context.is_doomed, other.known_as))
            is_taken_over = str(link) in other.known_as and context.peer(str(link))
            found += obstacles.of_ports([port]) if overlaps and not is_taken_over else []
        if link.field == "subnet_id" and isinstance(link.target, str):
            gateway = subnet.get("gateway_ip") or (span and str(span[1]))
            found += [it for it in await obstacles.holders_of(cloud, subnet.get("network"), gateway) if it.claims]
            # It takes the subnet over from another router. It parks a stranger's floating IP for that.
            for router in set(await link.routers(cloud)) - {link.router}:
                if span and context.is_doomed(str(replace(link, router=router))):
                    leading = await obstacles.leading_through(cloud, router, [span])
                    found += [replace(it, refuses=not it.claims) for it in leading]
                    found += await _routes_into(cloud, router, [span])
        return found

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        link, cloud = Link.parse(context.id), context.cloud
        own = [
            it for it in await interfaces_of(cloud, link.router) if context.id in obstacles.of_interface(it).known_as
        ]
        if not (ranges := await _ranges(cloud, own[0]) if own else []):
            return ()
        leading = await obstacles.leading_through(cloud, link.router, ranges)
        return [*leading, *await _routes_into(cloud, link.router, ranges)]

    async def hand_over(self, context: Context, claim: str) -> None:
        if routes := await _routes_through(context.cloud, Link.parse(context.id)):
            await context.remember(routes=as_entries(routes))

    async def hand_back(self, context: Context, claim: str) -> None:
        link = Link.parse(context.id)
        await self._take(context, await link.routers(context.cloud))
        if routes := context.copy.data.get("routes"):
            await reroute(context.cloud, link.router, add=set(map(Route.of, routes)))
            await context.remember(routes=[])
        await bindings.unpark(context)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"routers": await Link.wanted(context.copy.properties).routers(context.cloud)}

    async def create(self, context: Context) -> str:
        link = Link.wanted(context.copy.properties)
        await self._take(context, await link.routers(context.cloud) if context.copy.data["routers"] else [])
        return str(link)

    async def find(self, context: Context) -> Sequence[str]:
        link = Link.wanted(context.copy.properties)
        made = link.router not in context.copy.data["routers"] and link.router in await link.routers(context.cloud)
        return [str(link)] if made else []

    async def finish(self, context: Context) -> Attributes:
        await bindings.unpark(context)
        return await super().finish(context)

    async def observe(self, context: Context) -> Observation:
        link = Link.parse(context.id)
        if link.router in await link.routers(context.cloud):
            return Observation(attributes=self.foresee({}))
        return Observation(Health.MISSING, "the router no longer has this interface")

    async def delete(self, context: Context) -> None:
        if context.copy.id and not has_successor(context):
            await Link.parse(context.id).remove(context.cloud)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        found, own = [], {it["id"] for it in await project.own(SUBNETS)}
        for port in await project.own(PORTS):
            others = tuple(it["subnet_id"] for it in port["fixed_ips"] if it["subnet_id"] not in own)
            for physical_id, properties in (await existing.interfaces_at(project, port)).items():
                found.append(Existing(physical_id, properties, part_of=port["device_id"], users=others))
        return found

    async def displaces(self, context: Context, other: Link) -> bool:
        """Whether it may take the place of this interface on its target. It leaves those that are not the tree's."""
        return context.peer(str(other)) is not None

    async def _take(self, context: Context, routers: Sequence[str]) -> None:
        """Creates the copy's interface, given the routers now on its target."""
        link = Link.wanted(context.copy.properties)
        own = [it for it in (replace(link, router=router) for router in routers) if await self.displaces(context, it)]
        if link in own:
            return
        if link.field == "subnet_id":
            for other in own:
                await park_floating_ips(context, other)
                if routes := await _routes_through(context.cloud, other):
                    await reroute(context.cloud, other.router, drop=routes)
                await other.remove(context.cloud)
        await link.add(context.cloud)


async def _span(cloud: Cloud, link: Link) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    subnet = await cloud.read(SUBNETS, link.target) if link.field == "subnet_id" else None
    return ipaddress.ip_network(subnet["cidr"]) if subnet else None


async def _routes_through(cloud: Cloud, link: Link) -> set[Route]:
    """Neutron will not remove an interface that a route needs."""
    routes = await routes_of(cloud, link.router)
    span = await _span(cloud, link) if routes else None
    return {route for route in routes if span and ipaddress.ip_address(route.nexthop) in span}


async def _routes_into(cloud: Cloud, router: str, ranges: list[obstacles.Range]) -> list[Obstacle]:
    routes = (it for it in sorted(await routes_of(cloud, router)) if obstacles.is_in(it.nexthop, ranges))
    return [Obstacle("route", f"to {it}", f"of router {router}", (it.claim_on(router),)) for it in routes]


async def _ranges(cloud: Cloud, port: Document) -> list[obstacles.Range]:
    subnets = [await cloud.look(SUBNETS, held["subnet_id"]) for held in port["fixed_ips"]]
    return [ipaddress.ip_network(subnet["cidr"]) for subnet in subnets if subnet]


async def _wanted_subnet(cloud: Cloud, link: Link, peers: Peers) -> Properties:
    """The subnet's network, range and gateway, as far as a plan can tell them. Empty for an interface on a port."""
    if link.field != "subnet_id":
        return {}
    kind, wanted = peers(link.target) or ("", {})
    given = {name: it for name, it in wanted.items() if it != "auto"} if kind == "OS::Neutron::Subnet" else {}
    if "cidr" in given or not isinstance(link.target, str) or not (live := await cloud.look(SUBNETS, link.target)):
        return given
    return {"network": live["network_id"], "cidr": live["cidr"], "gateway_ip": live["gateway_ip"], **given}


async def park_floating_ips(context: Context, link: Link) -> None:
    bound = await bindings.bound_through(context.cloud, "router_id", link.router)
    if bound and (span := await _span(context.cloud, link)):
        await bindings.park(context, [each for each in bound if ipaddress.ip_address(each["fixed_ip_address"]) in span])
