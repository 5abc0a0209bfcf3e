"""The base of types that are declared from a schema, which the sandbox serves their collection from too."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, ClassVar

from msgspec.structs import replace

from stoker.cloud import LOOKUPS, Collection, Document
from stoker.model.values import Unknown, is_known
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, between, one_of
from stoker.resources.parts import list_parts, part_of
from stoker.resources.rest import RestType
from stoker.resources.roles import Obstacle, Part
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.resources.tokens import Carrier, key_in
from stoker.sandbox.schemas import LABELS, Key, Schema
from stoker.template.constraints import AllowedPattern, Format

_SHAPES = {str: Shape.STRING, int: Shape.INTEGER, bool: Shape.BOOLEAN, list: Shape.LIST, dict: Shape.MAP}


class SchemaType(RestType):
    """Each key of the schema is a property, and the schema says what is invalid and what is in a step's way."""

    schema: ClassVar[Schema]
    amended: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Where a property is not as its key says, mostly because Heat has it otherwise."""
    in_place: ClassVar[tuple[str, ...] | None] = None
    """The properties that are updated in place, if those are not all that the service can update."""
    echoed: ClassVar[Iterable[str]] = ()
    """The keys that are attributes too."""
    makes_way: ClassVar[bool] = False
    """A new object is as good as the old one, so a plan may replace it to get it out of another's way."""

    def __init_subclass__(cls) -> None:
        if schema := vars(cls).get("schema"):
            cls._declare(schema)
        super().__init_subclass__()

    @classmethod
    def _declare(cls, schema: Schema) -> None:
        """The class's own `properties` and `attributes` are added to the schema's."""
        names = {field: field for field in schema.keys} | {field: name for name, field in cls.renamed.items()}
        declared = {names[field]: property_of(key) for field, key in schema.keys.items()}
        if "name" in declared and not declared["name"].required:
            declared["name"] = replace(declared["name"], description=NAME.description)
        for name, it in declared.items():
            is_fixed = cls.in_place is not None and name not in cls.in_place
            declared[name] = replace(
                it, **{"update": Update.REPLACE if is_fixed else it.update, **cls.amended.get(name, {})}
            )
        cls.properties = declared | vars(cls).get("properties", {})
        keys = {field: schema.keys[field] for field in cls.echoed}
        cls.attributes = {
            **{field: Attribute(key.about, depends=(names[field],), secret=key.secret) for field, key in keys.items()},
            "show": replace(SHOW, secret=any(key.secret for key in schema.keys.values())),
            **vars(cls).get("attributes", {}),
        }
        cls.collection, cls.extension, cls.microversion = collection_of(schema), schema.extension, schema.version or ""
        cls.lookup = schema.name if schema.name in LOOKUPS else None
        cls.cleared = {field: key.default for field, key in schema.keys.items() if key.update and not key.required}
        cls.carrier = Carrier.DESCRIPTION if "description" in schema.keys else Carrier.NAME
        _MAKING_WAY.update([schema] * cls.makes_way)

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if (asked := self._as_stored(properties)) and (flaw := self.schema.flaw(asked)):
            yield Flaw((), flaw)

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        schema = self.schema
        found = list(await self.blocks_delete(context)) if context.copy.id and schema.frozen_in_use else []
        if schema.clash and (asked := self._as_stored(wanted)):
            found += [_obstacle(schema, it) for it in await self.listed(context, {}) if schema.clash(asked, it)]
        return found

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return [_obstacle(schema, it) for schema, it in await self._users(context, cascade=False)]

    async def find_parts(self, context: Context) -> Sequence[Part]:
        return [part_of(collection_of(schema).noun, it) for schema, it in await self._users(context, cascade=True)]

    async def _users(self, context: Context, *, cascade: bool) -> list[tuple[Schema, Document]]:
        found = []
        for schema, field, link in self.schema.users():
            if link.cascade == cascade and not link.loose:
                can_filter = schema.service == "network" and schema.keys[field] is link
                listed = await list_parts(context, collection_of(schema), field if can_filter else "")
                found += [(schema, it) for it in listed if context.id in _listed(it.get(field))]
        return found

    def _as_stored(self, properties: Properties) -> Document | None:
        """The object that the service would make, but for its labels. None if that is not known yet."""
        ids = self.schema.links
        given = {name: it for name, it in properties.items() if name not in LABELS}
        given |= {name: _with_new_ids(it) for name, it in given.items() if self.field(name) in ids}
        given |= {name: "" for name in given if name in self.properties and self.properties[name].secret}
        if not is_known(given):
            return None
        asked = {field: key.default for field, key in self.schema.keys.items()} | self.fields(given, "")
        return asked | {"name": properties.get("name")}


_MAKING_WAY: set[Schema] = set()


def collection_of(schema: Schema) -> Collection:
    where = schema.service, schema.path, schema.singular, schema.plural, schema.version
    return Collection(*where, detail=schema.detail, id=schema.id, called=schema.kind)


def property_of(key: Key) -> Property:
    """A map's default is the service's to fill in, and so is an empty one."""
    constraints = (
        *(one_of(*key.choices) if key.choices else ()),
        *(between(key.least, key.most) if key.least is not None else ()),
        *([AllowedPattern(key.pattern)] if key.pattern else ()),
        *([Format("net_cidr")] if key.is_cidr else ()),
    )
    return Property(
        _SHAPES[key.shape],
        key.about,
        required=key.required,
        default=None if key.shape in (dict, list) or key.default == "" else key.default,
        update=Update.IN_PLACE if key.update else Update.REPLACE,
        constraints=constraints,
        refers=key.refers or None,
        secret=key.secret,
        fields={name: property_of(it) for name, it in key.keys.items()} if key.keys else None,
        item=property_of(key.item) if key.item else None,
    )


def _obstacle(schema: Schema, live: Document) -> Obstacle:
    noun = collection_of(schema).noun
    return Obstacle(noun, live[schema.id], token=key_in(live), is_unused=True, replaceable=schema in _MAKING_WAY)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_new_ids(value: Any) -> Any:
    """An id that is not known yet is that of no object which exists."""
    if isinstance(value, list):
        return list(map(_with_new_ids, value))
    return "(new)" if isinstance(value, Unknown) else value
