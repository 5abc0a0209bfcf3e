"""AWS::EC2::InternetGateway and AWS::EC2::VPCGatewayAttachment."""

from collections.abc import Hashable, Iterable, Sequence, Set

from stoker.cloud import ROUTERS, Cloud, Document
from stoker.model.records import Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType
from stoker.resources.ec2.lists import IGNORED_TAGS
from stoker.resources.ec2.vpc_routers import (
    ATTACHMENT,
    ROUTE_TABLE,
    gateway_of,
    in_same_vpc,
    only_external_network,
    set_gateway,
)
from stoker.resources.neutron import obstacles
from stoker.resources.neutron.base import NO_SHOW, NeutronLink
from stoker.resources.neutron.routing import GATEWAYS
from stoker.resources.parts import is_going
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Property, Shape

ATTACHED = "gateways of VPCs"
"""The fact that every attachment provides."""


def tables_of(vpc: Value) -> Hashable:
    """The fact that every route table of this VPC provides."""
    return "route table of", vpc


async def outside(cloud: Cloud) -> str:
    return await only_external_network(cloud, instead="OS::Neutron::Router")


class InternetGateway(ResourceType):
    """Stands for the cloud's external network, and makes nothing."""

    name = "AWS::EC2::InternetGateway"
    properties = {"Tags": IGNORED_TAGS}
    attributes = {"show": NO_SHOW}

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}


class VPCGatewayAttachment(NeutronLink):
    """Gives each route table that its stack has in the VPC a gateway on the cloud's one external network."""

    name = ATTACHMENT
    extension = "router"
    properties = {
        "VpcId": Property(Shape.STRING, "The VPC.", required=True, refers="neutron.network"),
        "InternetGatewayId": Property(Shape.STRING, "Taken, as in Heat, and without effect."),
    }

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [GATEWAYS, ATTACHED]

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [tables_of(wanted.get("VpcId"))]

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return [
            it for table in await _to_detach(context) for it in await obstacles.leading_through(context.cloud, table)
        ]

    async def finish(self, context: Context) -> Attributes:
        network = await outside(context.cloud)
        for table in await _tables(context):
            if not gateway_of(table):
                await set_gateway(context.cloud, table["id"], network)
        return self.foresee({})

    async def observe(self, context: Context) -> Observation:
        seen, tables = Observation(attributes=self.foresee({})), [] if context.copy.external else await _tables(context)
        without = [it["id"] for it in tables if not gateway_of(it)]
        if without and len(without) == len(tables):
            return Observation(Health.MISSING, "the VPC's route tables no longer have a gateway")
        return seen.with_drift({"gateway": None} if without else {}, f"router {', '.join(without)} has no gateway")

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        return await self.finish(context)

    async def delete(self, context: Context) -> None:
        for table in await _to_detach(context):
            await set_gateway(context.cloud, table, None)


async def _tables(context: Context) -> list[Document]:
    """Those that exist."""
    found = [await context.cloud.read(ROUTERS, str(it.id)) for it in in_same_vpc(context, ROUTE_TABLE)]
    return [it for it in found if it]


async def _to_detach(context: Context) -> list[str]:
    """None if another attachment stays. A table that is deleted too takes its gateway along."""
    others = (it for it in in_same_vpc(context, ATTACHMENT) if it.key != context.copy.key)
    if any(context.is_kept(str(it.id)) for it in others):
        return []
    return [it["id"] for it in await _tables(context) if gateway_of(it) and not is_going(context, it["id"])]
