"""The lock that lets one process at a time work on a root: in a file beside a SQLite state, or in PostgreSQL."""

import hashlib
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.model.clock import utc_text
from stoker.model.records import Input, LockOwner, Progress, Root
from stoker.model.refusals import InProgress
from stoker.runner.lock_file import LockFile
from stoker.store import Batch, Draft, Store

_TRIES, _PAUSE_SECONDS = 20, 0.05
"""Long enough to outlast a plan that is only loading the records."""


class Locks(Protocol):
    """A lock goes when its process dies, so a dead runner's root is free at once."""

    def holding(self, name: str, *, shared: bool, notify: Callable[[], None]) -> AbstractContextManager[None]:
        """Raises `BlockingIOError` if it is taken. `notify` is called if another process can send word of news."""


def lock_name(root: Root) -> str:
    """By name, so that two commands cannot both make it. Only a server's callers have a name each."""
    return hashlib.sha256((f"{root.project}/{root.name}" if root.owner else root.name).encode()).hexdigest()[:32]


@contextmanager
def lock_root(store: Store, locks: Locks, root: Root, notify: Callable[[], None]) -> Iterator[None]:
    """Raises `InProgress` if another process keeps the lock."""
    with _trying(locks, root, notify, shared=False, tries=_TRIES) as is_locked:
        if not is_locked:
            raise locked_out(next(iter(store.named(root.project, root.name)), root))
        yield


def locked_out(root: Root) -> InProgress:
    who = "another process holds it"
    if owner := root.locked_by:
        who = f"{owner.user} has held it since {utc_text(owner.since)}, in process {owner.pid} on {owner.host}"
    return InProgress(root.name, root.verb, who, "Wait for that to end, or stop it. `stoker plan` works meanwhile.")


@contextmanager
def taking(store: Store, ledger: Ledger, owner: LockOwner, wanted: Input | None = None) -> Iterator[Batch]:
    """Raises the epoch of a root that is locked, which fences out every earlier owner.

    What is done to the ledger meanwhile is stored in that same commit, or not at all.
    """
    epoch = ledger.root.epoch
    ledger.root = replace(ledger.root, epoch=epoch + 1, locked_by=owner)
    ledger.journal = draft = Draft(store, ledger.root)
    ledger.index_the_rest()
    yield draft.batch
    ledger.root = store.take(replace(ledger.root, epoch=epoch), wanted, draft.batch)


def this_process(user: str, now: float) -> LockOwner:
    return LockOwner(user, socket.gethostname(), os.getpid(), now)


class RootLocks(Struct, frozen=True):
    """For a process that has no lease of its own to keep its locks in: a command, or a view."""

    store: Store
    folder: Path | None
    """None for a state in PostgreSQL, which has its own locks."""

    @contextmanager
    def exclusive(self, root: Root, notify: Callable[[], None] = lambda: None) -> Iterator[None]:
        with self._open() as locks, lock_root(self.store, locks, root, notify):
            yield

    @contextmanager
    def shared(self, root: Root) -> Iterator[bool]:
        """Gives whether the root is free, and keeps it so. It does not wait for an operation to end."""
        tries = 1 if root.progress is Progress.IN_PROGRESS else _TRIES
        with self._open() as locks, _trying(locks, root, lambda: None, shared=True, tries=tries) as is_free:
            yield is_free

    def is_locked(self, root: Root) -> bool:
        """Clients poll, so in PostgreSQL it takes no lock and opens no session."""
        if self.folder:
            with _trying(LockFile(self.folder), root, lambda: None, shared=True, tries=1) as is_free:
                return not is_free
        from stoker.store.lease import is_held

        return is_held(self.store, lock_name(root))

    def is_command_gone(self, ledger: Ledger) -> bool:
        """Whether the ledger shows a command at work that has been killed."""
        root, request = ledger.root, next((it for it in ledger.requests.values() if it.command), None)
        if request is None:
            return False
        if root.locked_by and root.locked_by.since > request.time:  # Another process has had the lock since.
            return True
        if self.is_locked(root):
            return False
        with self.store.reading(root) as rows:
            now = rows.root()[0]  # It may have ended in good order since the ledger was read.
        return (now.epoch, now.progress) == (root.epoch, root.progress)

    def _open(self) -> AbstractContextManager[Locks]:
        if self.folder:
            return nullcontext(LockFile(self.folder))
        from stoker.store.lease import Lease

        return closing(Lease(self.store))


@contextmanager
def _trying(locks: Locks, root: Root, notify: Callable[[], None], *, shared: bool, tries: int) -> Iterator[bool]:
    with ExitStack() as held:
        for left in reversed(range(tries)):
            with suppress(BlockingIOError):
                held.enter_context(locks.holding(lock_name(root), shared=shared, notify=notify))
                break
            time.sleep(_PAUSE_SECONDS if left else 0)
        else:
            yield False
            return
        yield True
