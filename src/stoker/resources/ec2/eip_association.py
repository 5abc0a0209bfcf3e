"""AWS::EC2::EIPAssociation."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from stoker.cloud import FLOATING_IPS, PORTS, Cloud, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.declaring import claim, exactly_one
from stoker.resources.ec2.pointing import leads, point, release, target
from stoker.resources.ec2.vpc_routers import default_router, gateway_of, set_gateway
from stoker.resources.neutron import base
from stoker.resources.neutron.obstacles import interfaces_of
from stoker.resources.neutron.routing import routes_needed
from stoker.resources.schema import Attribute, Flaw, Property, Shape

_ID = "(floating_ip)"
"""Beside an association's properties: what it claims, whichever way that is named."""


class EIPAssociation(ResourceType):
    """Points an EIP at an instance, or at a network interface."""

    name = "AWS::EC2::EIPAssociation"
    service = FLOATING_IPS.service
    loss = Disruption.RESTART
    attachment = True
    # Heat changes some of these in place, and its id with them.
    properties = {
        "EIP": Property(Shape.STRING, "The EIP, by its address.", constraints=base.IP_ADDRESS),
        "AllocationId": Property(Shape.STRING, "The EIP, by its id."),
        "InstanceId": Property(Shape.STRING, "The instance.", refers="nova.server"),
        "NetworkInterfaceId": Property(Shape.STRING, "The port. It overrides InstanceId.", refers="neutron.port"),
    }
    attributes = {"show": Attribute("Always null: it has no object of its own.")}

    def validate(self, properties: Properties) -> Iterator[Flaw]:
        yield from exactly_one(properties, "EIP", "AllocationId")
        if not target(properties):
            yield Flaw((), "either 'InstanceId' or 'NetworkInterfaceId' is required")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        found = wanted.get("AllocationId")
        if copy and _address(copy.properties) == _address(wanted):
            found = copy.properties.get(_ID)
        elif is_known(wanted.get("EIP")) and wanted.get("EIP"):
            found = (await _floating_ip(cloud, wanted) or {}).get("id")
        return {**wanted, _ID: found}

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return name == _ID or super().same(name, wanted, copy)

    def reference(self, copy: Copy) -> Value:
        return copy.physical_name

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return routes_needed(target(wanted), peers)

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*claim("floating", properties.get(_ID)), *claim("floated", target(properties), "")]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def hand_over(self, context: Context, claim: str) -> None:
        cloud, properties = context.cloud, context.copy.properties
        await release(cloud, await _floating_ip(cloud, properties), properties)

    async def hand_back(self, context: Context, claim: str) -> None:
        await self.create(context)

    async def create(self, context: Context) -> str:
        cloud, properties = context.cloud, context.copy.properties
        if not (live := await _floating_ip(cloud, properties)):
            raise StepFailed(f"there is no EIP '{_address(properties)}'")
        await _open_default_router(context, live["floating_network_id"])
        await point(cloud, live["id"], properties)
        return str(_address(properties))

    async def find(self, context: Context) -> Sequence[str]:
        cloud, properties = context.cloud, context.copy.properties
        return [_address(properties)] if await leads(cloud, await _floating_ip(cloud, properties), properties) else []

    async def observe(self, context: Context) -> Observation:
        copy = context.copy
        # One that has let go for another step is not missing: its own update takes the EIP back.
        if (
            copy.external
            or await self.find(context)
            or (copy.lent and await _floating_ip(context.cloud, copy.properties))
        ):
            return Observation(attributes=self.foresee({}))
        return Observation(Health.MISSING, "the EIP no longer leads there")

    async def delete(self, context: Context) -> None:
        # After a hand-over the association is gone already, and the replacement may have joined the same two ends.
        if context.copy.id and not context.copy.lent:
            await self.hand_over(context, "")


async def _open_default_router(context: Context, external_network: str) -> None:
    """As in Heat, a VPC's default router gets its gateway from the first EIP that must lead through it."""
    cloud, to = context.cloud, context.copy.properties
    field = "id" if "NetworkInterfaceId" in to else "device_id"
    for port in (await cloud.having(PORTS, field, target(to)))[:1]:
        router = await default_router(context, port["network_id"])
        if router and not gateway_of(router):
            routed = {ip["subnet_id"] for it in await interfaces_of(cloud, router["id"]) for ip in it["fixed_ips"]}
            if any(ip["subnet_id"] in routed for ip in port["fixed_ips"]):
                await set_gateway(cloud, router["id"], external_network)


def _address(properties: Properties) -> Value:
    return properties.get("EIP") or properties.get("AllocationId")


async def _floating_ip(cloud: Cloud, properties: Properties) -> Document | None:
    if not properties.get("EIP"):
        return await cloud.read(FLOATING_IPS, properties["AllocationId"])
    return next(iter(await cloud.having(FLOATING_IPS, "floating_ip_address", properties["EIP"])), None)
