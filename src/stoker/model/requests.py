"""What a server stores between a caller and the job that serves it."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from stoker.model.callers import Trust
from stoker.model.paths import is_within
from stoker.model.records import Event, Input, Progress, Terms, Verb
from stoker.model.redacted import Redacted


class Edit(Struct, frozen=True):
    """What the nested stack with this id was given directly. It holds until a stack above is updated."""

    key: str
    path: str
    input: Input
    """With no template, the holder's stays."""
    whole: bool
    """If not, it overlays what the holder passes down."""


class SettledEdit(Struct, frozen=True):
    """The last edit that the nested stack with this id reached, where a rollback goes."""

    key: str
    edit: Edit


class Baseline(Redacted, frozen=True):
    """What the stack with this id had when an update of it began, and what a rollback goes back to."""

    key: str
    current: Mapping[str, Mapping[str, Any]] = {}
    """By the key of each copy that was in use: its `path` and its `names`."""
    notes: Mapping[str, Mapping[str, Any]] = {}
    """By a holder's key: its data."""
    epoch: int = 1
    """The root's, when a server took up the last update. Its rollback spares what is older."""


class Scaling(Struct, frozen=True):
    """What a scaling policy has made of a signal."""

    policy: str
    """Its copy's key."""
    size: int
    cooldown: float
    reason: str


class Request(Redacted, frozen=True, kw_only=True):
    """An operation that a server has accepted, and has not yet concluded."""

    key: str
    serial: int = 0
    """Rises with each request of the tree."""
    stack: str
    path: str
    """Of that stack's holder; empty for the root."""
    verb: Verb
    time: float
    terms: Terms
    token: str = ""
    """The caller's, where there is no trust."""
    trust: Trust | None = None
    input: str | None = None
    """The id of the root's new input."""
    edit: Edit | None = None
    snapshot: str | None = None
    scaling: Scaling | None = None
    adopting: Mapping[str, Any] | None = None
    """By path: an existing object's `id` and `notes`, or a holder's `members`."""
    approval: Mapping[str, Sequence[str]] | None = None
    """With one, the update is a heal, which may do no more than its caller was shown."""
    approved_losses: tuple[str, ...] | None = None
    """With an approval: the keys of the only copies that it may lose, and the ids of the parts that go with them."""
    abandons: bool = False
    observes: bool = False
    cancels: bool = False
    """It only stops the requests that it supersedes."""
    reason: str = ""
    """What a rollback follows on."""
    taken: bool = False
    """What it wants has become the tree's wanted state."""

    @property
    def converges(self) -> bool:
        return self.verb.converges

    def supersedes(self, older: "Request") -> bool:
        """An update from above only takes an older one along: that is concluded when its own stack is done."""
        if not self.converges or self.serial <= older.serial or not is_within(older.path, self.path):
            return False
        if older.verb is Verb.DISCARD:
            return self.verb is Verb.DELETE
        return older.path == self.path or self.cancels or not (self.verb is older.verb is Verb.UPDATE)


class Hook(Struct, frozen=True):
    """A pause before or after a resource's step. `event` is the one that announced it."""

    key: str
    event: Event
    cleared: bool = False


def hook_key(stack: str, resource: str, hook: str) -> str:
    return f"{stack}/{resource}/{hook}"


class Snapshot(Redacted, frozen=True, kw_only=True):
    key: str
    name: str | None
    input: str
    created: float
    verb: Verb = Verb.CREATE
    progress: Progress = Progress.IN_PROGRESS
    reason: str = ""
    edits: tuple[Edit, ...] = ()
    arrived: tuple[str, ...] = ()
    """The paths that a move or an adoption has filled since it was taken."""
    resources: Mapping[str, Mapping[str, Any]] = {}
    """By path: its `type`, `kind` and `id`; a leaf's `token` and what was `saved`; a holder's notes on its `child`."""
