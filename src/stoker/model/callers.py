"""Who asks a server for something, and the authority with which it then acts."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    """What a valid token says."""

    user: str
    user_name: str
    project: str
    roles: frozenset[str]
    """Their names, in lower case."""
    in_admin_project: bool = True
    """Keystone says so of every project, unless its operator has named one."""
    token: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Trust:
    """Lets the server act as a user in one project."""

    id: str = field(repr=False)
    user: str
    roles: tuple[str, ...]
