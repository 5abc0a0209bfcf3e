"""What the use cases return."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from stoker.model.redacted import Redacted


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


class StackView(StackSummary, Redacted, frozen=True):
    resources: tuple[ResourceView, ...]
    """The whole tree, each holder just before its contents."""
    outputs: Mapping[str, Any]
    """With secrets revealed."""
    secret_outputs: tuple[str, ...]
    output_errors: Mapping[str, str]
    """Why each output that could not be worked out is null."""
