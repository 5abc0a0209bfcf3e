"""AWS::EC2::RouteTable and AWS::EC2::SubnetRouteTableAssociation."""

from collections.abc import Hashable, Iterable, Sequence, Set

from msgspec.structs import replace

from stoker.cloud import ROUTERS, SUBNETS, Document
from stoker.resources.base import Context, Observation, Peers, Properties
from stoker.resources.ec2 import vpc_routers
from stoker.resources.ec2.gateway import ATTACHED, outside, tables_of
from stoker.resources.ec2.lists import IGNORED_TAGS
from stoker.resources.ec2.subnet import join_default_router
from stoker.resources.ec2.translated import Translated
from stoker.resources.ec2.vpc_routers import ATTACHMENT, default_router, gateway_of, in_same_vpc, set_gateway
from stoker.resources.neutron import bindings, obstacles
from stoker.resources.neutron.base import NeutronType, has_successor
from stoker.resources.neutron.router_interface import Link, RouterInterface, park_floating_ips
from stoker.resources.parts import is_going
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Property, Shape


class RouteTable(NeutronType):
    """A router. It has a gateway if its stack attaches one to the VPC, or if the default router had one."""

    name = vpc_routers.ROUTE_TABLE
    collection = ROUTERS
    extension = "router"
    lookup = "neutron.router"
    properties = {
        "VpcId": Property(Shape.STRING, "Its VPC.", required=True, refers="neutron.network"),
        "Tags": IGNORED_TAGS,
    }

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return {"name": physical_name}

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [tables_of(wanted.get("VpcId"))]

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        interfaces = await obstacles.interfaces_of(context.cloud, context.id)
        return obstacles.of_strangers(context, map(obstacles.of_interface, interfaces))

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "VpcId" not in changed or gateway_of(live):
            return live
        if in_same_vpc(context, ATTACHMENT):
            await set_gateway(context.cloud, context.id, await outside(context.cloud))
        elif network := gateway_of(await default_router(context, wanted["VpcId"])):
            await set_gateway(context.cloud, context.id, network)
        return await self.read(context)

    async def with_other_drift(self, context: Context, seen: Observation, live: Document) -> Observation:
        if not (network := gateway_of(live)) or in_same_vpc(context, ATTACHMENT):
            return seen
        if network == gateway_of(await default_router(context, context.copy.properties["VpcId"])):
            return seen
        detail = f"it was given a gateway on network {network}, which its template does not set"
        return seen.with_stuck({"gateway": network}, detail)


class _InterfaceInVpc(RouterInterface):
    """It takes its subnet from the VPC's default router, and gives it back."""

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [ATTACHED]  # The floating IPs that move with the subnet need the new router's gateway.

    async def displaces(self, context: Context, other: Link) -> bool:
        if await super().displaces(context, other):
            return True
        router = await _default_router_of(context, other.target)
        return router is not None and router["id"] == other.router != context.copy.properties["router"]

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        """The floating IPs that stay move with the subnet, if the default router has a gateway."""
        found, target = await super().blocks_delete(context), context.copy.properties["subnet"]
        if not found or context.is_doomed(target):
            return found
        if gateway_of(await _default_router_of(context, target)):
            return [it for it in found if it.noun != "floating IP"]
        return [it if _is_undone(context, it) else replace(it, claims=()) for it in found]

    async def delete(self, context: Context) -> None:
        target, link = context.copy.properties["subnet"], Link.wanted(context.copy.properties)
        subnet = None if is_going(context, target) else await context.cloud.read(SUBNETS, target)
        is_last = subnet and context.copy.id and not has_successor(context)
        if is_last and gateway_of(await _default_router_of(context, target)):
            await park_floating_ips(context, link)
        await super().delete(context)
        if subnet:
            await join_default_router(context, target, subnet["network_id"])
            await bindings.unpark(context)


async def _default_router_of(context: Context, subnet_id: str) -> Document | None:
    subnet = await context.cloud.read(SUBNETS, subnet_id)
    return await default_router(context, subnet["network_id"]) if subnet else None


def _is_undone(context: Context, obstacle: Obstacle) -> bool:
    """Whether the operation deletes the copies that have asked for it."""
    return all(context.is_doomed(str(it.id)) for claim in obstacle.claims for it in context.claimants(claim))


class SubnetRouteTableAssociation(Translated):
    """Moves a subnet from its VPC's default router to a route table."""

    name = "AWS::EC2::SubnetRouteTableAssociation"
    extension = "router"
    native = _InterfaceInVpc()
    properties = {
        "RouteTableId": Property(Shape.STRING, "The route table.", required=True, refers="neutron.router"),
        "SubnetId": Property(Shape.STRING, "The subnet.", required=True, refers="neutron.subnet"),
    }
    attributes = RouterInterface.attributes
    becomes = {"RouteTableId": "router", "SubnetId": "subnet"}
