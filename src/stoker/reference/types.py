"""Describes the resource types from their declarations."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from stoker.model.refusals import Missing
from stoker.resources.base import ResourceType
from stoker.resources.registry import find_type, suggest_type, type_names, usable_types
from stoker.resources.schema import Property
from stoker.template import AllowedValues


class PropertyView(Struct, frozen=True):
    name: str
    """Dotted for a key of a map; `networks[].port` for a key of a list's items."""
    type: str
    description: str
    required: bool
    default: Any
    update: str
    """`in place`, `replace` or `refuse`. Some types decide case by case, and the plan has the last word."""
    disruption: str
    """Of an update in place."""
    allowed: tuple[Any, ...]
    formerly: tuple[str, ...]


class TypeView(Struct, frozen=True):
    name: str
    description: str
    service: str | None
    properties: tuple[PropertyView, ...]
    attributes: Mapping[str, str]
    """Their descriptions, by name."""
    admin: bool = False
    """It is for administrators."""
    tried: bool = True
    """If not, it has never run on a real service."""


def describe_types(name: str | None) -> list[TypeView]:
    return [_describe(it) for it in (usable_types() if name is None else [name])]


def declaration(name: str) -> ResourceType:
    # Only a known name reaches the registry, which remembers every name that it is asked for.
    if name not in type_names() or (kind := find_type(name)) is None:
        raise Missing(f"unknown type '{name}'", suggest_type(name))
    return kind


def summarise(kind: ResourceType) -> str:
    return (kind.__doc__ or "").strip().partition("\n")[0]


def _describe(name: str) -> TypeView:
    kind = declaration(name)
    attributes = {name: declared.description for name, declared in kind.attributes.items()}
    properties = tuple(_properties(kind.properties))
    return TypeView(name, summarise(kind), kind.service, properties, attributes, kind.admin, kind.tried)


def _properties(
    declared: Mapping[str, Property], prefix: str = "", top: Property | None = None
) -> Iterator[PropertyView]:
    for name, it in declared.items():
        rule = top or it  # A change is made by the rule of its top-level property.
        allowed = tuple(value for c in it.constraints if isinstance(c, AllowedValues) for value in c.values)
        yield PropertyView(
            prefix + name,
            it.shape,
            it.description,
            it.required,
            it.default,
            rule.update,
            rule.disruption,
            allowed,
            it.formerly,
        )
        yield from _properties(it.fields or {}, f"{prefix}{name}.", rule)
        yield from _properties((it.item and it.item.fields) or {}, f"{prefix}{name}[].", rule)
