"""Who asks a server for something, and the authority with which it then acts."""

from stoker.model.discreet import Discreet


class Caller(Discreet, frozen=True, kw_only=True):
    """What a valid token says."""

    user: str
    user_name: str
    project: str
    roles: frozenset[str]
    """Their names, in lower case."""
    in_admin_project: bool = True
    """Keystone says so of every project, unless its operator has named one."""
    token: str


class Trust(Discreet, frozen=True):
    """Lets the server act as a user in one project."""

    id: str
    user: str
    roles: tuple[str, ...]
