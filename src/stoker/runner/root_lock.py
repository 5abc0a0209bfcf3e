"""A runner's hold on a root: a lock file beside a SQLite state, or a lock in PostgreSQL."""

import fcntl
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from stoker.model.errors import InputError, Problem
from stoker.model.records import Root
from stoker.store import Store, StoreError


class Locks(Protocol):
    """A lock goes when its process dies, so a dead runner's root is free at once."""

    def holding(self, name: str, *, shared: bool, ring: Callable[[], None]) -> AbstractContextManager[None]:
        """Raises `BlockingIOError` if it is taken. `ring` is called if another process can send word of news."""


class LockFiles(Struct, frozen=True):
    folder: Path

    @contextmanager
    def holding(self, name: str, *, shared: bool, ring: Callable[[], None]) -> Iterator[None]:
        with ExitStack() as held:
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                file = held.enter_context((self.folder / name).open("a"))
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except BlockingIOError:
                raise
            except OSError as error:
                raise StoreError(f"cannot use the state's folder: {error}. Check --state and the disk.") from error
            yield


def open_locks(store: Store, folder: Path | None) -> AbstractContextManager[Locks]:
    """A state without a folder for them is in PostgreSQL."""
    if folder:
        return nullcontext(LockFiles(folder))
    from stoker.store.lease import Lease

    return closing(Lease(store))


def lock_name(root: Root) -> str:
    """By name, so that two commands cannot both make it. Only a server's callers have a name each."""
    return hashlib.sha256((f"{root.project}/{root.name}" if root.owner else root.name).encode()).hexdigest()[:32]


@contextmanager
def hold(locks: Locks, root: Root, ring: Callable[[], None], *, shared: bool = False) -> Iterator[None]:
    with ExitStack() as held:
        for _ in range(20):  # Long enough for a plan that is only loading the records.
            with suppress(BlockingIOError):
                held.enter_context(locks.holding(lock_name(root), shared=shared, ring=ring))
                break
            time.sleep(0.05)
        else:
            hint = "Wait for the command that is working on it, or stop that with Ctrl-C."
            raise InputError(Problem(f"the stack {root.name} is busy", hint=hint))
        yield
