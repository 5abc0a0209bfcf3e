"""The watcher's settings, its decisions, and what it remembers of a stack."""

from enum import StrEnum

from msgspec import Struct

from stoker.model.changes import Action
from stoker.model.records import Health


class Decision(StrEnum):
    SKIPPED = "skipped"
    UNCONFIRMED = "unconfirmed"
    LEFT = "left"
    WAITING = "waiting"
    PAUSED = "paused"
    REFUSED = "refused"
    HEALING = "healing"
    HEALED = "healed"
    FAILED = "failed"
    EXPIRED = "expired"


class WatchEvent(Struct, frozen=True):
    """One decision of the watcher. The path is empty for the whole stack."""

    time: float
    path: str
    decision: Decision
    reason: str
    stack: str = ""


class WatchSettings(Struct, frozen=True):
    """The times are in seconds."""

    interval: float
    budget: int | None = None
    max_disruption: str | None = None
    timeout: float = 3600

    def describe(self) -> str:
        budget = "" if self.budget is None else f", budget {self.budget}"
        limits = f"max disruption {self.max_disruption}{budget}, time-out {self.timeout / 60:g} min"
        return f"every {self.interval:g} s, {limits}"


class Tries(Struct, frozen=True):
    """How often in a row a resource's heal was tried, and when the pause after the last try ends."""

    path: str
    count: int
    until: float


class Suspect(Struct, frozen=True):
    """What a first look has found, and a second must confirm."""

    path: str
    finding: Health


class Healing(Struct, frozen=True):
    """What the heal that is under way does to a resource."""

    path: str
    action: Action


class WatchMemory(Struct, frozen=True):
    """All that the watcher carries from one step to the next. So any process can take the next."""

    tries: tuple[Tries, ...] = ()
    last: tuple[WatchEvent, ...] = ()
    """The last decision for each path that is still unhealthy."""
    suspects: tuple[Suspect, ...] = ()
    epoch: int = 0
    """The root's, when the suspects were found."""
    healing: tuple[Healing, ...] = ()


class Watch(Struct, frozen=True):
    """The order that a server watch the root with this id."""

    key: str
    settings: WatchSettings
    user: str
    since: float
    """Who gave it, and when."""
    public_url: str | None = None
    """That of the last server that dealt with it, for a worker, which has none to give to guests."""
    memory: WatchMemory = WatchMemory()
    operation: str | None = None
    """The id of the heal that is under way."""
