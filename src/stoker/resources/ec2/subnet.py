"""AWS::EC2::Subnet."""

from collections.abc import Hashable, Iterable, Sequence, Set

from stoker.model.records import Health
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties
from stoker.resources.declaring import SHOW, echoes
from stoker.resources.ec2.lists import IGNORED_TAGS
from stoker.resources.ec2.translated import Translated
from stoker.resources.ec2.vpc_routers import ROUTER, default_router, own_vpc
from stoker.resources.neutron import obstacles, subnet
from stoker.resources.neutron.base import CIDR
from stoker.resources.neutron.router_interface import Link
from stoker.resources.neutron.routing import routes_on
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Property, Shape


class Subnet(Translated):
    """An IPv4 subnet. It is on its VPC's default router, unless another router has it."""

    name = "AWS::EC2::Subnet"
    extension = "router"
    native = subnet.Subnet()
    properties = {
        "VpcId": Property(Shape.STRING, "Its VPC.", required=True, refers="neutron.network"),
        "CidrBlock": Property(Shape.STRING, "Its range of addresses.", required=True, constraints=CIDR),
        "AvailabilityZone": Property(Shape.STRING, "Only given back, as the attribute."),
        "Tags": IGNORED_TAGS,
    }
    attributes = {**echoes(AvailabilityZone="The property of that name."), "show": SHOW}
    becomes = {"VpcId": "network", "CidrBlock": "cidr"}

    def foresee(self, wanted: Properties) -> Attributes:
        return {"AvailabilityZone": wanted.get("AvailabilityZone")}

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [*super().provides(wanted, peers), *routes_on(wanted.get("VpcId"), peers)]

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        router = await default_router(context, context.copy.properties["VpcId"])
        own = {it["id"] for it in await obstacles.interfaces_of(context.cloud, router["id"])} if router else ()
        return [it for it in await super().blocks_delete(context) if it.id not in own]

    async def finish(self, context: Context) -> Attributes:
        await join_default_router(context, context.id, context.copy.properties["VpcId"])
        return await super().finish(context)

    async def observe(self, context: Context) -> Observation:
        seen = await super().observe(context)
        # If an association of the tree has lost its interface, healing that is enough.
        if context.copy.external or seen.health is Health.MISSING or context.claimants(f"gateway:{context.id}"):
            return seen
        if await _link("", context.id).routers(context.cloud):
            return seen
        vpc = context.copy.properties["VpcId"]
        has_router = own_vpc(context, vpc) or await default_router(context, vpc)
        return seen.with_drift({ROUTER: None}, "it is on no router") if has_router else seen

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if ROUTER in changed:
            await join_default_router(context, context.id, wanted["VpcId"])
        return await super().update(context, wanted, changed - {ROUTER})

    async def delete(self, context: Context) -> None:
        if context.copy.id and (router := await default_router(context, context.copy.properties["VpcId"])):
            link = _link(router["id"], context.id)
            if link.router in await link.routers(context.cloud):
                await link.remove(context.cloud)
        await super().delete(context)


async def join_default_router(context: Context, subnet_id: str, network: str) -> None:
    """Does nothing if a router has the subnet already."""
    if router := await default_router(context, network):
        link = _link(router["id"], subnet_id)
        if not await link.routers(context.cloud):
            await link.add(context.cloud)


def _link(router: str, subnet_id: str) -> Link:
    return Link(router, "subnet_id", subnet_id)
