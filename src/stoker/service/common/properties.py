"""A resource's properties as they are shown, with secrets masked."""

from collections.abc import Mapping
from typing import Any

from stoker.model.records import Copy
from stoker.model.values import MASK, Value, known_part
from stoker.resources.base import ResourceType
from stoker.resources.differences import by_name
from stoker.resources.registry import kind_of
from stoker.resources.schema import is_note


def shown_properties(kind: ResourceType, properties: Mapping[str, Value], secrets: tuple[str, ...]) -> dict[str, Any]:
    """Every property of the type, with null for those that are not set."""
    given = {
        name: MASK if name in secrets else known_part(value) for name, value in properties.items() if not is_note(name)
    }
    return dict.fromkeys(kind.properties) | given


def named_properties(copy: Copy) -> dict[str, Any]:
    """Those that are set. An image, a flavor and the like have the names that the template gave."""
    shown = shown_properties(kind_of(copy), copy.properties, copy.secrets)
    return {name: by_name(value, copy.names) for name, value in shown.items() if value is not None}
