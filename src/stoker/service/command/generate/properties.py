"""Cuts what a type says of an object down to what a person would write, by the type's declarations."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from stoker.cloud import LOOKUPS
from stoker.resources.base import ResourceType
from stoker.resources.existing import Reference
from stoker.resources.schema import Property, Shape

_EMPTY: tuple[object, ...] = ("", [], {})


class Link(Struct, frozen=True):
    """Stands in a property for another object."""

    id: str
    lookup: str = ""
    """The kind of look-up by which the property takes a name too."""
    service: str = ""

    def may_lead_to(self, kind: ResourceType) -> bool:
        """A flavor's or a key pair's id is no UUID, so an object of another kind may have the same."""
        if not self.lookup:
            return self.service in ("", kind.service)
        own = LOOKUPS.get(kind.lookup or "")
        return own is not None and own.collection.path == LOOKUPS[self.lookup].collection.path


def tidied(kind: ResourceType, properties: Mapping[str, Any]) -> dict[str, Any]:
    """Without defaults, empty values and secrets, and with a `Link` for each reference. The name comes first."""
    found = _fields({**kind.properties, **kind.referring(properties)}, properties)
    return dict(sorted(found.items(), key=lambda item: item[0] != "name"))


def links_in(value: Any) -> Iterator[Link]:
    if isinstance(value, Link):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from links_in(item)


def _fields(declared: Mapping[str, Property], given: Mapping[str, Any]) -> dict[str, Any]:
    """Services call a reference to a subnet `subnet_id`, where templates say `subnet`."""
    shown = {name: given.get(name, given.get(f"{name}_id") if it.refers else None) for name, it in declared.items()}
    values = {name: _value(declared[name], value) for name, value in shown.items() if value is not None}
    return {name: value for name, value in values.items() if _says_something(declared[name], value)}


def _says_something(declared: Property, value: Any) -> bool:
    if declared.secret or (value.id if isinstance(value, Link) else value) == declared.default:
        return False
    return declared.required or declared.empty_counts or value not in _EMPTY


def _value(declared: Property | None, value: Any) -> Any:
    if isinstance(value, Reference):
        return Link(value.id, service=value.service)
    if isinstance(value, list):
        return [_value(declared and declared.item, item) for item in value]
    if isinstance(value, dict) and declared and declared.fields:
        return _fields(declared.fields, value)
    if isinstance(value, dict):
        return {key: _value(None, item) for key, item in value.items()}
    if declared and declared.refers and value:
        return Link(str(value), declared.refers)
    is_number_as_text = declared and declared.shape is Shape.INTEGER and isinstance(value, str) and value.isdecimal()
    return int(value) if is_number_as_text else value
