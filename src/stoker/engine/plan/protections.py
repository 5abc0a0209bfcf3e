"""Refuses a delete that would take along something that is protected, in this stack or another of the state."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import protection
from stoker.engine.state.world import World
from stoker.model.errors import InputError, Problem
from stoker.model.records import Copy, Root
from stoker.resources.copies import parents_of
from stoker.resources.registry import kind_of
from stoker.resources.roles import Part
from stoker.store import Store, UnreadableRoot, damaged

_FRESH_SECONDS = 5
"""How long the other stacks' protections are cached. A long apply must notice a protection that is set meanwhile."""


class Protections:
    def __init__(self, world: World, ledger: Ledger) -> None:
        self._world = world
        self._ledger = ledger
        self._read_at = -math.inf
        self._by_id: defaultdict[str, list[tuple[Root, Copy]]] = defaultdict(list)
        self._by_parent: defaultdict[str, list[tuple[Root, Copy]]] = defaultdict(list)
        self._damaged: list[Root] = []
        """The project's stacks that may protect an object whose record cannot be read."""

    def refusals(self, parent: Copy, parts: Sequence[Part]) -> list[Problem]:
        """`parts` are those that the cloud lists. A link, such as a route or a role, is known only from its record."""
        self._refresh()
        root, ids = self._ledger.root, [it for part in parts for it in (part.id, part.within) if it]
        own = (copy for it in ids for copy in self._ledger.all_with_id(it, parent.site))
        here = [(root, copy) for copy in own if root.protection_of(copy.path)]
        elsewhere = [found for it in ids for found in self._by_id.get(it, ())]
        # An id that is a name may exist in another project too, and an attachment only reuses its object's id.
        if parent.id != parent.properties.get("name") and not kind_of(parent).attachment:
            elsewhere += self._by_parent.get(str(parent.id), ())
        refusals = [self._refusal(parent, *found) for found in (*here, *elsewhere)]
        if foreign := next((part.id for part in parts if part.id and not self._ledger.with_id(part.id)), None):
            effect = f"deleting {parent.path} would take {foreign} along"
            refusals += [_perhaps_protected(it, effect) for it in self._damaged]
        return refusals

    def _refusal(self, parent: Copy, root: Root, copy: Copy) -> Problem:
        own, effect = self._ledger.root, f"deleting {parent.path} would take it along"
        if root.project != own.project:  # Its names are not this user's to see.
            return Problem(f"another project's stack protects {copy.id}, and {effect}")
        if isinstance(root, UnreadableRoot):
            return _perhaps_protected(root, f"deleting {parent.path} would take {copy.id} along")
        return protection(root, copy.path, root.protection_of(copy.path) or "", effect, elsewhere=root.id != own.id)

    def _refresh(self) -> None:
        if self._world.clock.now() < self._read_at + _FRESH_SECONDS:
            return
        self._by_id.clear()
        self._by_parent.clear()
        self._damaged.clear()
        for root, copy in self._world.protected_elsewhere(self._ledger.root):
            if copy:
                self._by_id[str(copy.id)].append((root, copy))
                with suppress(InputError):  # Its plug-in is gone, so only its own id is known.
                    for parent in parents_of(copy):
                        self._by_parent[parent].append((root, copy))
            elif root.project == self._ledger.root.project:
                self._damaged.append(root)
        self._read_at = self._world.clock.now()


def _perhaps_protected(root: Root, effect: str) -> Problem:
    return Problem(f"{effect}, which the damaged stack {root.name} may protect", hint=damaged(root).problems[0].hint)


def protected_elsewhere(store: Store, own: Root) -> Iterable[tuple[Root, Copy | None]]:
    """The objects that the other stacks protect, or may. None stands for those whose records cannot be read."""
    for root in (it for it in store.protecting() if it.id != own.id):
        copies, unreadable = store.salvage(root, Copy)
        paths_unknown = isinstance(root, UnreadableRoot)
        yield from ((root, it) for it in copies if it.id and (paths_unknown or root.protection_of(it.path)))
        if unreadable:
            yield root, None
