"""What a plan has learnt about the whole tree. The apply steers by it, and is held to it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

from stoker.engine.converge.wanted import Wanted
from stoker.model.changes import Change, Roll
from stoker.model.errors import Problem
from stoker.model.paths import is_within
from stoker.model.records import Health
from stoker.resources.base import ResourceType
from stoker.resources.roles import Callback
from stoker.template import Definition

if TYPE_CHECKING:
    from stoker.engine.converge.tree import Tree

Lookup: TypeAlias = tuple[str, str]
"""A kind of look-up and a name."""


class Course(Struct):
    changes: dict[str, Change] = {}
    warnings: list[Problem] = []
    shortfalls: list[Problem] = []
    """The quotas that an apply would exceed, and so is refused for."""
    inferred: dict[str, dict[str, None]] = {}
    """By path: the other paths that it waits for, in order."""
    links: dict[tuple[str, Lookup], str] = {}
    """By path and look-up: the resource of the tree that has that name."""
    names: dict[str, str] = {}
    """The id that each name of a changing resource resolved to, by a description of the name."""
    offered: set[Lookup] = set()
    """The names that the tree's own resources have."""
    doomed: set[str] = set()
    """The keys of the copies that go."""
    first: set[str] = set()
    """Those of them that go before their successor is made."""
    wiped: set[str] = set()
    """The paths whose copy stays and loses its data. A change's disruption also counts the copies that go."""
    losses: set[str] = set()
    """The keys of the copies and snapshots whose loss the plan calls `data-loss`. No other passes the gate."""
    left: set[str] = set()
    """The doomed copies that stay on record and in the cloud, because a rollback spares them."""
    updated: dict[str, tuple[str, ...]] = {}
    """By the key of each copy that is updated in place: the ids that it will refer to."""
    taken_along: dict[str, str] = {}
    """By id: the path whose delete takes along an object that was meant to stay."""
    with_side_loss: set[str] = set()
    """The doomed copies whose delete takes such an object along, or forgets one that stays in the cloud."""
    yields: set[tuple[str, str]] = set()
    """The key and the claim, where a copy that stays gives a claim up."""
    health: dict[str, Health] = {}
    """By key, for the copies that were observed."""
    policies: dict[str, str] = {}
    """By key: the deletion policy that a replaced copy's resource has now, which is the user's last word on it."""
    external_ids: set[tuple[str, bool]] = set()
    """The objects that must not be deleted: external ones, and in a rollback any that the stack was only given."""
    children: dict[str, Mapping[str, Any]] = {}
    """By a holder's key: what it noted about its child."""
    forbidden: dict[str, str] = {}
    """By key: the restricted action that the copy is certain to need, or the change of its `external_id`."""
    rolls: dict[str, Roll | None] = {}
    """By a group's path; None if it needs no batches. For a group that is not here, the apply settles that."""
    spares: dict[str, tuple[int, ...]] = {}
    """By a group's path: which of its spare members it makes."""
    relieved: dict[str, tuple[str, ...]] = {}
    """By a group's path: the members that give way to new ones, which serve as its spares and then stay."""
    abandoning: frozenset[str] = frozenset()
    expected: dict[str, int] = {}
    """By a wait condition's key: the fresh signals that a heal waits for."""
    callbacks: dict[str, Callback] = {}
    """By path, for the steps that have one."""
    needs_cloud: bool = False
    constants: dict[tuple[Definition, ResourceType], Wanted] = {}
    """What each definition without a function comes to, in whichever stack."""
    at_rest: "Tree | None" = None
    """The plan's own tree, if no resource has a step to take. The apply would only open the same again."""

    def lets_go(self, key: str, physical_id: str) -> bool:
        """Whether the copy's update ends its reference to this object."""
        return key in self.updated and physical_id not in self.updated[key]

    def abandons(self, path: str) -> bool:
        return bool(self.abandoning) and any(is_within(path, stack) for stack in self.abandoning)
