"""The walks that leave a tree's definition as it is: check, suspend, resume, snapshot and restore."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

from stoker.engine.actions.check import look_at, note
from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.apply.nested_status import reason_within
from stoker.engine.converge.walk import opening
from stoker.engine.graph.cycles import without_cycles
from stoker.engine.graph.scheduler import Key, Scheduler
from stoker.engine.state.errors import StepAborted
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import shown_copies
from stoker.engine.state.type_context import CopyContext
from stoker.engine.state.world import World
from stoker.model.errors import Failure
from stoker.model.paths import lineage, parent
from stoker.model.records import Copy, Finding, Progress, Verb
from stoker.resources.registry import is_holder, kind_of

_Order = Iterable[tuple[Key, Key]]
_OF_DEFINITION = (Verb.CREATE, Verb.UPDATE, Verb.DELETE, Verb.ADOPT)
_HALF_MADE = "its create did not complete"


class Actions:
    """Acts on everything in the stack of the holder at `path`. A failure stops nothing else."""

    def __init__(
        self, world: World, ledger: Ledger, events: Events, path: str = "", gate: LossGate | None = None
    ) -> None:
        self._world = world
        self._ledger = ledger
        self._events = events
        self.writes = CloudWrites(world, ledger, events, gate=gate)
        self.copies = shown_copies(ledger, path)
        self.needs_cloud = any(kind_of(copy).service for copy in self.copies.values())
        self._failures: dict[str, Failure] = {}
        self._causes: dict[str, Failure] = {}

    async def check(self) -> list[Failure]:
        found = await look_at(self._world, self._ledger, self.copies.values())

        async def step(copy: Copy) -> None:
            self._events.of_copy(copy, Verb.CHECK, Progress.IN_PROGRESS)
            if copy.error and not copy.ready:
                self._ledger.amend(copy.key, verb=Verb.CHECK)
            note(self._ledger, self._events, copy, finding := found.get(copy.key))
            if finding:
                raise StepAborted(Failure(copy.path, f"{finding.finding}: {finding.detail}", step=Verb.CHECK))
            if not copy.ready:
                self._events.of_copy(copy, Verb.CHECK, Progress.FAILED, _HALF_MADE)
                raise StepAborted(Failure(copy.path, _HALF_MADE, step=Verb.CHECK))
            self._note(copy, Verb.CHECK)

        return await self._walk(Verb.CHECK, step, ())

    async def suspend(self) -> list[Failure]:
        order = ((opening(needed), path) for path, needed in self._needs())
        return await self.perform(Verb.SUSPEND, lambda context: kind_of(context.copy).suspend(context), order)

    async def resume(self) -> list[Failure]:
        order = ((opening(path), needed) for path, needed in self._needs())
        failures = await self.perform(Verb.RESUME, lambda context: kind_of(context.copy).resume(context), order)
        # A check may have found one of them halted, which it no longer is.
        doubted = [self._ledger.copies[copy.key] for copy in self.copies.values() if copy.key in self._ledger.findings]
        found = await look_at(self._world, self._ledger, doubted)
        for copy in doubted:
            if copy.key not in found:
                self._ledger.clear(Finding, copy.key)
        return failures

    async def perform(
        self, verb: Verb, call: Callable[[CopyContext], Awaitable[None]], order: _Order = ()
    ) -> list[Failure]:
        async def step(copy: Copy) -> None:
            if not copy.ready:
                raise StepAborted(Failure(copy.path, _HALF_MADE, step=verb))
            if copy.error and copy.verb in _OF_DEFINITION:
                raise StepAborted(Failure(copy.path, f"its last {copy.verb.lower()} failed: {copy.error}", step=verb))
            if not copy.external:
                await self.writes.perform(copy.key, verb, call)

        return await self._walk(verb, step, order)

    def _needs(self) -> Iterator[tuple[str, str]]:
        return ((path, needed) for path, copy in self.copies.items() for needed in copy.needs if needed in self.copies)

    async def _walk(self, verb: Verb, step: Callable[[Copy], Awaitable[None]], order: _Order) -> list[Failure]:
        """Each resource is two vertices, as a holder is in any walk: one begins it, and one ends it."""
        edges: defaultdict[Key, list[Key]] = defaultdict(list)
        for path in self.copies:
            edges[path].append(opening(path))
            if parent(path) in self.copies:
                edges[opening(path)].append(opening(parent(path)))
                edges[parent(path)].append(path)
        for key, other in without_cycles(edges, order):
            edges[key].append(other)
        scheduler = Scheduler()
        for path, copy in self.copies.items():
            begin, end = (partial(it, copy, verb) for it in (self._open, self._close))
            scheduler.add(opening(path), edges[opening(path)], begin if is_holder(copy) else None)
            scheduler.add(path, edges[path], end if is_holder(copy) else partial(self._attempt, step, copy))
        await scheduler.run()
        return [self._failures[path] for path in self.copies if path in self._failures]

    async def _attempt(self, step: Callable[[Copy], Awaitable[None]], copy: Copy) -> bool:
        try:
            await step(copy)
        except StepAborted as aborted:
            self._failures[copy.path] = aborted.failure
            self._causes |= {path: aborted.failure for path in lineage(copy.path) if path not in self._causes}
        return True

    async def _open(self, holder: Copy, verb: Verb) -> bool:
        self._events.of_copy(holder, verb, Progress.IN_PROGRESS)
        self._events.of_nested(holder, verb, Progress.IN_PROGRESS)
        return True

    async def _close(self, holder: Copy, verb: Verb) -> bool:
        if cause := self._causes.get(holder.path):
            self._events.of_nested(holder, verb, Progress.FAILED, reason_within(holder.path, cause))
            self._events.of_copy(holder, verb, Progress.FAILED, str(cause))
        else:
            self._events.of_nested(holder, verb, Progress.COMPLETE)
            self._note(holder, verb)
        return True

    def _note(self, copy: Copy, verb: Verb) -> None:
        if copy.ready and not copy.error:
            self._ledger.amend(copy.key, verb=verb, updated=self._world.clock.now())
        self._events.of_copy(copy, verb, Progress.COMPLETE)
