"""What the use cases return."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from stoker.model.discreet import Discreet


class ResourceView(Struct, frozen=True):
    path: str
    type: str
    id: str | None
    status: str
    reason: str
    holder: bool
    needs: tuple[str, ...]
    """The paths that it depends on, inferred ones included."""
    protected: bool = False


class StackSummary(Struct, frozen=True):
    name: str
    id: str
    status: str
    reason: str
    cloud: str
    created: float
    updated: float


class StackView(StackSummary, Discreet, frozen=True):
    resources: tuple[ResourceView, ...]
    """The whole tree, each holder just before its contents."""
    outputs: Mapping[str, Any]
    """With secrets revealed."""
    secret_outputs: tuple[str, ...]
    output_errors: Mapping[str, str]
    """Why each output that could not be worked out is null."""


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
