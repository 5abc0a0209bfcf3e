"""Compares a resource's properties with those that Heat last gave it, which its events show."""

from collections.abc import Mapping
from typing import Any

from stoker.model.values import MASK, identical, reveal
from stoker.resources.base import Properties, ResourceType
from stoker.resources.coercion import coerce
from stoker.resources.schema import is_note


def properties_in(kind: ResourceType, stored: Mapping[str, Any]) -> dict[str, Any]:
    return coerce(kind.properties, {name: value for name, value in stored.items() if value is not None})[0]


def changed_since(kind: ResourceType, stored: Mapping[str, Any], *wanted: Properties) -> list[str]:
    """`wanted` are readings of one definition: as the template gives it, and with ids in place of names."""
    # A null may be the template's own, or stand for a property that is not set.
    before = coerce(kind.properties, dict(stored))[0], properties_in(kind, stored)
    after = [reveal(dict(it)) for it in wanted]
    names = before[0].keys() | (after[0].keys() - {"description"})  # Which may be the resource's own.
    return sorted(
        name
        for name in names
        if stored.get(name) != MASK
        and not is_note(name)
        and not any(identical(old.get(name), new.get(name)) for old in before for new in after)
    )
