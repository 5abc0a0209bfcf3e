"""Deletes copies in the reverse of the order that their own stored edges give."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from stoker.engine.graph.cycles import without_cycles
from stoker.engine.graph.scheduler import Key, Scheduler
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.errors import StepAborted
from stoker.engine.state.ledger import Ledger
from stoker.model.errors import Failure
from stoker.model.paths import lineage, parent
from stoker.model.records import Copy
from stoker.resources.registry import is_holder


class DeleteOrder:
    def __init__(self, ledger: Ledger, old: OldCopies) -> None:
        self._old = old
        self._ledger = ledger
        self._deleting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def delete(self, copies: Sequence[Copy], remove: Callable[[str], Awaitable[None]]) -> list[Failure]:
        """Calls `remove` with each copy's key. A failure holds up only what had to wait for it."""
        failures: list[Failure] = []

        async def step(key: str) -> bool:
            async with self._deleting[key]:  # Two successors may both need it gone.
                try:
                    if key in self._ledger.copies:
                        await remove(key)
                except StepAborted as aborted:
                    failures.append(aborted.failure)
                    return False
            return True

        scheduler, keys = Scheduler(), {copy.key for copy in copies}
        for key, after in _order(self._ledger, self._old, copies).items():
            scheduler.add(key, after, partial(step, str(key)) if key in keys else None)
        await scheduler.run()
        return failures


def _free(path: str) -> Key:
    """The vertex that is done when no copy still to be deleted depends on this path, or on a holder above it."""
    return "free", path


def _emptied(path: str) -> Key:
    """The vertex that is done when all the copies to be deleted below this holder are gone."""
    return "emptied", path


def _order(ledger: Ledger, old: OldCopies, copies: Sequence[Copy]) -> dict[Key, list[Key]]:
    edges: dict[Key, list[Key]] = {copy.key: [_free(copy.path)] for copy in copies}
    for copy in copies:
        if is_holder(copy):
            edges[copy.key] += [inner.key for inner in ledger.contents(copy) if inner.key in edges]
        for path in lineage(copy.path):
            if _free(path) in edges:
                break
            edges[_free(path)] = [_free(parent(path))] if parent(path) else []
    staying = {it.key: it for copy in copies for it in ledger.holders(copy) if it.key not in edges}
    for copy in copies:
        for holder in ledger.holders(copy):
            if holder.key in staying:
                edges.setdefault(_emptied(holder.path), []).append(copy.key)
    # Copies that were made from different templates can disagree about the order.
    blocked = [(copy.key, it.key) for copy in copies for it, _ in old.blockers(copy) if it.key in edges]
    for key, other in without_cycles(edges, [*blocked, *_stored_edges(ledger, copies, list(staying.values()), edges)]):
        edges[key].append(other)
    return edges


def _stored_edges(
    ledger: Ledger, copies: Sequence[Copy], staying: Sequence[Copy], vertices: dict[Key, list[Key]]
) -> Iterator[tuple[Key, Key]]:
    """The most reliable edges come first, since they win in a cycle: those where a copy refers to another's id."""
    for copy in copies:
        yield from ((copy.key, user.key) for user in ledger.users_of(copy) if user.key in vertices)
    for copy in copies:
        yield from ((_free(path), copy.key) for path in copy.needs if _free(path) in vertices)
    for holder in staying:
        yield from ((_free(path), _emptied(holder.path)) for path in holder.needs if _free(path) in vertices)
