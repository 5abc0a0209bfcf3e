"""One request, or one timer, as the simulated services see it."""

import hashlib
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.identity import ADMIN_PROJECT, DEFAULT_PROJECT
from stoker.sandbox.store import Doc, Store, Timer

# Each quota, with the status and the word that its service refuses with.
QUOTAS = {
    "server": (403, "instances"),
    "cores": (403, "cores"),
    "ram": (403, "ram"),
    "keypair": (403, "key_pairs"),
    "server_group": (403, "server_groups"),
    "volume": (413, "volumes"),
    "gigabytes": (413, "gigabytes"),
    "snapshot": (413, "snapshots"),
    "backup": (413, "backups"),
    **{kind: (409, kind) for kind in ("network", "subnet", "port", "router", "floatingip")},
    **{kind: (409, kind) for kind in ("security_group", "security_group_rule", "subnetpool", "rbac_policy", "trunk")},
}

Step = Callable[..., None]
STEPS: dict[str, Step] = {}


def step(function: Step) -> Step:
    """Register what ends a state in transition. Timers are stored, so they know it by name."""
    STEPS[function.__name__] = function
    return function


@dataclass(frozen=True)
class Settings:
    duration: float
    durations: Mapping[str, float]
    page_size: int
    soft_delete: bool
    admin: bool
    lacking: frozenset[str] = frozenset()
    """Services, extensions of Neutron, and Swift's `bulk_delete` and `versioned_writes`."""
    project: str = DEFAULT_PROJECT
    """The one whose user `admin` makes an administrator."""


@dataclass(frozen=True)
class Call:
    store: Store
    settings: Settings
    now: float
    project: str
    path: str = ""
    params: Mapping[str, list[str]] = field(default_factory=dict)
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """By their names in lower case."""
    version: int = 0
    """The minor part of the microversion."""
    doomed: str = ""
    """The message with which a fault has its object end in an error state."""
    named_user: str | None = None

    @property
    def user(self) -> str:
        """A project's first user has the project's id."""
        return self.named_user or self.project

    @property
    def is_admin(self) -> bool:
        return self.project == ADMIN_PROJECT or (self.settings.admin and self.project == self.settings.project)

    def require_admin(self, action: str) -> None:
        if not self.is_admin:
            raise Refusal(403, f"Policy does not allow {action} to be performed.", "PolicyNotAuthorized")

    def param(self, name: str) -> str | None:
        return self.params[name][-1] if self.params.get(name) else None

    def stamp(self, suffix: str = "Z") -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(self.now)) + suffix

    def random(self, size: int) -> bytes:
        """Drawn from a counter in the file, so that a seed repeats a run and two processes never collide."""
        draw = f"{self.store.number('salt')} {self.store.add('draws', 1)}"
        return hashlib.shake_128(draw.encode()).digest(size)

    def new_id(self) -> str:
        return str(uuid.UUID(bytes=self.random(16), version=4))

    def new(self, kind: str, fields: Doc, *, within_quota: bool = True) -> Doc:
        """A document, not yet saved, that the project's quota has room for."""
        if within_quota:
            self.check_quota(kind)
        return {"id": self.new_id(), "_kind": kind, "_project": self.project, **fields}

    def owns(self, doc: Doc) -> bool:
        return self.is_admin or bool(doc["_project"] == self.project)

    def sees(self, doc: Doc) -> bool:
        return self.owns(doc) or bool(doc.get("_public")) or self.project in doc.get("_granted", ())

    def get(self, kind: str, id_: str, status: int = 404) -> Doc:
        doc = self.store.get(id_, kind)
        if doc is None or not self.sees(doc):
            raise not_found(kind, id_, status)
        return doc

    def used(self, name: str) -> int:
        return self.store.number(f"used {self.project} {name}")

    def quota(self, name: str) -> int:
        if self.project == ADMIN_PROJECT:
            return -1
        return self.store.number(f"quota {self.project} {name}", self.store.number(f"quota {name}", -1))

    def check_quota(self, name: str, amount: int = 1, used: int | None = None) -> None:
        """`used` is for a quota that is not counted by project."""
        limit = self.quota(name)
        if amount > 0 and 0 <= limit < (used := self.used(name) if used is None else used) + amount:
            status, word = QUOTAS[name]
            message = f"Quota exceeded for {word}: requested {amount}, but already used {used} of {limit}."
            raise Refusal(status, message, "OverQuota")

    def later(self, doc: Doc, state: str, finish: Step, **details: Any) -> None:
        """End `state` by `finish(call, doc, **details)`, in place of whatever the object was waiting for."""
        due = self.now + self.settings.durations.get(state, self.settings.duration)
        self.store.set_timer(Timer(doc["id"], due, finish.__name__, {"doomed": self.doomed, **details}))


def run_timers(store: Store, settings: Settings, now: float) -> None:
    """End the transitions that are due, each at its own time and as the owner of its object."""
    while timer := store.pop_timer(now):
        doc = store[timer.id]
        call = Call(store, settings, timer.due, doc["_project"], doomed=timer.details.pop("doomed"))
        STEPS[timer.step](call, doc, **timer.details)
