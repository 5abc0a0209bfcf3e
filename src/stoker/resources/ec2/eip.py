"""AWS::EC2::EIP and AWS::EC2::EIPAssociation. They name an instance, whose port is looked up at each step."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import FLOATING_IPS, NETWORKS, PORTS, SERVERS, Cloud, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.declaring import SHOW, changeable, claim, exactly_one, one_of
from stoker.resources.documents import having
from stoker.resources.neutron import base, bindings
from stoker.resources.neutron.routing import routes_needed
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update

_INSTANCE = "(instance)"
"""Beside a floating IP's own fields: the instance that it leads to."""


class EIP(base.NeutronType):
    """An address on the cloud's one external network. Its reference is the address."""

    name = "AWS::EC2::EIP"
    collection = FLOATING_IPS
    loss = Disruption.RESTART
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
        await _release(context.cloud, await context.cloud.read(FLOATING_IPS, context.id), context.copy.properties)

    async def hand_back(self, context: Context, claim: str) -> None:
        await _point(context.cloud, context.id, context.copy.properties)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        listed = await context.cloud.list(
            NETWORKS.service, NETWORKS.path, "networks", params={"router:external": "true"}
        )
        external = [network["id"] for network in listed if network["router:external"]]
        if len(external) != 1:
            raise StepFailed(
                f"it needs one external network, and there are {len(external)}: use OS::Neutron::FloatingIP"
            )
        return {"network": external[0]}

    def creation(self, copy: Copy) -> Document:
        return {"floating_network_id": copy.data.get("network")}

    async def complete(self, context: Context, live: Document) -> Document:
        return {**live, _INSTANCE: await _instance_behind(context.cloud, live)}

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        return super().read_attributes(copy, {field: value for field, value in live.items() if field != _INSTANCE})

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        holds = context.copy.properties.get("InstanceId") in (None, live[_INSTANCE])
        return {} if holds else {"InstanceId": live[_INSTANCE]}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "InstanceId" not in changed or wanted.get("InstanceId") == live[_INSTANCE]:
            return live
        await _point(context.cloud, context.id, wanted)
        return await self.read(context)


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
        if not _target(properties):
            yield Flaw((), "either 'InstanceId' or 'NetworkInterfaceId' is required")

    def reference(self, copy: Copy) -> Value:
        return copy.physical_name

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return routes_needed(_target(wanted), peers)

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*claim("pointed", _address(properties)), *claim("floated", _target(properties), "")]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def hand_over(self, context: Context, claim: str) -> None:
        await _release(context.cloud, await _floating_ip(context), context.copy.properties)

    async def hand_back(self, context: Context, claim: str) -> None:
        await self.create(context)

    async def create(self, context: Context) -> str:
        if not (live := await _floating_ip(context)):
            raise StepFailed(f"there is no EIP '{_address(context.copy.properties)}'")
        await _point(context.cloud, live["id"], context.copy.properties)
        return str(_address(context.copy.properties))

    async def find(self, context: Context) -> Sequence[str]:
        made = await _leads(context.cloud, await _floating_ip(context), context.copy.properties)
        return [_address(context.copy.properties)] if made else []

    async def observe(self, context: Context) -> Observation:
        if context.copy.external or await self.find(context):
            return Observation(attributes=self.foresee({}))
        return Observation(Health.MISSING, "the EIP no longer leads there")

    async def delete(self, context: Context) -> None:
        # A hand-over has undone it already, and the same two may since have been joined by the successor.
        if context.copy.id and not context.copy.lent:
            await self.hand_over(context, "")


def _address(properties: Properties) -> Value:
    return properties.get("EIP") or properties.get("AllocationId")


def _target(properties: Properties) -> Value:
    return properties.get("NetworkInterfaceId") or properties.get("InstanceId")


async def _floating_ip(context: Context) -> Document | None:
    properties = context.copy.properties
    if not properties.get("EIP"):
        return await context.cloud.read(FLOATING_IPS, properties["AllocationId"])
    return next(iter(await having(context.cloud, FLOATING_IPS, "floating_ip_address", properties["EIP"])), None)


async def _instance_behind(cloud: Cloud, floating_ip: Document) -> str | None:
    port = await cloud.read(PORTS, floating_ip["port_id"]) if floating_ip["port_id"] else None
    return (port or {}).get("device_id") or None


async def _leads(cloud: Cloud, floating_ip: Document | None, to: Properties) -> bool:
    if not floating_ip or not floating_ip["port_id"]:
        return False
    return _target(to) == floating_ip["port_id"] or _target(to) == await _instance_behind(cloud, floating_ip)


async def _release(cloud: Cloud, floating_ip: Document | None, of: Properties) -> None:
    if floating_ip and await _leads(cloud, floating_ip, of):
        await bindings.unbind(cloud, floating_ip["id"], floating_ip["port_id"])


async def _point(cloud: Cloud, floating_ip: str, to: Properties) -> None:
    """At the port, or at the instance's first IPv4 address, or at nothing."""
    if "NetworkInterfaceId" in to or "InstanceId" not in to:
        await bindings.bind(cloud, floating_ip, to.get("NetworkInterfaceId"))
        return
    reply = await cloud.get(SERVERS.service, SERVERS.url(to["InstanceId"], "os-interface"))
    held = ((it["port_id"], ip["ip_address"]) for it in reply["interfaceAttachments"] for ip in it["fixed_ips"])
    if not (first := next((place for place in held if ":" not in place[1]), None)):
        raise StepFailed(f"instance {to['InstanceId']} has no IPv4 address to lead to")
    await bindings.bind(cloud, floating_ip, *first)
