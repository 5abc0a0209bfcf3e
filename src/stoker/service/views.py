"""What the use cases return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class ResourceView:
    path: str
    type: str
    id: str | None
    status: str
    reason: str
    holder: bool
    needs: tuple[str, ...]
    """The paths that it depends on, inferred ones included."""
    protected: bool = False


@dataclass(frozen=True, slots=True)
class StackSummary:
    name: str
    id: str
    status: str
    reason: str
    cloud: str
    created: float
    updated: float


@dataclass(frozen=True, slots=True)
class StackView(StackSummary):
    resources: tuple[ResourceView, ...]
    """The whole tree, each holder just before its contents."""
    outputs: Mapping[str, Any] = field(repr=False)
    """With secrets revealed."""
    secret_outputs: tuple[str, ...]
    output_errors: Mapping[str, str]
    """Why each output that could not be worked out is null."""


@dataclass(frozen=True, slots=True)
class PropertyView:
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


@dataclass(frozen=True, slots=True)
class TypeView:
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
