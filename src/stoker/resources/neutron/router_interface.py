"""OS::Neutron::RouterInterface.

An interface has no id but what it joins, so a copy and its successor may be the very same interface. A hand-over
therefore writes nothing: whoever takes the claim keeps the interface, or moves it to its own router.
"""

import ipaddress
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from stoker.cloud import PORTS, ROUTERS, SUBNETS, Cloud, NotFound, Params
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.declaring import claim, exactly_one
from stoker.resources.neutron import bindings
from stoker.resources.neutron.routing import routes_given
from stoker.resources.schema import Attribute, Flaw, Property, Shape

_OWNERS = ("network:router_interface", "network:router_interface_distributed", "network:ha_router_replicated_interface")


@dataclass(frozen=True, slots=True)
class _Link:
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


class RouterInterface(ResourceType):
    """Joins a subnet to a router."""

    name = "OS::Neutron::RouterInterface"
    service = "network"
    loss = Disruption.RESTART
    attachment = True
    properties = {
        "router": Property(
            Shape.STRING, "The router.", required=True, refers="neutron.router", formerly=("router_id",)
        ),
        "subnet": Property(
            Shape.STRING, "The subnet whose gateway it becomes.", refers="neutron.subnet", formerly=("subnet_id",)
        ),
        "port": Property(Shape.STRING, "A port to use instead.", refers="neutron.port", formerly=("port_id",)),
    }
    attributes = {"show": Attribute("Always null: it has no object of its own.")}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return exactly_one(properties, "subnet", "port")

    def foresee_reference(self, wanted: Properties) -> Value:
        return str(_Link.wanted(wanted)) if wanted and is_known(dict(wanted)) else None

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return routes_given(_Link.wanted(wanted).target, peers)

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*claim("gateway", properties.get("subnet")), *claim("interface", properties.get("port"))]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def vet_delete(self, context: Context) -> None:
        port = context.copy.properties.get("port")
        if port and context.copy.id and context.is_kept(port) and not context.is_kept(context.id):
            raise StepFailed(
                "Neutron deletes a port along with its router interface, and the stack still wants this one. "
                "Remove the port too, or mark it to be replaced"
            )

    async def hand_over(self, context: Context, claim: str) -> None:
        pass

    async def hand_back(self, context: Context, claim: str) -> None:
        await _take(context, await _Link.parse(context.id).routers(context.cloud))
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
        if context.copy.id and not _has_successor(context):
            await _Link.parse(context.id).remove(context.cloud)


def _has_successor(context: Context) -> bool:
    """Whether another copy, which stays, is this very interface."""
    newest = context.peer(context.id) or context.copy
    return context.is_kept(context.id) and (bool(context.copy.lent) or newest.key != context.copy.key)


async def _take(context: Context, routers: Sequence[str]) -> None:
    """Makes the copy's interface, given the routers that are on its target now. Only the tree's own give way."""
    link = _Link.wanted(context.copy.properties)
    own = [each for router in routers if context.peer(str(each := replace(link, router=router)))]
    if link in own:
        return
    if link.field == "subnet_id":
        for other in own:
            await _park_floating_ips(context, other)
            await other.remove(context.cloud)
    await link.add(context.cloud)


async def _park_floating_ips(context: Context, link: _Link) -> None:
    bound = await bindings.bound_through(context.cloud, "router_id", link.router)
    if bound and (subnet := await context.cloud.read(SUBNETS, link.target)):
        span = ipaddress.ip_network(subnet["cidr"])
        await bindings.park(context, [each for each in bound if ipaddress.ip_address(each["fixed_ip_address"]) in span])
