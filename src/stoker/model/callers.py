"""Who asks a server for something, and the authority with which it then acts."""

from stoker.model.redacted import Redacted


class Caller(Redacted, frozen=True, kw_only=True):
    """What a valid token says."""

    user: str
    user_name: str
    project: str
    project_name: str = ""
    roles: frozenset[str]
    """Their names, in lower case."""
    in_admin_project: bool = True
    """Keystone says so of every project, unless its operator has named one."""
    user_domain: str = ""
    project_domain: str = ""
    roles_by_policy: frozenset[str] | None = None
    """With a policy file: which of reader, member and admin it takes the caller for."""
    token: str


class Login(Redacted, frozen=True, kw_only=True):
    """What a person signs in with: a user's password, or the secret of an application credential."""

    secret: str = ""
    credential: str = ""
    """Its id."""
    user: str = ""
    project: str = ""
    """Its name, in the domain; or its id."""
    domain: str = "Default"


class Trust(Redacted, frozen=True):
    """Lets the server act as a user in one project."""

    id: str
    user: str
    roles: tuple[str, ...]
    redelegates: bool = False
    """It was asked to let a service make a trust of its own from it. Those of format 1 were not."""
