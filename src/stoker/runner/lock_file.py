"""The locks of a SQLite state: one byte of one file for each, so that any number take one file descriptor."""

import errno
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from msgspec import Struct

from stoker.store import StoreError

_EXCLUSIVE = -1


class _OpenFile(Struct):
    """The system keeps such locks for a whole process, and drops them all when any descriptor of the file is closed."""

    descriptor: int
    holders: dict[int, int] = {}
    """By byte: how many in this process share its lock, or `_EXCLUSIVE`."""


_open_files: dict[Path, _OpenFile] = {}
_turn = Lock()


class LockFile(Struct, frozen=True):
    folder: Path

    @contextmanager
    def holding(self, name: str, *, shared: bool, notify: Callable[[], None]) -> Iterator[None]:
        """`name` is hexadecimal."""
        path, byte = self.folder.resolve() / "stacks", int(name[:15], 16)
        try:
            with _turn:
                _acquire(path, byte, shared=shared)
        except BlockingIOError:
            raise
        except OSError as error:
            raise StoreError(f"cannot use the state's folder: {error}. Check --state and the disk.") from error
        try:
            yield
        finally:
            with _turn:
                _release(path, byte)


def _acquire(path: Path, byte: int, *, shared: bool) -> None:
    if (file := _open_files.get(path)) is None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = _open_files[path] = _OpenFile(os.open(path, os.O_RDWR | os.O_CREAT, 0o666))
    holders = file.holders.get(byte, 0)
    if holders == _EXCLUSIVE or (holders and not shared):
        raise BlockingIOError
    try:
        fcntl.lockf(file.descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB, 1, byte)
    except OSError as error:
        _close_if_unused(path)
        raise BlockingIOError if error.errno == errno.EACCES else error from None
    file.holders[byte] = holders + 1 if shared else _EXCLUSIVE


def _release(path: Path, byte: int) -> None:
    file = _open_files[path]
    if (holders := file.holders.pop(byte)) > 1:
        file.holders[byte] = holders - 1
    else:
        fcntl.lockf(file.descriptor, fcntl.LOCK_UN, 1, byte)
        _close_if_unused(path)


def _close_if_unused(path: Path) -> None:
    if not _open_files[path].holders:
        os.close(_open_files.pop(path).descriptor)
