"""AWS::EC2::VPC."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from stoker.cloud import ROUTERS, Cloud, NotFound
from stoker.model.records import Health
from stoker.resources.adoption import kept_name
from stoker.resources.base import Attributes, Context, Observation, Properties
from stoker.resources.declaring import SHOW
from stoker.resources.ec2 import vpc_routers
from stoker.resources.ec2.lists import IGNORED_TAGS
from stoker.resources.ec2.translated import Translated
from stoker.resources.ec2.vpc_routers import ROUTER
from stoker.resources.neutron import obstacles
from stoker.resources.neutron.net import Net
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Property, Shape
from stoker.resources.tokens import token_of


class VPC(Translated):
    """A network, and a default router of the same name. Its reference is the network's id."""

    name = vpc_routers.VPC
    extension = "router"
    native = Net()
    properties = {"CidrBlock": Property(Shape.STRING, "Taken, as in Heat, and without effect."), "Tags": IGNORED_TAGS}
    attributes = {"show": SHOW}
    becomes = {}

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        return {"network": 1, "router": 1}

    frees = usage

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        """A subnet of the tree takes itself off the default router."""
        router = context.copy.data.get(ROUTER)
        ports = await obstacles.interfaces_of(context.cloud, router) if router else []
        own = {it["id"] for it in ports if any(context.peer(held["subnet_id"]) for held in it["fixed_ips"])}
        found = [*await super().blocks_delete(context), *map(obstacles.of_interface, ports)]
        return [it for it in dict.fromkeys(found) if it.id not in own]

    async def finish(self, context: Context) -> Attributes:
        await _make_router(context)
        return await super().finish(context)

    async def observe(self, context: Context) -> Observation:
        seen = await super().observe(context)
        if context.copy.external or seen.health not in (Health.HEALTHY, Health.DRIFTED):
            return seen
        router = context.copy.data.get(ROUTER)
        if router and await context.cloud.look(ROUTERS, router):
            return seen
        return seen.with_drift({ROUTER: None}, "its default router no longer exists")

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if ROUTER in changed:
            await _make_router(context)
        return await super().update(context, wanted, changed - {ROUTER})

    async def delete(self, context: Context) -> None:
        for router in await _routers(context):
            await _delete_router(context.cloud, router)
        await super().delete(context)

    async def delete_remains(self, context: Context) -> None:
        await self.delete(context)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        attributes = await super().adopt(context, notes)
        if router := await vpc_routers.namesake(context.cloud, context.id):
            await context.remember(**{ROUTER: router["id"]})
        return attributes


async def _routers(context: Context) -> list[str]:
    """The recorded router if it exists, then any that unanswered creates have made."""
    cloud, recorded = context.cloud, context.copy.data.get(ROUTER)
    found = [recorded] if recorded and await cloud.read(ROUTERS, recorded) else []
    with_token = await cloud.having(ROUTERS, "description", token_of(context.copy.key))
    return found + [it["id"] for it in with_token if it["id"] != recorded]


async def _make_router(context: Context) -> None:
    copy = context.copy
    fields = {"name": kept_name(copy, copy.physical_name), "description": token_of(copy.key)}
    router, *twins = await _routers(context) or [await context.cloud.create(ROUTERS, fields)]
    await context.remember(**{ROUTER: router})
    for twin in twins:
        await _delete_router(context.cloud, twin)


async def _delete_router(cloud: Cloud, router: str) -> None:
    with suppress(NotFound):
        await cloud.delete(ROUTERS.service, ROUTERS.url(router))
