"""OS::Neutron::Trunk."""

from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from typing import Any

from stoker.cloud import PORTS, Collection, Document, NotFound
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, between, changeable, claim, entries, one_of
from stoker.resources.neutron import base, obstacles
from stoker.resources.neutron.addressing import is_on_a_server
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Property, Shape, Update

TRUNKS = Collection("network", "/trunks", "trunk", "trunks")
_SUB_PORT = {
    "port": Property(Shape.STRING, "The port.", required=True, refers="neutron.port"),
    "segmentation_type": Property(Shape.STRING, "How it is told apart.", required=True, constraints=one_of("vlan")),
    "segmentation_id": Property(Shape.INTEGER, "Its VLAN id.", required=True, constraints=between(1, 4094)),
}


class Trunk(base.NeutronType):
    """Carries several ports over one interface of a server."""

    name = "OS::Neutron::Trunk"
    collection = TRUNKS
    extension = "trunk"
    loss = Disruption.RESTART
    properties = {
        "port": Property(Shape.STRING, "The parent port.", required=True, refers="neutron.port"),
        "sub_ports": changeable(
            Shape.LIST,
            "The ports that it carries.",
            item=Property(Shape.MAP, fields=_SUB_PORT),
            disruption=Disruption.RESTART,
        ),
        "name": NAME,
        "description": base.DESCRIPTION,
        "admin_state_up": changeable(Shape.BOOLEAN, "Whether others may change its sub-ports."),
    }
    attributes = {"port_id": Attribute("The parent port."), "show": SHOW}
    renamed = {"port": "port_id"}
    cleared = {"description": "", "admin_state_up": True}
    foreseen = ("port",)
    generated = True
    part_of = "port"

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name == "sub_ports":
            return bool(_carried(wanted.get(name, [])) == _carried(copy.properties.get(name, [])))
        return super().same(name, wanted, copy)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        loses_none = all(each in entries(wanted.get("sub_ports")) for each in copy.properties.get("sub_ports", ()))
        if name == "admin_state_up" or (name == "sub_ports" and loses_none):
            return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return [physical_id] if physical_id else ()

    def claims(self, properties: Properties) -> Iterable[str]:
        ports = [properties.get("port"), *(each["port_id"] for each in _sub_ports(properties))]
        return [held for port in ports for held in claim("trunked port", port)]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return health is not Health.BROKEN and _claimed(claim) != copy.properties["port"]

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """A port that is plugged into a server cannot become a sub-port."""
        ids = [it["port_id"] for it in _sub_ports(wanted) if "sub_ports" in changed and isinstance(it["port_id"], str)]
        return [obstacles.of_plugged(it) for it in await context.cloud.having(PORTS, "id", *ids) if is_on_a_server(it)]

    async def hand_over(self, context: Context, claim: str) -> None:
        await self._carry(context, await self.read(context), context.copy.properties, [], {_claimed(claim)})

    async def hand_back(self, context: Context, claim: str) -> None:
        lent = [each for each in _sub_ports(context.copy.properties) if each["port_id"] == _claimed(claim)]
        await self._carry(context, await self.read(context), context.copy.properties, lent, set())

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return {**super().fields(properties, physical_name), "sub_ports": _sub_ports(properties)}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        """Others may add sub-ports of their own, as a container platform does."""
        return all(each in live for each in asked) if field == "sub_ports" else super().holds(field, asked, live)

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        return await super().changes(context, wanted, changed - {"sub_ports"})

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "sub_ports" not in changed:
            return live
        own = set(map(_claimed, (*self.holdings(context.copy), *context.copy.seeking)))
        return await self._carry(context, live, wanted, _sub_ports(wanted), own)

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            with suppress(NotFound):
                await self._switch(context, await self.read(context), up=True)
        await super().delete(context)

    async def _carry(
        self, context: Context, live: Document, properties: Properties, wanted: Sequence[Document], own: Set[str]
    ) -> Document:
        """Adds the wanted sub-ports, once those in their way are off, and the others on its `own` ports."""
        ports, numbers = own | {each["port_id"] for each in wanted}, {each["segmentation_id"] for each in wanted}
        others = [each for each in live["sub_ports"] if each not in wanted]
        going = [each["port_id"] for each in others if each["port_id"] in ports or each["segmentation_id"] in numbers]
        steps = {
            "remove_subports": [{"port_id": port} for port in going],
            "add_subports": [each for each in wanted if each not in live["sub_ports"]],
        }
        for action, sub_ports in steps.items():
            if sub_ports:
                await self._switch(context, live, up=True)
                live = await context.cloud.put("network", TRUNKS.url(context.id, action), {"sub_ports": sub_ports})
        live = await self._switch(context, live, up=properties.get("admin_state_up", live["admin_state_up"]))
        return await self.until_ready(context, live)

    async def _switch(self, context: Context, live: Document, *, up: bool) -> Document:
        """A trunk that is down cannot be deleted, nor can its sub-ports change."""
        return live if live["admin_state_up"] == up else await self.write(context, {"admin_state_up": up})


def _sub_ports(properties: Properties) -> list[Document]:
    """In Neutron's words."""
    listed = entries(properties.get("sub_ports"))
    return [{"port_id" if key == "port" else key: each.get(key) for key in _SUB_PORT} for each in listed]


def _carried(sub_ports: Value) -> Value:
    """Equal for lists that differ only in order."""
    return sorted(map(str, _sub_ports({"sub_ports": sub_ports}))) if entries(sub_ports) == sub_ports else sub_ports


def _claimed(claim: str) -> str:
    return claim.partition(":")[2]
