"""What is stored between the acceptance of an operation and its end."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from stoker.model.callers import Trust
from stoker.model.changes import Disruption
from stoker.model.history import HistoryEntry
from stoker.model.paths import is_within
from stoker.model.records import Event, Input, Progress, Terms, Verb
from stoker.model.redacted import Redacted

_DEFAULT_MINUTES = 60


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
    """The copies that a stack had when an update began, which a rollback prefers. `Root.settled_input` is its input."""

    key: str
    current: Mapping[str, Mapping[str, Any]] = {}
    """By the key of each copy that was in use: its `path` and its `names`."""
    notes: Mapping[str, Mapping[str, Any]] = {}
    """By a holder's key: its data."""
    input: str | None = None
    """The id of the input that the root wanted then, whether or not it had reached it."""
    open_at: int | None = None
    """The root's epoch when the update began. None once it has every copy, and not only those read so far."""
    unused: tuple[str, ...] = ()
    """The keys of the copies that were read, and were not in use."""


class Scaling(Struct, frozen=True):
    """What a scaling policy has made of a signal."""

    policy: str
    """Its copy's key."""
    size: int
    cooldown: float
    reason: str


class Choices(Redacted, frozen=True):
    """What a plan was made with, for a server's job that makes it again."""

    command: str
    """What to run if it is interrupted."""
    delete_first: tuple[str, ...] = ()
    refresh_names: bool = False
    max_disruption: Disruption = Disruption.DATA_LOSS
    visits_all: bool = False
    owed: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    """The paths that the watcher's heal leaves alone."""
    resized: str | None = None
    """The path of the group, in a resize."""
    names: Mapping[str, str] = {}
    """The id that each name had in the plan."""
    guests: Mapping[str, Mapping[str, Any]] | None = None
    """If they are played: their answers."""


class Request(Redacted, frozen=True, kw_only=True):
    """An operation that a server or a command has accepted, and has not yet concluded."""

    key: str
    serial: int = 0
    """Rises with each request of the tree."""
    stack: str
    path: str
    """Of that stack's holder; empty for the root."""
    verb: Verb
    time: float
    terms: Terms
    user: str = ""
    command: str | None = None
    """Set if a command runs it in its own process: what to run if that is interrupted. No server serves it."""
    first_epoch: int = 1
    """The root's epoch when the operation began. Copies from that epoch on are its own, which a rollback deletes."""
    token: str = ""
    """The caller's, where there is no trust."""
    spare_token: str = ""
    """The caller's, for the one call that a trust cannot make (see `TokenForZaqar`), and to revoke the trust."""
    trust: Trust | None = None
    forbidden_types: tuple[str, ...] | None = None
    """If it brings a caller's input: those that a policy file keeps from the caller."""
    input: str | None = None
    """The id of the root's new input."""
    edit: Edit | None = None
    snapshot: str | None = None
    scaling: Scaling | None = None
    adopting: Mapping[str, Any] | None = None
    """By path: an existing object's `id` and `notes`, or a holder's `members`."""
    approval: Mapping[str, Sequence[str]] | None = None
    """The changes that its caller was shown. A job plans again, and may do no more than these."""
    approved_losses: tuple[str, ...] | None = None
    """With an approval: the keys of the only copies that it may lose, and the ids of the parts that go with them."""
    choices: Choices | None = None
    """Set if a server runs it for a command or the console, whose user has agreed to a plan."""
    heals: bool = False
    resizes: bool = False
    """A command's resize of one group. Like a heal, it keeps the input and the edits of nested stacks."""
    abandons: bool = False
    observes: bool = False
    cancels: bool = False
    """It only stops the requests that it supersedes."""
    reason: str = ""
    """What a rollback follows on."""
    owed: tuple[str, ...] = ()
    """For `Root.owed`."""
    entry: HistoryEntry | None = None
    """What the history will say of it, as far as that is known."""
    taken: bool = False
    """What it wants has become the tree's wanted state."""

    @property
    def converges(self) -> bool:
        return self.verb.converges

    @property
    def resuming_command(self) -> str | None:
        """Set for whatever a command has asked for, whether it runs that itself or has a server do so."""
        return self.choices.command if self.choices else self.command

    @property
    def is_expiry(self) -> bool:
        """Whether it deletes the kept copies whose time is over."""
        return self.verb is Verb.DISCARD and self.snapshot is None

    @property
    def seconds(self) -> float:
        """How long it may take."""
        return 60 * (_DEFAULT_MINUTES if self.terms.timeout_minutes is None else self.terms.timeout_minutes)

    @property
    def deadline(self) -> float:
        return self.time + self.seconds

    def supersedes(self, older: "Request") -> bool:
        """An update of a stack does not supersede one of a stack nested in it. One walk serves both."""
        if older.command:  # Whoever asks holds the root's lock, so that command is gone.
            return older.key != self.key and self.verb is not Verb.DISCARD
        if not self.converges or self.serial <= older.serial or not is_within(older.path, self.path):
            return False
        if older.verb is Verb.DISCARD:
            return self.verb is Verb.DELETE
        if self.resuming_command or self.cancels or older.path == self.path:
            return True
        return not (self.verb is older.verb is Verb.UPDATE)


class Cancellation(Struct, frozen=True):
    """A command's order to stop the request with this key, in whichever process runs it."""

    key: str
    verb: Verb
    """The request's, since its rollback has the same key."""
    user: str
    rollback: bool = False
    interrupts: bool = False
    """It stands for Ctrl-C in the command that a server runs the request for."""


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
