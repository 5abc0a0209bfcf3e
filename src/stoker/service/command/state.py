"""The use cases that work on a whole state."""

from contextlib import closing
from pathlib import Path

from msgspec import Struct

from stoker.model.errors import InputError, Problem
from stoker.service.common.settings import SANDBOX, StateFiles, state_files
from stoker.store import Projects, Store, copying, rotation


class Copied(Struct, frozen=True):
    state: str
    """The target, with no user or password."""
    rows: int
    requests: int
    """How many stacks have a request that a server on the target will serve."""
    key_file: str
    """The key that the target needs, which is the source's."""
    needs_sandbox: bool
    """Whether a stack is in the sandbox."""
    sandbox: str | None
    """The sandbox's file that the target then needs, which is the source's too. None if that is not named."""


def rotate_key(store: Store, to: str | Path, now: float) -> rotation.Rotated:
    if "://" in str(to):  # It may hold a password, so it is not shown.
        raise InputError(Problem("the new key must be a file, and not a URL", hint="Name a file that does not exist."))
    return rotation.rotate_key(store.database, Path(_given(to, "the new key's file")).expanduser().resolve(), now)


def copy(source: Store, files: StateFiles, to: str | Path) -> Copied:
    with closing(Store(state_files(_given(to, "the state to copy to")).database, source.database.key_file)) as target:
        rows = copying.copy_state(source.database, target.database)
        in_sandbox = any(it.cloud == SANDBOX for it in target.by_age(Projects.ALL, newest_first=True, past=None))
        sandbox = str(files.sandbox) if in_sandbox and files.names_sandbox else None
        requests, key = len(target.requested_revisions()), str(target.database.key_file)
        return Copied(target.database.backend.name, rows, requests, key, in_sandbox, sandbox)


def _given(place: str | Path, what: str) -> str | Path:
    if not place:  # It would select the default.
        raise InputError(Problem(f"{what} is not named"))
    return place
