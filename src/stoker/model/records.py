"""What is stored about a tree."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Protocol

from msgspec import Struct

from stoker.model.callers import Trust
from stoker.model.history import Move
from stoker.model.paths import is_within, lineage
from stoker.model.redacted import Redacted
from stoker.model.sites import HOME, Site


class Input(Redacted, frozen=True):
    """Everything that a root is made from. `template` and `environments` are keys of `files`."""

    template: str
    files: Mapping[str, str]
    environments: tuple[str, ...] = ()
    parameters: Mapping[str, Any] = {}

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values())) + len(str(self.parameters))


class Verb(StrEnum):
    """What an operation or a step does."""

    CREATE = "CREATE"
    UPDATE = "UPDATE"
    DELETE = "DELETE"
    ROLLBACK = "ROLLBACK"
    CHECK = "CHECK"
    SUSPEND = "SUSPEND"
    RESUME = "RESUME"
    SNAPSHOT = "SNAPSHOT"
    RESTORE = "RESTORE"
    ADOPT = "ADOPT"
    SIGNAL = "SIGNAL"
    DISCARD = "DISCARD"
    """Deletes a snapshot, or the kept copies whose time is over. No stack shows it as its status."""
    INIT = "INIT"
    """Nothing yet: what a resource shows before its first step."""

    @property
    def converges(self) -> bool:
        """Whether it walks towards an input, and does not just act on what there is."""
        return self not in (Verb.CHECK, Verb.SUSPEND, Verb.RESUME, Verb.SNAPSHOT, Verb.DISCARD)


class Progress(StrEnum):
    IN_PROGRESS = "IN_PROGRESS"
    COMPLETE = "COMPLETE"
    FAILED = "FAILED"


class Health(StrEnum):
    HEALTHY = "healthy"
    MISSING = "missing"
    BROKEN = "broken"
    DRIFTED = "drifted"
    UNKNOWN = "unknown"


class Terms(Struct, frozen=True, kw_only=True):
    """What a caller sets beside the input."""

    tags: tuple[str, ...] = ()
    timeout_minutes: float | None = None
    rollback: bool = False


class LockOwner(Struct, frozen=True):
    """Who has taken a root's lock, where and when."""

    user: str
    host: str
    pid: int
    since: float


class Root(Redacted, frozen=True, kw_only=True):
    id: str
    project: str
    """Whose stack this is within the store."""
    name: str
    cloud: str
    account: tuple[str, str] | None = None
    """The project id and region in the cloud, from the first login on."""
    epoch: int = 0
    verb: Verb = Verb.CREATE
    progress: Progress = Progress.IN_PROGRESS
    reason: str = ""
    input: str | None = None
    """The id of the input that is wanted."""
    settled_input: str | None = None
    """The id of the last input that was reached, where a rollback goes."""
    parameters: Mapping[str, Any] = {}
    given: tuple[str, ...] = ()
    """The parameters that did not take their default."""
    outputs: Mapping[str, Any] = {}
    secret_outputs: tuple[str, ...] = ()
    output_errors: Mapping[str, str] = {}
    """Why each output that could not be worked out is null."""
    changeable_outputs: tuple[str, ...] | None = None
    """Those that every operation works out again, since they read what other resources change. None if not known."""
    owner: str = ""
    """The name of the user who asked a server, or Heat, for it."""
    forbidden_types: tuple[str, ...] = ()
    """Those that a policy file kept from whoever gave it its input. They hold for a signal and for a heal."""
    trust: Trust | None = None
    former_trusts: tuple[Trust, ...] = ()
    """One may have stayed for a service's sake, so the stack's delete revokes them again."""
    may_pass_trust_on: bool = False
    """It has written to a service that may make trusts of its own from the stack's, as Aodh does."""
    terms: Terms = Terms()
    created: float = 0
    updated: float = 0
    visited: float = 0
    """When the last update that completed began. Every holder made before then counts as updated by it."""
    stirred: bool = False
    """It was last updated only because it reads a nested stack that changed."""
    followers: tuple[str, ...] = ()
    """The paths that an unfinished update of a nested stack has begun to change, because they read that stack."""
    protected: tuple[str, ...] = ()
    """The paths at and below which nothing may be deleted, replaced or wiped."""
    arrived: tuple[str, ...] = ()
    """The paths that a move or an adoption has filled since the last complete apply."""
    departed: tuple[str, ...] = ()
    """Likewise, those that a move or a release has emptied."""
    suspended: tuple[str, ...] = ()
    """The paths of the stacks that were told to suspend, and not to resume since. The root's own is empty."""
    locked_by: LockOwner | None = None
    """The last to take the lock, who may have let go of it since."""
    healing: bool = False
    """If it is not settled, then only because of a heal."""
    followed_input: str | None = None
    """The id of the input that all its records follow, but for those that are not at rest. None during an apply."""
    expanded: tuple[int, int] | None = None
    """At least the nodes and the bytes that its values count against the limits. Each partial plan adds its own."""
    has_warnings: bool = False
    """Its templates have had warnings since the last plan that visited them all, or in that plan."""
    has_left_settled: bool = False
    """A partial apply, or the moves of an unfinished one, have changed what no rollback may change back."""
    moves_done: tuple[Move, ...] = ()
    """The entries of moves files whose old path is in use again, and that would otherwise be carried out twice."""
    owed: tuple[str, ...] = ()
    """The paths whose changes the last apply was told to leave out."""
    selected_by: tuple[str, ...] = ()
    """The options that told it so."""
    keep_old: float | None = None
    """The `--keep-old` of an apply that has not completed, which holds for the run that goes on with it."""
    back_to: int | None = None
    """Likewise its `--revision`."""
    kept_until: float | None = None
    """When to look next for kept copies whose time is over. None if there is no kept copy."""
    is_imported: bool = False
    is_in_heat: bool = False
    """It was imported, and Heat's stack is not wholly retired."""
    unknown_parameters: tuple[str, ...] = ()
    """The hidden parameters that an import could not recover. Its records have a placeholder for each."""

    @property
    def is_settled(self) -> bool:
        """Whether the last walk towards an input got as far as it was asked to. A check or the like does not count."""
        is_reached = self.input == self.settled_input or bool(self.owed)
        return is_reached and (self.progress is Progress.COMPLETE or not self.verb.converges)

    @property
    def rearranged(self) -> bool:
        """Whether a move, an adoption, a release or a partial apply has made the settled input untrue."""
        return bool(self.arrived or self.departed or self.has_left_settled)

    def protection_of(self, path: str) -> str | None:
        """The protected path that covers this one, if any does."""
        return next((it for it in lineage(path) if it in self.protected), None) if self.protected else None

    def is_suspended(self, path: str) -> bool:
        return any(is_within(path, stack) for stack in self.suspended)

    @property
    def is_deleted(self) -> bool:
        return self.verb is Verb.DELETE and self.progress is Progress.COMPLETE


class Outline(Redacted, frozen=True, kw_only=True):
    """What the stack with this id declares, and how its last operation went."""

    key: str
    name: str
    path: str = ""
    parent: str | None = None
    """None for the root, whose status and parameters are in its own record."""
    file: str = ""
    """Its template's; empty for a group's members."""
    resources: Mapping[str, list[str]] = {}
    """By name: the type, then the names of the siblings that it depends on."""
    given: Mapping[str, Any] = {}
    """Its parameters, or the properties of its group, with secrets masked."""
    output_errors: Mapping[str, str] = {}
    verb: Verb = Verb.CREATE
    progress: Progress = Progress.IN_PROGRESS
    reason: str = ""
    created: float = 0
    updated: float = 0
    visited: float = 0
    stirred: bool = False
    waits: bool = False
    """It is a member of a group, and its batch of a rolling update has not begun."""
    diverged: bool = False
    """An update by its own id has begun and not completed, so its contents may follow neither input."""
    deleted: float | None = None

    @property
    def is_at_rest(self) -> bool:
        """Whether an operation that does not come to this stack need not know of it."""
        return bool(self.deleted) or (self.progress is Progress.COMPLETE and not (self.waits or self.diverged))


class LastUpdate(Redacted, frozen=True):
    """What the last operation that updated a copy has changed, which is all that its rollback may change back."""

    epoch: int
    former: Mapping[str, Any]
    """The value that each property had before. None if it was not set."""
    wiped: bool = False


class Spared(StrEnum):
    """What the stored template would do to a copy, and a rollback did not."""

    NO = "no"
    DELETE = "delete"
    CHANGE = "change"
    """A replacement or a wipe."""


class Kept(Struct, frozen=True):
    """The terms on which an old copy is kept in place of being deleted."""

    until: float
    epoch: int
    """The root's, when it was put aside."""
    is_aside: bool = True
    """If not, an operation that has not completed is putting it aside, or taking it back."""
    is_unhealthy: bool = False
    """It was marked or broken, so only a rollback takes it back."""
    is_superseded: bool = False
    """Another resource was moved to its path, and does not take it along when it moves on."""


class Copy(Redacted, frozen=True, kw_only=True):
    """One physical object of a resource, with the properties and edges that it was made with."""

    key: str
    """Unique and unguessable. It is also the token that the create carries."""
    stack: str
    """The id of the stack that it is in: the root's, or its holder's."""
    path: str
    type: str
    """As the template spells it."""
    kind: str
    """The name of the type that implements it."""
    serial: int
    """Rises with each copy of the tree."""
    physical_name: str
    site: Site = HOME
    """Where its object is. For a holder, where those of its stack are."""
    id: str | None = None
    ready: bool = False
    """Its create has completed."""
    epoch: int = 0
    """The root's, when it was asked for. That tells which operation made it."""
    last_update: LastUpdate | None = None
    """Only for one that holds data."""
    spared: Spared = Spared.NO
    kept: Kept | None = None
    current: bool = False
    """It is the copy that the resource's readers see."""
    properties: Mapping[str, Any] = {}
    """After defaults, coercion, old spellings and name-to-id. A property that is not set is absent."""
    secrets: tuple[str, ...] = ()
    """The properties that hold something secret."""
    names: Mapping[str, str] = {}
    """The id that each name first resolved to, by `kind:name`."""
    metadata: Mapping[str, Any] = {}
    policy: str = "Delete"
    """Its deletion policy."""
    hooks: tuple[str, ...] = ()
    """Those on its delete, which no template may be left to name."""
    external: bool = False
    attributes: Mapping[str, Any] = {}
    """As its readers see them. Only its own update changes them, so an unchanged input stays unchanged."""
    live: Mapping[str, Any] = {}
    """The attributes that other resources change, as the root's outputs last read them."""
    data: Mapping[str, Any] = {}
    """Its type's own notes."""
    needs: tuple[str, ...] = ()
    """The paths that it depends on."""
    uses: tuple[str, ...] = ()
    """The ids of the cloud objects that its properties refer to."""
    seeking: tuple[str, ...] = ()
    """Further claims that it may hold: those of an unfinished update, or of an attachment that it could not drop."""
    lent: tuple[str, ...] = ()
    """The claims that it has handed over to another copy, or has begun to."""
    formerly: tuple[str, ...] = ()
    """Where it was before each move, as `stack name/stack id/name`. Its guests go on calling it that."""
    verb: Verb = Verb.CREATE
    """The last thing that was done to it."""
    error: str = ""
    """Why that failed."""
    created: float = 0
    updated: float = 0

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_aside(self) -> bool:
        """Whether it is only kept. Then it is no part of its stack."""
        return self.kept is not None and self.kept.is_aside


class Intent(Struct, frozen=True):
    """A cloud write to the copy with this key, which may or may not have been made."""

    key: str
    verb: Verb
    changed: tuple[str, ...] = ()
    """For an update, the properties that may hold neither their old nor their new value."""
    note: str = ""
    """Why it is due, if it has not begun yet."""


class Tombstone(Struct, frozen=True):
    """A create that went unanswered, and may yet land."""

    key: str
    copy: Copy
    since: float
    twins: tuple[str, ...] = ()
    """The ids of the twins whose delete has begun. Nova lists no soft-deleted server, so a search would miss it."""
    is_left_to_parent: bool = False
    """It is of no create, but of an object whose delete failed. It is tried again until the parent has taken it."""


class Mark(Struct, frozen=True):
    """An order to replace the copy with this key."""

    key: str
    reason: str = "marked unhealthy"


class Drift(Struct, frozen=True):
    """One property that the object does not have as it was declared, as JSON that is safe to show."""

    property: str
    wanted: Any
    found: Any
    mendable: bool = True


class Finding(Struct, frozen=True):
    """What a check saw on the copy with this key."""

    key: str
    path: str
    finding: Health
    detail: str
    drift: tuple[Drift, ...] = ()


class Clearance(Struct, frozen=True):
    """A caller's word that the copy with this key is healthy after all."""

    key: str
    reason: str
    time: float


class Record(Protocol):
    """Anything that is stored under a root."""

    @property
    def key(self) -> str: ...


class Event(Struct, frozen=True):
    time: float
    stack: str
    path: str
    """Empty for an event of the stack itself."""
    type: str
    id: str | None
    verb: Verb
    progress: Progress
    reason: str = ""
    operation: str = ""
    """Its id in the history. A guest's signal, a command's check and the watcher's decisions have none."""

    @property
    def status(self) -> str:
        return f"{self.verb}_{self.progress}"

    @property
    def ends_a_stack(self) -> bool:
        return not self.path and self.progress is not Progress.IN_PROGRESS
