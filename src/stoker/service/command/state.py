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
    sandbox: str | None
    """Likewise the sandbox's file, if a stack is in that."""


def rotate_key(store: Store, to: str | Path, now: float) -> rotation.Rotated:
    return rotation.rotate_key(store.database, Path(_given(to, "the new key's file")).expanduser().resolve(), now)


def copy(source: Store, files: StateFiles, to: str | Path) -> Copied:
    with closing(Store(state_files(_given(to, "the state to copy to")).database, source.database.key_file)) as target:
        rows = copying.copy_state(source.database, target.database)
        in_sandbox = any(it.cloud == SANDBOX for it in target.by_age(Projects.ALL, newest_first=True, past=None))
        sandbox = str(files.sandbox) if in_sandbox and files.names_sandbox else None
        requests = len(target.requested_revisions())
        return Copied(target.database.backend.name, rows, requests, str(target.database.key_file), sandbox)


def _given(place: str | Path, what: str) -> str | Path:
    if not place:  # It would select the default.
        raise InputError(Problem(f"{what} is not named"))
    return place
