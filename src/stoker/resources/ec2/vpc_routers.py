"""Finds the routers of a VPC: its default router, and the route tables that the tree has in it."""

from stoker.cloud import NETWORKS, ROUTERS, Cloud, Document
from stoker.model.records import Copy
from stoker.resources.base import Context, StepFailed

VPC = "AWS::EC2::VPC"
ROUTE_TABLE = "AWS::EC2::RouteTable"
ATTACHMENT = "AWS::EC2::VPCGatewayAttachment"
ROUTER = "router"
"""The key in a VPC's `copy.data` of its default router's id."""


def own_vpc(context: Context, network: str) -> Copy | None:
    copy = context.peer(network)
    return copy if copy and copy.kind == VPC and not copy.external else None


async def default_router(context: Context, network: str) -> Document | None:
    """For a VPC outside the tree it is, as in Heat, the router that has the network's name."""
    if vpc := own_vpc(context, network):
        return await context.cloud.read(ROUTERS, vpc.data[ROUTER]) if ROUTER in vpc.data else None
    if (other := context.peer(network)) and not other.external:
        return None
    router = await namesake(context.cloud, network)
    return router if router and not ((copy := context.peer(router["id"])) and not copy.external) else None


async def namesake(cloud: Cloud, network: str) -> Document | None:
    live = await cloud.read(NETWORKS, network)
    if not (live and live["name"]):
        return None
    found = [it for it in await cloud.having(ROUTERS, "name", live["name"]) if it["project_id"] == live["project_id"]]
    if len(found) > 1:
        raise StepFailed(f"several routers have the name of network {network}. Rename all but its default router")
    return next(iter(found), None)


def in_same_vpc(context: Context, kind: str) -> list[Copy]:
    """The copies of this type that have the stack and the `VpcId` of the context's copy."""
    users = context.users(context.copy.properties["VpcId"])
    return [it for it in users if it.kind == kind and it.stack == context.copy.stack and it.id]


def gateway_of(router: Document | None) -> str | None:
    """The id of its external network."""
    return ((router or {}).get("external_gateway_info") or {}).get("network_id")


async def set_gateway(cloud: Cloud, router: str, network: str | None) -> None:
    info = {"network_id": network} if network else {}
    await cloud.put(ROUTERS.service, ROUTERS.url(router), {"router": {"external_gateway_info": info}})


async def only_external_network(cloud: Cloud, instead: str) -> str:
    """`instead` is the native type, which can name one."""
    listed = await cloud.list(NETWORKS.service, NETWORKS.path, NETWORKS.plural, params={"router:external": "true"})
    external: list[str] = [network["id"] for network in listed if network["router:external"]]
    if len(external) != 1:
        raise StepFailed(f"it needs one external network, and there are {len(external)}: use {instead}")
    return external[0]
