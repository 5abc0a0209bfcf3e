"""How an operation differs from a plain update."""

import math
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from stoker.model.changes import Disruption
from stoker.model.paths import is_within, lineage, parent
from stoker.model.records import Copy, Input


class Options(Struct, frozen=True):
    delete_first: frozenset[str] = frozenset()
    refresh_names: bool = False
    healing: bool = False
    max_disruption: Disruption = Disruption.DATA_LOSS
    validating: bool = False
    """Nothing will be applied, so what is valid but unsupported is only a warning."""
    offline: bool = False
    restoring: Mapping[str, Mapping[str, Any]] | None = None
    """In a rollback, the copies that were current before the update, as its baseline has them."""
    began: int | None = None
    """The root's epoch when the operation began. A rollback has that of the operation which it undoes."""
    stored_template: bool = False
    """The user has given no template, so the plan must not undo a move, an adoption or a release."""
    served: bool = False
    """A server runs it, for clients that expect Heat's ways and can clear a hook."""
    unprivileged: bool = False
    """The server's caller lacks the role that Heat's policy asks for some types."""
    focus: Mapping[str, float] = field(default_factory=lambda: {"": math.inf})
    """The stacks that are to be updated, by their holders' paths, and when that was asked for."""
    dropping: frozenset[str] = frozenset()
    """Those of them that are to be deleted."""
    resizing: frozenset[str] = frozenset()
    """Those of them that are groups, whose healthy members are to be left as they are."""
    only_size: bool = False
    """So are their other members, once they are made."""
    spared: frozenset[str] = frozenset()
    """The resources that a heal leaves as they are, with their contents."""
    observing: bool = False
    """Every object is looked at, as if it were in doubt."""
    adopting: Mapping[str, Mapping[str, Any]] | None = None
    """By path: what there is already, to be taken over in place of a create."""
    importing: bool = False
    """That is Heat's live stack, whose ids and addresses stay in use."""
    abandoning: frozenset[str] = frozenset()
    """The stacks whose records go, and whose objects stay."""
    settled: Input | None = None
    """The root's, if any member waits for its turn in a roll."""
    put_off: frozenset[str] = frozenset()
    """The stacks above the focus whose own update goes on after this one."""

    @property
    def rolling_back(self) -> bool:
        return self.restoring is not None

    @property
    def is_whole(self) -> bool:
        return "" in self.focus

    @property
    def is_partial(self) -> bool:
        """Whether some resources are frozen, and so may never have been made."""
        return not self.is_whole or bool(self.spared)

    def deletes_first(self, path: str) -> bool:
        return bool(self.delete_first) and not self.delete_first.isdisjoint(lineage(path))

    def covers(self, path: str) -> bool:
        return self.is_whole or any(holder in self.focus for holder in lineage(parent(path)))

    def leaves_for_later(self, path: str) -> bool:
        return any(is_within(path, it) for it in self.put_off) and not self.covers(path)

    def found_there(self, copy: Copy) -> bool:
        """Whether the copy is older than the request. If not, it is the work of an earlier go at the same."""
        if len(self.focus) == 1:
            return copy.created < min(self.focus.values())
        asked = (self.focus[holder] for holder in ("", *lineage(parent(copy.path))) if holder in self.focus)
        return copy.created < max(asked, default=min(self.focus.values()))
