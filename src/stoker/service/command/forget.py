"""Removes a stack from the state, damaged or not, and leaves its objects in the cloud."""

from contextlib import ExitStack

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.model.errors import InputError, Problem
from stoker.model.masking import shown_id
from stoker.model.records import Root
from stoker.runner.admission import in_progress
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import StackFinder, is_id
from stoker.store import Store, UnreadableRoot, forgetting


class LeftObject(Struct, frozen=True):
    path: str
    type: str
    id: str | None
    """None if its create went unanswered."""


class Forgotten(Struct, frozen=True):
    stack: str
    id: str
    objects: tuple[LeftObject, ...]
    unreadable: int
    """How many more objects there are, whose records are damaged."""


def forget(workspace: Workspace, stack: str, *, dry_run: bool = False, shown: Forgotten | None = None) -> Forgotten:
    """Removes a stack from the state, and leaves its objects. It refuses if `shown`, a dry run's result, is old."""
    store = workspace.store
    root = _find(workspace.stacks, stack)
    # A lock's name depends on whether a server made the stack, which an unreadable root does not tell.
    lock_holders = [root, replace(root, owner="unknown")] if isinstance(root, UnreadableRoot) else [root]
    with ExitStack() as held:
        for holder in lock_holders:
            held.enter_context(workspace.locks.exclusive(holder))
        remains = forgetting.remains(store, root)
        if remains.request:
            raise in_progress(root, root.name, remains.request)
        if root.protected:
            raise InputError(*(_protected(root, path) for path in root.protected))
        copies = sorted(remains.copies, key=lambda copy: (copy.path, copy.serial))
        objects = tuple(LeftObject(copy.path, copy.type, shown_id(copy)) for copy in copies)
        forgotten = Forgotten(root.name, root.id, objects, remains.unreadable)
        if shown not in (None, forgotten) or not (dry_run or forgetting.remove(store, root)):
            raise InputError(Problem(f"the stack {root.name} has changed meanwhile", hint="Run this again."))
    if not dry_run:
        workspace.revoke_trusts(root)
    return forgotten


def unprotect_damaged(workspace: Workspace, stack: str, path: str) -> bool:
    """Lifts a protection of a stack that cannot be loaded, so that it can be forgotten. Returns whether it did."""
    store = workspace.store
    root = workspace.stacks.find(stack)
    if path not in root.protected or _can_load(store, root):
        return False
    with workspace.locks.exclusive(root):
        store.take(replace(root, protected=tuple(it for it in root.protected if it != path)))
    return True


def _can_load(store: Store, root: Root) -> bool:
    try:
        Ledger(*store.load(root))
    except InputError:  # A record is damaged, or a type's plug-in is gone.
        return False
    return True


def _find(stacks: StackFinder, stack: str) -> Root:
    """An id also finds a deleted stack, since a purge passes over one that is damaged."""
    roots = stacks.all(deleted=True) if is_id(stack) else []
    found = [root for root in roots if root.id == stack] or stacks.namesakes(stack)
    return found[0] if len(found) == 1 else stacks.find(stack)


def _protected(root: Root, path: str) -> Problem:
    hint = f"To allow that: stoker protect {root.name} {path} --clear"
    return Problem(f"{path} is protected, and forgetting the stack would end that", hint=hint)
