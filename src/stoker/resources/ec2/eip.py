"""AWS::EC2::EIP."""

from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

from stoker.cloud import FLOATING_IPS, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Peers, Properties
from stoker.resources.declaring import SHOW, changeable, claim, one_of
from stoker.resources.ec2.pointing import instance_behind, point, release
from stoker.resources.ec2.vpc_routers import only_external_network
from stoker.resources.neutron import base
from stoker.resources.neutron.routing import routes_needed
from stoker.resources.schema import Attribute, Property, Shape, Update

_INSTANCE = "(instance)"
"""Beside a floating IP's own fields: the instance that it leads to."""


class EIP(base.NeutronType):
    """An address on the cloud's one external network. Its reference is the address."""

    name = "AWS::EC2::EIP"
    collection = FLOATING_IPS
    loss = Disruption.RESTART
    has_address = True
    parts = {"port_forwardings": "port forward"}
    properties = {
        "InstanceId": changeable(
            Shape.STRING, "The instance that it leads to.", refers="nova.server", disruption=Disruption.RESTART
        ),
        "Domain": Property(Shape.STRING, "Taken, as in Heat, and without effect.", constraints=one_of("vpc")),
    }
    attributes = {"AllocationId": Attribute("Its id.", fresh=True), "show": SHOW}
    unsent = {"InstanceId", "Domain"}
    read_from = {"AllocationId": "id"}

    def reference(self, copy: Copy) -> Value:
        return copy.attributes.get("show", {}).get("floating_ip_address", copy.id)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "InstanceId" and name not in copy.properties:
            return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return routes_needed(wanted["InstanceId"], peers) if "InstanceId" in wanted else ()

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim("floated", properties.get("InstanceId"), "")

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def hand_over(self, context: Context, claim: str) -> None:
        await release(context.cloud, await context.cloud.read(FLOATING_IPS, context.id), context.copy.properties)

    async def hand_back(self, context: Context, claim: str) -> None:
        await point(context.cloud, context.id, context.copy.properties)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"network": await only_external_network(context.cloud, instead="OS::Neutron::FloatingIP")}

    def creation(self, copy: Copy) -> Document:
        return {"floating_network_id": copy.data.get("network")}

    async def complete(self, context: Context, live: Document) -> Document:
        return {**live, _INSTANCE: await instance_behind(context.cloud, live)}

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        return super().read_attributes(copy, {field: value for field, value in live.items() if field != _INSTANCE})

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        holds = context.copy.properties.get("InstanceId") in (None, live[_INSTANCE])
        return {} if holds else {"InstanceId": live[_INSTANCE]}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "InstanceId" not in changed or wanted.get("InstanceId") == live[_INSTANCE]:
            return live
        await point(context.cloud, context.id, wanted)
        return await self.read(context)
