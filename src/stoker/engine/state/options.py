"""What an operation is asked to do: its mode, the part of the tree that it covers, and its settings."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from msgspec import Struct, field

from stoker.model.changes import Disruption
from stoker.model.paths import is_within, lineage, parent
from stoker.model.records import Copy, Input


class Update(Struct, frozen=True):
    """Brings the tree to its input. A create and a destroy are updates too."""

    stored_template: bool = False
    """The user has given no template, so the plan must not undo a move, an adoption or a release."""
    assumed_parameters: Mapping[str, Any] = {}
    """Values, perhaps unknown, that stand in for the root's own. Such a plan is never applied."""


class Heal(Struct, frozen=True):
    """Repairs what is broken, missing or marked, using the stored input."""

    excluded: frozenset[str] = frozenset()
    """The paths to leave as they are, with their contents."""


class Rollback(Struct, frozen=True):
    """Undoes a failed operation."""

    restoring: Mapping[str, Mapping[str, Any]]
    """The copies that were current before that operation, as its `Baseline` has them."""


class Adopt(Struct, frozen=True):
    """Takes over existing objects instead of creating them."""

    objects: Mapping[str, Mapping[str, Any]]
    """By path: an object's `id`, `notes` and the `names` that it was made with, or a group's `members`."""
    from_heat: bool = False
    """They belong to a live stack in Heat, whose ids and addresses stay in use.

    Its objects may also have the `ids` that some properties mean, the `properties` that an unfinished update has left
    them with, or the `failure` of their create.
    """
    is_unfinished: bool = False
    """Heat's create or update has failed, so a resource without an object is one that it never came to."""
    as_owner: bool = False
    """The calls are made as the user who made the stack, whose key pairs it has."""


class Validate(Struct, frozen=True):
    """Only checks the input. Nothing will be applied, so what is valid but unsupported is only a warning."""

    offline: bool = False


Mode: TypeAlias = Update | Heal | Rollback | Adopt | Validate


class Scope(Struct, frozen=True, kw_only=True):
    """Which stacks an operation works on, by their holders' paths. The root's path is empty."""

    focus: Mapping[str, float] = field(default_factory=lambda: {"": math.inf})
    """The stacks to update, each with the time at which that was requested."""
    dropping: frozenset[str] = frozenset()
    """The stacks in focus that are to be deleted."""
    abandoning: frozenset[str] = frozenset()
    """The stacks whose records are deleted while their objects stay in the cloud."""
    resizing: frozenset[str] = frozenset()
    """The groups in focus that only change their size. Their healthy members are left alone."""
    only_size: bool = False
    """When resizing, leave marked and broken members alone too."""
    put_off: frozenset[str] = frozenset()
    """The stacks whose own update is outstanding, and continues after this one."""

    @classmethod
    def of_resize(cls, group: str, asked_at: float) -> "Scope":
        return cls(focus={group: asked_at}, resizing=frozenset({group}), only_size=True)

    @property
    def is_whole(self) -> bool:
        return "" in self.focus

    def covers(self, path: str) -> bool:
        """Whether the resource is in a stack in focus, at any depth."""
        return self.is_whole or any(holder in self.focus for holder in lineage(parent(path)))

    def leaves_for_later(self, path: str) -> bool:
        return any(is_within(path, it) for it in self.put_off) and not self.covers(path)

    def predates_request(self, copy: Copy) -> bool:
        """If not, an earlier try of the same request has made the copy."""
        if len(self.focus) == 1:
            return copy.created < min(self.focus.values())
        asked = (self.focus[holder] for holder in ("", *lineage(parent(copy.path))) if holder in self.focus)
        return copy.created < max(asked, default=min(self.focus.values()))


class Options(Struct, frozen=True):
    mode: Mode = Update()
    scope: Scope = Scope()
    delete_first: frozenset[str] = frozenset()
    refresh_names: bool = False
    max_disruption: Disruption = Disruption.DATA_LOSS
    observing: bool = False
    """Ask the cloud about every object, not only those in doubt."""
    is_agreed: bool = False
    """It makes a plan again that a user was shown, and of which a part may be done."""
    unprivileged: bool = False
    """The caller lacks the admin role, which some types need."""
    forbidden_types: frozenset[str] = frozenset()
    """Those of which a server's policy file lets the caller make or change no resource."""
    first_epoch: int | None = None
    """The root's epoch when the operation began. A rollback has that of the operation which it undoes."""
    settled: Input | None = None
    """The last input that the root reached. Reasons compare against it, and members that await their batch use it."""
    visits_all: bool = True
    """If not, a plan may leave out the resources that it can tell are unchanged, and need not read their records."""
    owed: frozenset[str] = frozenset()
    """The paths whose changes are left for a later apply."""
    is_guarded: bool = True
    """If not, the plan is made only to choose a part of it."""
    keep_old: float | None = None
    """For how many seconds the servers and volumes that it replaces or drops are kept."""
    revision: int | None = None
    """The one that it goes back to, perhaps with other parameters."""
    returning_to: int | None = None
    """If its input was reached before: the root's epoch then. What was put aside since may be taken back."""

    @property
    def healing(self) -> bool:
        return isinstance(self.mode, Heal)

    @property
    def rolling_back(self) -> bool:
        return isinstance(self.mode, Rollback)

    @property
    def validating(self) -> bool:
        return isinstance(self.mode, Validate)

    @property
    def offline(self) -> bool:
        return isinstance(self.mode, Validate) and self.mode.offline

    @property
    def importing(self) -> bool:
        return isinstance(self.mode, Adopt) and self.mode.from_heat

    @property
    def restoring(self) -> Mapping[str, Mapping[str, Any]]:
        return self.mode.restoring if isinstance(self.mode, Rollback) else {}

    @property
    def excluded(self) -> frozenset[str]:
        return self.mode.excluded | self.owed if isinstance(self.mode, Heal) else self.owed

    @property
    def only_repairs(self) -> bool:
        """Whether it returns to an earlier state, and so skips what a type asks for on every update."""
        return isinstance(self.mode, Heal | Rollback)

    @property
    def input_is_in_use(self) -> bool:
        """Whether the objects were made from this input already, so that refusing a flaw in it would help nobody."""
        return isinstance(self.mode, Heal | Rollback | Adopt)

    @property
    def is_maintenance(self) -> bool:
        """Whether it is a heal or a resize. Those use the stored template, but nobody has asked to apply that."""
        return self.healing or bool(self.scope.resizing)

    @property
    def is_partial(self) -> bool:
        """Whether some resources are frozen, and so may never have been made."""
        return not self.scope.is_whole or bool(self.excluded)

    def adopted(self, path: str) -> Mapping[str, Any]:
        """What exists already for the resource at this path. Empty if nothing does."""
        return self.mode.objects.get(path, {}) if isinstance(self.mode, Adopt) else {}

    def deletes_first(self, path: str) -> bool:
        return bool(self.delete_first) and not self.delete_first.isdisjoint(lineage(path))
