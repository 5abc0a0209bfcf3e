"""Finds stacks and paths in the store, and shows them."""

import re
from collections import Counter
from collections.abc import Iterable

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import Status, shown_copies, statuses
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.ids import UUID_PATTERN
from stoker.model.masking import shown_id
from stoker.model.paths import lineage
from stoker.model.records import Copy, Finding, Progress, Root, Verb
from stoker.model.refusals import Damaged
from stoker.resources.registry import is_holder
from stoker.service.common.views import ResourceView, StackSummary, StackView
from stoker.store import Projects, Store, intact

_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")


def is_id(text: str) -> bool:
    return bool(UUID_PATTERN.fullmatch(text))


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        hint = "Start with a letter, and go on with at most 254 letters, digits, '_', '.' or '-'."
        raise InputError(Problem(f"'{name}' cannot be a stack's name", hint=hint))


def root_named(store: Store, name: str) -> Root | None:
    """Whoever has the state may work on any stack in it, a server's too."""
    roots = store.named(Projects.ALL, name) if _NAME.fullmatch(name) else []
    if len(roots) > 1:
        ids = ", ".join(f"{root.id} (project {root.project})" for root in roots)
        raise InputError(Problem(f"several projects have a stack '{name}'", hint=f"Give its id: {ids}."))
    return intact(roots[0]) if roots else None


def find_root(store: Store, name: str) -> Root:
    if root := root_named(store, name):
        return root
    roots = store.roots(Projects.ALL)
    if root := next((root for root in roots if root.id == name), None):
        return intact(root)
    hint = (
        suggest(name, (root.name for root in roots)) or "Make it with `stoker apply STACK -t FILE`, or check --state."
    )
    raise InputError(Problem(f"there is no stack '{name}'", hint=hint))


def find_copies(ledger: Ledger, paths_or_ids: Iterable[str]) -> list[Copy]:
    """The copies that a mark goes on: at each path, the one that is shown and, if that is half made, the one in use."""
    shown, paths = shown_copies(ledger), {}
    for given in paths_or_ids:
        by_id = ledger.with_id(given)
        path = by_id.path if by_id and given not in shown else given.strip("/")
        if path not in shown:
            raise InputError(Problem(f"{ledger.root.name} has no resource '{given}'", hint=suggest(given, shown)))
        paths[path] = shown[path]
    others = (copy for copy in ledger.copies.values() if copy.path in paths and copy is not paths[copy.path])
    return [*paths.values(), *(copy for copy in others if copy.current or copy.key in ledger.marks)]


def ids_by_path(copies: Iterable[Copy]) -> dict[str, str | None]:
    """A failed update may have left several objects at one path. The one in use has the plain path."""
    ids: dict[str, str | None] = {}
    others: Counter[str] = Counter()
    for copy in sorted(copies, key=lambda it: not it.current):
        if copy.path not in ids:
            ids[copy.path] = shown_id(copy)
        elif copy.id:
            others[copy.path] += 1
            ids[f"{copy.path} (other copy {others[copy.path]})"] = shown_id(copy)
    return ids


def summarise(store: Store, root: Root) -> StackSummary:
    try:
        with store.reading(root) as rows:
            findings = rows.records(Finding)
    except Damaged as error:
        root, findings = error.root, []
    status = Status(root.verb, root.progress, root.reason)
    if findings and root.progress is Progress.COMPLETE:
        status = Status(Verb.CHECK, Progress.FAILED, f"{findings[0].path}: {findings[0].finding}: {findings[0].detail}")
    return StackSummary(root.name, root.id, str(status), status.reason, root.cloud, root.created, root.updated)


def view(ledger: Ledger) -> StackView:
    root, copies = ledger.root, shown_copies(ledger)
    shown, protected = statuses(ledger, copies), frozenset(root.protected)
    resources = tuple(
        ResourceView(
            path,
            copy.type,
            shown_id(copy),
            str(shown[path]),
            shown[path].reason,
            is_holder(copy),
            tuple(other for other in copy.needs if other in copies),
            not protected.isdisjoint(lineage(path)),
        )
        for path, copy in copies.items()
    )
    summary = root.name, root.id, str(shown[""]), shown[""].reason, root.cloud, root.created, root.updated
    return StackView(*summary, resources, root.outputs, root.secret_outputs, root.output_errors)
