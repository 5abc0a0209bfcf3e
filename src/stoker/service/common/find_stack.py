"""Finds stacks and their resources by name, path or id."""

import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import Statuses, shown_at, shown_copies
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.ids import UUID_PATTERN
from stoker.model.records import Copy, Outline, Record, Root
from stoker.model.refusals import Damaged, Missing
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


class StackFinder(Struct, frozen=True):
    """Whoever has the state may work on any stack in it, a server's too. A server's caller may not."""

    store: Store
    own: str | Projects = Projects.ALL
    """Where a name is looked for."""
    visible: str | Projects = Projects.ALL
    """Where an id is."""
    is_served: Callable[[Root], bool] = lambda root: True

    def all(self, *, deleted: bool = False) -> list[Root]:
        return list(filter(self.is_served, self.store.roots(self.visible, deleted=deleted)))

    def namesakes(self, name: str) -> list[Root]:
        """Damaged ones too."""
        return list(filter(self.is_served, self.store.named(self.own, name))) if _NAME.fullmatch(name) else []

    def named(self, name: str) -> Root | None:
        if len(roots := self.namesakes(name)) > 1:
            ids = ", ".join(f"{root.id} (project {root.project})" for root in roots)
            raise InputError(Problem(f"several projects have a stack '{name}'", hint=f"Give its id: {ids}."))
        return intact(roots[0]) if roots else None

    def holding(self, stack_id: str) -> Root | None:
        """The root of the stack with this id, deleted or not."""
        root = self.store.root_of(self.visible, stack_id) if is_id(stack_id) else None
        return root if root and self.is_served(root) else None

    def find(self, name_or_id: str) -> Root:
        if root := self.named(name_or_id):
            return root
        if (root := self.holding(name_or_id)) and root.id == name_or_id and not root.is_deleted:
            return root
        names = (root.name for root in self.store.roots(self.own) if self.is_served(root))
        where = "--state" if self.own is Projects.ALL else "the login's project"
        hint = suggest(name_or_id, names) or f"Make it with `stoker apply STACK -t FILE`, or check {where}."
        raise Missing(f"there is no stack '{name_or_id}'", hint)

    def find_even_if_deleted(self, name_or_id: str) -> Root:
        """Of several deleted stacks of one name, the last."""
        try:
            return self.find(name_or_id)
        except InputError:
            is_named = (it for it in self.all(deleted=True) if it.id == name_or_id or self._is_own(it, name_or_id))
            if not (found := list(is_named)) or not all(it.is_deleted for it in found):
                raise
            return intact(max(found, key=lambda root: root.updated))

    def _is_own(self, root: Root, name: str) -> bool:
        return root.name == name and self.own in (Projects.ALL, root.project)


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
