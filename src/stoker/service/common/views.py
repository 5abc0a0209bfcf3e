"""A stack as the use cases show it."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import Statuses
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.masking import shown_id
from stoker.model.paths import tree_order
from stoker.model.redacted import Redacted
from stoker.model.values import unshared
from stoker.model.watching import WatchSettings
from stoker.resources.registry import is_holder, kind_of
from stoker.store import LOCAL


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
    region: str = ""
    """Empty for the root stack's own."""


class KeptView(Struct, frozen=True):
    """An old object that is kept, and is deleted after `until`."""

    path: str
    type: str
    id: str | None
    until: float


class WatchView(Struct, frozen=True):
    """A server watches the stack."""

    settings: WatchSettings
    user: str
    since: float
    """Who has set that, and when."""
    checked: float | None
    """When the whole stack was last checked."""


class StackSummary(Struct, frozen=True):
    name: str
    id: str
    status: str
    reason: str
    cloud: str
    created: float
    updated: float
    project: str
    """Its id. Empty for a stack that was made with no need to log in."""


class StackView(StackSummary, Redacted, frozen=True):
    resources: tuple[ResourceView, ...]
    """The whole tree, each holder just before its contents."""
    outputs: Mapping[str, Any]
    """With secrets revealed."""
    secret_outputs: tuple[str, ...]
    output_errors: Mapping[str, str]
    """Why each output that could not be worked out is null."""
    kept: tuple[KeptView, ...] = ()
    owed: tuple[str, ...] = ()
    """The paths whose changes the last apply has left out."""
    watch: WatchView | None = None


def summary_of(statuses: Statuses) -> StackSummary:
    root, status = statuses.ledger.root, statuses.of_tree()
    project = root.account[0] if root.account else "" if root.project == LOCAL else root.project
    return StackSummary(root.name, root.id, str(status), status.reason, root.cloud, root.created, root.updated, project)


def view_of(statuses: Statuses, *, with_resources: bool = True, checked: float | None = None) -> StackView:
    root, copies, resources = statuses.ledger.root, statuses.shown if with_resources else {}, []
    for path, copy in copies.items():
        status, needs = statuses.of_resource(copy), tuple(other for other in copy.needs if other in copies)
        shown = path, copy.type, shown_id(copy), str(status), status.reason
        is_protected = root.protection_of(path) is not None
        resources.append(ResourceView(*shown, is_holder(copy), needs, is_protected, copy.site.region))
    return StackView(
        **asdict(summary_of(statuses)),
        resources=tuple(resources),
        outputs=unshared(root.outputs),
        secret_outputs=root.secret_outputs,
        output_errors=root.output_errors,
        kept=tuple(sorted(_kept(statuses.ledger), key=lambda it: (tree_order(it.path), it.until))),
        owed=root.owed,
        watch=next(
            (WatchView(it.settings, it.user, it.since, checked) for it in statuses.ledger.watches.values()), None
        ),
    )


def object_at(stack: StackView, path: str) -> tuple[str, str]:
    """The id and the region of the cloud's object at this path. Raises `InputError` if there is none."""
    ids = {it.path: (it.id, it.region) for it in stack.resources if it.id and not it.holder}
    if path not in ids:
        raise InputError(Problem(f"stack '{stack.name}' has no object at '{path}'", hint=suggest(path, ids)))
    return ids[path]


def _kept(ledger: Ledger) -> Iterator[KeptView]:
    for copy in ledger.kept():
        if copy.kept and copy.is_aside and kind_of(copy).service:
            yield KeptView(copy.path, copy.type, shown_id(copy), copy.kept.until)
