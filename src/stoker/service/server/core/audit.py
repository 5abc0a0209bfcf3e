"""The audit log: a line of JSON for each request that is answered, and for each operation that ends."""

import json
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from stoker.model.callers import Caller
from stoker.model.errors import InputError, Location, Problem
from stoker.model.records import Root
from stoker.store import Batch

_MODE = 0o600
_LONGEST_TEXT = 500
_NOTES: ContextVar[dict[str, str]] = ContextVar("audit_notes")

_log = logging.getLogger("stoker")


def begin_notes() -> dict[str, str]:
    """What the use cases learn of the request that is being answered, on whichever thread."""
    _NOTES.set(notes := dict[str, str]())
    return notes


def note(**fields: str) -> None:
    _NOTES.get({}).update(fields)


def note_caller(caller: Caller) -> None:
    note(user=caller.user, user_name=caller.user_name, project=caller.project)


def note_stack(root: Root) -> None:
    note(**_of_stack(root))


class AuditLog:
    """Each line opens the file and is one append. So processes can share it, and logrotate needs to send no signal."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            with self._opened() as file:
                if stat.S_ISREG(mode := os.fstat(file).st_mode) and stat.S_IMODE(mode) != _MODE:
                    os.fchmod(file, _MODE)
        except OSError as error:
            hint = "Give --audit-log a file in a folder that the server's user can write to."
            raise InputError(Problem(f"cannot write the audit log: {error.strerror}", Location(path), hint)) from None

    def write(self, event: str, **fields: str | int | None) -> None:
        """A line that cannot be written goes to the server's log."""
        short = {name: it[:_LONGEST_TEXT] if isinstance(it, str) else it for name, it in fields.items() if it}
        line = json.dumps({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event, **short})
        try:
            with self._opened() as file:
                is_whole = os.write(file, f"{line}\n".encode()) > len(line)
            cause = None if is_whole else "it took only a part"
        except OSError as error:
            cause = error.strerror
        if cause:
            _log.error("cannot write to the audit log (%s): %s", cause, line)

    def on_commit(self, root: Root, batch: Batch) -> None:
        note_stack(root)
        for it in batch.history:
            self.write(
                "operation",
                request_id=it.request_id,
                user=it.cloud_user,
                user_name=it.user,
                **_of_stack(root),
                path=it.path,
                operation=it.id,
                verb=it.verb,
                outcome=it.status,
            )

    @contextmanager
    def _opened(self) -> Iterator[int]:
        file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, _MODE)
        try:
            yield file
        finally:
            os.close(file)


def _of_stack(root: Root) -> dict[str, str]:
    """A project's shelf is no stack."""
    return {"stack": root.name, "stack_id": root.id, "stack_project": root.project} if root.cloud else {}
