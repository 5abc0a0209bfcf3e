"""OS::Manila::ShareType."""

from collections.abc import Iterable, Set

from stoker.cloud import Document
from stoker.model.records import Copy
from stoker.resources.base import Context, Properties
from stoker.resources.empty_values import PUBLIC
from stoker.resources.from_schema import SchemaType
from stoker.resources.schema import Property, Shape, Update
from stoker.resources.specs import CatalogEntry, as_texts
from stoker.sandbox.schemas import manila

_OWN_SPECS = {
    manila.HAS_SERVERS: Property(Shape.BOOLEAN, "Whether its shares are on share networks.", required=True),
    "snapshot_support": Property(Shape.BOOLEAN, "Whether its shares must be able to have snapshots.", default=True),
}


class ShareType(SchemaType, CatalogEntry):
    """A kind of storage that shares can ask for."""

    name = "OS::Manila::ShareType"
    schema = manila.SHARE_TYPES
    renamed = {"is_public": manila.IS_PUBLIC}
    amended = {"is_public": {"if_empty": PUBLIC}, "extra_specs": {"update": Update.IN_PLACE}}
    properties = _OWN_SPECS
    unsent = _OWN_SPECS.keys()
    in_full = {"is_public": "all"}
    generated = False

    def fields(self, properties: Properties, physical_name: str) -> Document:
        specs = {**{name: properties[name] for name in _OWN_SPECS}, **properties.get("extra_specs", {})}
        return {**super().fields(properties, physical_name), "extra_specs": as_texts(specs)}

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        specs, asked = live["extra_specs"], self.fields(copy.properties, "")["extra_specs"]
        is_alike = specs.get(manila.HAS_SERVERS, "").lower() == asked[manila.HAS_SERVERS].lower()
        return [*super().misfits(copy, live), *([] if is_alike else [manila.HAS_SERVERS])]

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        return {}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        specs = self.fields(wanted, "")["extra_specs"]
        await self.set_extra_specs(context, "extra_specs", live["extra_specs"], specs)
        return {**live, "extra_specs": specs}
