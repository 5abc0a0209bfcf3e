"""A finished plan. It is frozen: an apply follows it, is held to it, and keeps its own progress."""

from collections.abc import Mapping

from msgspec import Struct

from stoker.engine.converge.unchanged_tree import UnchangedTree
from stoker.engine.converge.walk_hints import EMPTY, WalkHints
from stoker.model.changes import Change, Roll
from stoker.model.errors import Problem
from stoker.model.paths import is_within
from stoker.model.records import Finding, Health
from stoker.model.sites import Place
from stoker.resources.base import ResourceType
from stoker.resources.holder_notes import ChildNotes
from stoker.resources.roles import Callback
from stoker.resources.wanted import Wanted
from stoker.template import Definition


class Removals(Struct, frozen=True, kw_only=True):
    """What becomes of the copies that no resource has chosen. `OldCopies` has the rules that read this."""

    doomed: frozenset[str] = frozenset()
    """The keys of those copies."""
    first: frozenset[str] = frozenset()
    """The doomed copies that are deleted before their successor is made."""
    left: frozenset[str] = frozenset()
    """The doomed copies that stay on record and in the cloud, because a rollback spares them or they were kept."""
    keeping: Mapping[str, float] = EMPTY
    """The doomed copies that are put aside in place of being deleted, each with the time until which it is kept."""
    expired: frozenset[str] = frozenset()
    """The kept copies that are deleted before anything else. The plan that kept them has announced that."""
    with_side_loss: frozenset[str] = frozenset()
    """The doomed copies whose delete takes another object along, or forgets one that stays in the cloud."""
    taken_along: Mapping[str, str] = EMPTY
    """By the id of an object that was meant to stay: the path whose delete takes it along."""
    updated: Mapping[str, tuple[str, ...]] = EMPTY
    """By the key of each copy that is updated in place: the ids that it will refer to."""
    yields: frozenset[tuple[str, str]] = frozenset()
    """A copy's key and a claim, for each claim that is handed over."""
    before_write: Mapping[str, tuple[tuple[str, str], ...]] = EMPTY
    """By path: the copies in the way of its step, as keys with the claims that they hand over. With none, one goes."""
    before_delete: Mapping[str, tuple[tuple[str, str], ...]] = EMPTY
    """Likewise, by the key of a doomed copy."""
    health: Mapping[str, Health] = EMPTY
    """By key, for the copies that were observed."""
    policies: Mapping[str, str] = EMPTY
    """By key: the deletion policy that a replaced copy's resource has now. It overrides the recorded one."""
    external_ids: frozenset[tuple[str, bool, Place]] = frozenset()
    """The objects that must not be deleted, as an id and whether it is an attachment's.

    These are the external ones, and in a rollback any that the stack was only given.
    """
    abandoning: frozenset[str] = frozenset()
    """The paths of the stacks whose objects stay in the cloud."""

    def lets_go(self, key: str, physical_id: str) -> bool:
        """Whether the copy's update ends its reference to this object."""
        return key in self.updated and physical_id not in self.updated[key]

    def abandons(self, path: str) -> bool:
        return bool(self.abandoning) and any(is_within(path, stack) for stack in self.abandoning)


class ExecutionPlan(Struct, frozen=True, kw_only=True):
    # What the user is shown, and agrees to.
    changes: Mapping[str, Change] = EMPTY
    """By path, in tree order."""
    warnings: tuple[Problem, ...] = ()
    shortfalls: tuple[Problem, ...] = ()
    """What the cloud as it is now would refuse: a quota, a broken object, or one in the way. No runner applies that."""
    losses: frozenset[str] = frozenset()
    """The keys of the copies and snapshots whose loss the plan calls `data-loss`. The apply may lose no other."""
    wiped: frozenset[str] = frozenset()
    """The paths whose copy stays and loses its data."""
    names: Mapping[str, str] = EMPTY
    """The id that each name in a changing resource resolved to, by a description of the name."""

    # What the apply needs from its surroundings.
    needs_cloud: bool = False
    callbacks: Mapping[str, Callback] = EMPTY
    """By path, for the steps that give out Stoker's address."""

    # How the apply goes about it.
    findings: tuple[Finding, ...] = ()
    """What the plan has found of the objects that its steps touch. The apply records that first, as a check would."""
    hints: WalkHints = WalkHints()
    removals: Removals = Removals()
    rolls: Mapping[str, Roll | None] = EMPTY
    """By a group's path; None if it needs no batches. The apply works them out for a group that is not here."""
    children: Mapping[str, ChildNotes] = EMPTY
    """By a holder's key: the notes on its nested stack that it is to record."""
    forbidden: Mapping[str, str] = EMPTY
    """By key: the restricted action that the copy is certain to need, or `external_id` if that changes."""
    leaves_users: bool = False
    """Something outside its focus uses or may await what it changes, and follows only in an update of the root."""
    expanded: tuple[int, int] | None = None
    """For `Root.expanded`."""
    has_warnings: bool = False
    """Whether any of its warnings is about the templates, and so would come again."""
    read: frozenset[str] | None = None
    """The keys of the copies that it has read, unless it has visited the whole tree."""

    # Work that the apply need not repeat.
    constants: Mapping[tuple[Definition, ResourceType], Wanted] = EMPTY
    """The value of each definition that has no function in it."""
    unchanged: UnchangedTree | None = None
    """Set if no resource has a step to take."""

    @property
    def webhooks(self) -> tuple[str, ...]:
        """The paths that get one."""
        return tuple(path for path, callback in self.callbacks.items() if callback is Callback.WEBHOOK)
