"""OS::Designate::Zone."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from stoker.cloud import Document
from stoker.model.changes import Disruption
from stoker.model.values import Value
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.declaring import SHOW, changeable, one_of
from stoker.resources.designate import base
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.parts import list_parts, part_of
from stoker.resources.roles import Part
from stoker.resources.schema import Attribute, Flaw, Property, Shape


class Zone(base.DesignateType):
    """A DNS zone."""

    name = "OS::Designate::Zone"
    collection = base.ZONES
    lookup = "designate.zone"
    loss = Disruption.DATA_LOSS
    pinned = True  # Designate will not delete a zone before its subzones.
    properties = {
        "name": Property(Shape.STRING, "Its name, which ends in a dot.", required=True, constraints=base.NAME_LENGTH),
        "type": Property(
            Shape.STRING,
            "Whether it has its own records, or copies them.",
            default="PRIMARY",
            constraints=one_of("PRIMARY", "SECONDARY"),
        ),
        "email": changeable(Shape.STRING, "Who answers for a primary zone."),
        "primaries": changeable(Shape.LIST, "The servers that a secondary zone copies.", formerly=("masters",)),
        "ttl": base.TTL,
        "description": base.DESCRIPTION,
        "attributes": Property(Shape.MAP, "Hints for the choice of its pool."),
    }
    attributes = {
        "serial": Attribute("Its serial number, which rises with each change.", depends=None, live=True),
        "show": SHOW,
    }
    renamed = {"primaries": "masters"}
    cleared = {"description": None, "ttl": 3600}  # Designate's default. A zone cannot be without one.
    unique = ("name",)
    update_method = "PATCH"
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        for kind, needed in (("PRIMARY", "email"), ("SECONDARY", "primaries")):
            if properties["type"] == kind and not properties.get(needed):
                yield Flaw((), f"a {kind} zone needs '{needed}'")

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return {field: value for field, value in super().fields(properties, physical_name).items() if value != ""}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        if field == "masters":  # Designate leaves out the usual port.
            asked = [str(server).removesuffix(":53") for server in asked]
        return super().holds(field, asked, live)

    def claims(self, properties: Properties) -> Iterable[str]:
        return [f"zone name:{name}" for name in _lineage(properties.get("name"))[:1]]

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [(self.name, name) for name in _lineage(wanted.get("name"))[:1]]

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [(self.name, name) for name in _lineage(wanted.get("name"))[1:]]

    async def find_parts(self, context: Context) -> Sequence[Part]:
        """Designate makes the SOA and NS records at a zone's own name."""
        apex = context.copy.properties["name"].lower()
        found = await list_parts(context, base.RECORD_SETS.under({"zone": context.id}))
        own = (it for it in found if it["type"] not in ("SOA", "NS") or it["name"].lower() != apex)
        return [
            part_of("record set", it) for it in own if not (self.states.is_gone(it) or self.states.is_being_deleted(it))
        ]

    async def vet_delete_first(self, context: Context) -> None:
        own = context.copy.properties["name"].lower()
        for zone in await context.cloud.list("dns", base.ZONES.path, base.ZONES.plural):
            if own in _lineage(zone["name"])[1:] and context.is_kept(zone["id"]):
                raise StepFailed(f"the zone must be deleted first, but has the subzone {zone['name']}")

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        found = await super().describe(project, live)
        return found and (found.amended(email=None, ttl=None) if live["type"] == "SECONDARY" else found)


def _lineage(name: Value) -> list[str]:
    """The zone's name, and then the names of the domains above it."""
    labels = name.lower().split(".") if isinstance(name, str) else []
    return [".".join(labels[start:]) for start in range(len(labels))]
