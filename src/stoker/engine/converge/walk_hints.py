"""What one walk has learnt about the whole tree, and the next needs from its start. The last one is the apply."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

from msgspec import Struct

from stoker.engine.converge.decide import Displaced
from stoker.model.paths import lineage
from stoker.model.records import Intent

Lookup: TypeAlias = tuple[str, str]
"""A kind of look-up, such as `neutron.network`, and a name."""

EMPTY: Mapping[Any, Any] = MappingProxyType({})


class ExpectedSignals(Struct, frozen=True):
    """A heal makes a server again, so the wait condition that it reports to must wait again."""

    count: int
    intent: Intent
    """Makes the wait condition's step an update."""


class WalkHints(Struct, frozen=True, kw_only=True):
    inferred: Mapping[str, tuple[str, ...]] = EMPTY
    """By path: the paths that it depends on, though its template does not say so."""
    links: Mapping[tuple[str, Lookup], str] = EMPTY
    """By path and look-up: the path of the tree's own resource that the name refers to."""
    offered: frozenset[Lookup] = frozenset()
    """The names that the tree's own resources have."""
    spares: Mapping[str, tuple[int, ...]] = EMPTY
    """By a group's path: the numbers of the spare members that it makes."""
    replaced_by_spares: Mapping[str, tuple[str, ...]] = EMPTY
    """By a group's path: the members that are deleted, because the spares that take their place stay."""
    expected: Mapping[str, ExpectedSignals] = EMPTY
    """By a wait condition's key."""
    displaced: Mapping[str, Displaced] = EMPTY
    """By key: the copies that are in another step's way, though their own resource may not have changed."""
    on_demand: bool = False
    """The walk visits only what may change: see `Unvisited`."""
    trusts_outputs: bool = False
    """The outputs on record are of the templates that it walks."""
    neighbours: frozenset[str] = frozenset()
    """The paths that it must visit too, since what changes relies on them."""
    updated: frozenset[str] | None = None
    """Set in an update of the root's parameters: the names of the root's own resources that it may change."""
    skipped: frozenset[str] = frozenset()
    """The holders among and below those that it takes as they are recorded, with all that is in them."""

    @property
    def is_of_parameters(self) -> bool:
        return self.updated is not None

    def is_skipped(self, path: str) -> bool:
        if self.updated is None:
            return False
        return path.partition("/")[0] not in self.updated or not self.skipped.isdisjoint(lineage(path))
