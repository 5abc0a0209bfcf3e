"""Finds stacks and their resources by name, path or id."""

import re
from collections.abc import Iterable

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import Statuses, shown_at, shown_copies
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.ids import UUID_PATTERN
from stoker.model.records import Copy, Outline, Record, Root
from stoker.model.refusals import Damaged
from stoker.model.requests import Edit, Request
from stoker.runner.root_lock import RootLocks
from stoker.store import Projects, Store, Transaction, intact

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
    if (root := store.root_of(Projects.ALL, name)) and root.id == name and not root.is_deleted:
        return root
    roots = store.roots(Projects.ALL)
    hint = (
        suggest(name, (root.name for root in roots)) or "Make it with `stoker apply STACK -t FILE`, or check --state."
    )
    raise InputError(Problem(f"there is no stack '{name}'", hint=hint))


def find_copies(ledger: Ledger, paths_or_ids: Iterable[str]) -> list[Copy]:
    """The copy that is shown for each."""
    found = []
    for given in paths_or_ids:
        by_id = ledger.with_id(given)
        if not (copy := shown_at(ledger, given) or shown_at(ledger, by_id.path if by_id else given.strip("/"))):
            hint = suggest(given, shown_copies(ledger))
            raise InputError(Problem(f"{ledger.root.name} has no resource '{given}'", hint=hint))
        found.append(copy)
    return found


def load_ancestry(rows: Transaction, stack: str) -> Ledger:
    """One stack and those above it: enough for its status and input, at a cost that does not grow with the tree."""
    ledger = Ledger(rows.root()[0], rows.records(Request))
    at: str | None = stack
    while at and at != ledger.root.id and (outline := rows.record(Outline, at)):
        ledger.remember(outline)
        if edit := rows.record(Edit, at):
            ledger.remember(edit)
        at = outline.parent
    return ledger


def load_for_list(store: Store, root: Root, *kinds: type[Record], deleted: bool = False) -> Ledger:
    """The root with its requests and its records of these kinds. A damaged root does not raise: it shows as failed."""
    try:
        with store.reading(root) as rows:
            records = [it for kind in kinds for it in rows.records(kind, deleted=deleted)]
            return Ledger(rows.root()[0], [*rows.records(Request), *records])
    except Damaged as error:
        return Ledger(error.root)


def statuses_of(locks: RootLocks, ledger: Ledger) -> Statuses:
    return Statuses(ledger, command_gone=locks.is_command_gone(ledger))
