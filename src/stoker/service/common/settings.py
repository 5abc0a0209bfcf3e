"""Where the state is, which cloud is meant, and the limits: from the caller, or else the environment."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from stoker.model.errors import InputError, Problem
from stoker.model.limits import Limits
from stoker.model.redacted import Redacted

T = TypeVar("T")

SANDBOX = "sandbox"
FROM_VARIABLES = "envvars"
"""What openstacksdk calls the cloud that the `OS_*` variables describe."""

_URL = re.compile(r"(?P<scheme>[\w+]+)://|postgres(ql)?(:|//)")
_POSTGRESQL = ("postgresql", "postgres", "postgresql+psycopg")


class StateFiles(Redacted, frozen=True):
    database: Path | str
    """A SQLite file, or as text a PostgreSQL URL, which may hold a password."""
    key: Path
    locks: Path | None
    """PostgreSQL keeps its own."""
    _sandbox: Path | None

    @property
    def names_sandbox(self) -> bool:
        return self._sandbox is not None

    @property
    def sandbox(self) -> Path:
        """Ask only when the cloud is the sandbox, since a PostgreSQL state need not have one."""
        if self._sandbox is None:
            hint = "Set STOKER_SANDBOX to a path, the same for every process."
            raise InputError(Problem("with a PostgreSQL state, the sandbox's file must be named", hint=hint))
        return self._sandbox


def state_files(state: str | Path | None) -> StateFiles:
    given = str(state or os.environ.get("STOKER_STATE") or _data_folder() / "state.db")
    key, sandbox = _named_file("STOKER_KEY_FILE"), _named_file("STOKER_SANDBOX")
    if url := _URL.search(given) if "://" in given else _URL.match(given):
        if url.start() or url["scheme"] not in _POSTGRESQL:  # It may hold a password, so only its scheme is shown.
            message = (
                f"a state in {url['scheme']} is not supported" if url["scheme"] else "the state's URL is not valid"
            )
            raise InputError(Problem(message, hint="Give --state a SQLite file's path, or a postgresql:// URL."))
        return StateFiles(f"postgresql://{given[url.end() :]}", key or _users_key(), None, sandbox)
    path = Path(given).expanduser().resolve()
    if path.is_dir():
        raise InputError(Problem(f"the state {path} is a folder", hint=f"Name a file, such as {path / 'state.db'}."))
    return StateFiles(
        path,
        key or path.with_name(f"{path.name}.key"),
        path.with_name(f"{path.name}.locks"),
        sandbox or path.with_name(f"sandbox-{path.name}"),
    )


def configured_cloud() -> str | None:
    from_variables = any(os.environ.get(name) for name in ("OS_AUTH_URL", "OS_ENDPOINT"))
    return os.environ.get("OS_CLOUD") or (FROM_VARIABLES if from_variables else None)


def required_cloud(given: T | None) -> T | str:
    if cloud := given or configured_cloud():
        return cloud
    hint = "Give --cloud NAME or set OS_CLOUD. To try Stoker without OpenStack, give --cloud sandbox."
    raise InputError(Problem("no cloud is configured", hint=hint))


def is_sandbox(cloud: object, region: str | None) -> bool:
    """It also refuses a region that the sandbox lacks. `OS_REGION_NAME` is meant for a real cloud, and is ignored."""
    if isinstance(cloud, str) and cloud != SANDBOX:
        return False
    if region:
        from stoker.sandbox import REGION

        if region != REGION:
            raise InputError(Problem(f"the sandbox has no region {region}, only {REGION}", hint="Leave --region out."))
    return True


def configured_limits() -> Limits:
    values = {}
    for limit in Limits.__struct_fields__:
        variable = f"STOKER_{limit.upper()}"
        if text := os.environ.get(variable, "").strip():
            if not text.isdecimal():
                raise InputError(Problem(f"{variable} must be a whole number"))
            values[limit] = int(text)
    return Limits(**values)


def _named_file(variable: str) -> Path | None:
    return Path(name).expanduser().resolve() if (name := os.environ.get(variable)) else None


def _users_key() -> Path:
    """One for all of a user's PostgreSQL states, since many URLs can lead to the same database."""
    folder = _data_folder()
    with suppress(OSError):  # The store says so, if it needs to make the key.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / "postgresql.key"


def _data_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("stoker")
