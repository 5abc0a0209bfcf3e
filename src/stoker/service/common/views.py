"""A stack as the use cases show it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from stoker.engine.state.status import Statuses
from stoker.model.masking import shown_id
from stoker.model.redacted import Redacted
from stoker.model.values import unshared
from stoker.resources.registry import is_holder


class Address(Struct, frozen=True):
    project: str
    name: str
    id: str
    """Empty for a stack that only a preview has."""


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


def summary_of(statuses: Statuses) -> StackSummary:
    root, status = statuses.ledger.root, statuses.of_tree()
    return StackSummary(root.name, root.id, str(status), status.reason, root.cloud, root.created, root.updated)


def view_of(statuses: Statuses, *, with_resources: bool = True) -> StackView:
    root, copies, resources = statuses.ledger.root, statuses.shown if with_resources else {}, []
    for path, copy in copies.items():
        status, needs = statuses.of_resource(copy), tuple(other for other in copy.needs if other in copies)
        shown = path, copy.type, shown_id(copy), str(status), status.reason
        resources.append(ResourceView(*shown, is_holder(copy), needs, root.protection_of(path) is not None))
    return StackView(
        **asdict(summary_of(statuses)),
        resources=tuple(resources),
        outputs=unshared(root.outputs),
        secret_outputs=root.secret_outputs,
        output_errors=root.output_errors,
    )
