"""Where in the clouds a part of a tree lies."""

from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

Place: TypeAlias = tuple[str, str]
"""A project and a region. Names, claims and quotas hold within one."""


class SecretLogin(Struct, frozen=True, omit_defaults=True):
    """A login that a Barbican secret holds. It is read for each operation, and is never stored."""

    secret: str
    project: str = ""
    region: str = ""
    """With the project: where the secret is."""
    ca_cert: str = ""
    insecure: bool = False


class Site(Struct, frozen=True, omit_defaults=True):
    """A region and a project, and the login that leads there. What is empty is the root's own."""

    region: str = ""
    project: str = ""
    logins: tuple[SecretLogin, ...] = ()
    """The last is its own. Each secret is read with the login before it, and the first with the root's."""
    is_known: bool = True
    """False only in a plan, for a stack whose `context` reads a value that does not exist yet."""

    @property
    def place(self) -> Place:
        return self.project, self.region

    def account(self, of_root: tuple[str, str]) -> Place:
        return self.project or of_root[0], self.region or of_root[1]

    @property
    def login(self) -> SecretLogin | None:
        return self.logins[-1] if self.logins else None

    @property
    def of_secret(self) -> "Site":
        """Where its login's secret is."""
        return Site(self.logins[-1].region, self.logins[-1].project, self.logins[:-1])

    def with_logins(self, old: "Site", new: "Site") -> "Site":
        """The site once a stack above has been given another login to the same project."""
        return replace(self, logins=new.logins + self.logins[len(old.logins) :])

    def __str__(self) -> str:
        region = f"the region {self.region}" if self.region else "the stack's own region"
        return f"the project {self.project} in {region}" if self.project else region


HOME = Site()
UNKNOWN_SITE = Site("?", "?", is_known=False)
