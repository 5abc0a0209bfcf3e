"""Holds each batch of a group's members back, during an apply, until the batch before it is done."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from stoker.engine.apply.replacement import Replacement
from stoker.engine.converge.tree import Node, Stack, Tree
from stoker.engine.converge.walk import Barrier, BarrierStep
from stoker.engine.graph.scheduler import Key
from stoker.engine.plan.batches import Batches, changing_within, is_first_create
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.state.errors import StepAborted
from stoker.engine.state.status import shown_at
from stoker.engine.state.waiters import Waiters
from stoker.model.changes import Action, Roll
from stoker.model.errors import Failure, Stop
from stoker.model.lazy import lazy
from stoker.model.paths import join, lineage, parent
from stoker.model.records import Copy
from stoker.resources.registry import is_holder


class BatchGates:
    def __init__(
        self,
        tree: Tree,
        plan: ExecutionPlan,
        replacement: Replacement,
        waiters: Waiters,
        announce: Callable[[Node, str], None],
    ) -> None:
        self._tree = tree
        self._ledger = tree.ledger
        self._clock = tree.world.clock
        self._plan = plan
        self._replacement = replacement
        self._announce = announce
        self._batches = Batches(tree)
        self._batch_of: dict[str, int] = {}
        """By a member's path: its batch, or 0 if it is in none."""
        self._waiters = waiters
        self._began = self._clock.now()
        self._keeps_old_copies = True

    def begin(self, *, keep_old_copies: bool) -> None:
        """Records which members await their batch, before anything can fail."""
        self._keeps_old_copies = keep_old_copies
        rolls = {path: roll for path, roll in self._plan.rolls.items() if roll}
        for path in (join(group, name) for group, roll in rolls.items() for batch in roll.batches for name in batch):
            holder = shown_at(self._ledger, path)
            if holder and (outline := self._ledger.outline_of(holder)) and not outline.waits:
                self._ledger.amend_stack(outline.key, waits=True)

    def too_slow(self, seconds: float) -> list[Failure]:
        hint = "Give a longer time-out, a shorter pause_time or a larger max_batch_size."
        return [
            Failure(path, f"its pauses add up to {pauses:g} seconds, which the time-out does not allow", hint)
            for path, roll in self._plan.rolls.items()
            if roll and (pauses := roll.pause * (len(roll.batches) - 1)) >= seconds
        ]

    def barriers(self, stack: Stack) -> Iterator[BarrierStep]:
        if (roll := self._batches.of(stack, self._plan.rolls)) is None:
            return
        members = stack.nodes | stack.spares
        batch_of = dict.fromkeys(members, 0) | {name: n for n, batch in enumerate(roll.batches, 1) for name in batch}
        self._batch_of |= {members[name].path: its_batch for name, its_batch in batch_of.items()}
        unchanged = [name for name, its_batch in batch_of.items() if not its_batch]
        for number, names in enumerate([unchanged, *roll.batches[:-1]], 1):
            before = [members[name] for name in names]
            start = partial(self._start_batch, stack, roll, number, before)
            yield Barrier(stack.path, number), [it.path for it in before], start

    def awaited(self, node: Node) -> Iterable[Key]:
        """Its barrier and its dependencies, without any inferred dependency on a later batch."""
        if not self._batch_of:
            return node.needs
        batch_of = {parent(path): self._batch_of[path] for path in lineage(node.path) if path in self._batch_of}

        def comes_later(path: str) -> bool:
            return any(
                self._batch_of.get(it, 0) > batch_of[parent(it)] for it in lineage(path) if parent(it) in batch_of
            )

        barrier = [Barrier(node.stack.path, its_batch)] if (its_batch := self._batch_of.get(node.path)) else []
        return [*barrier, *(path for path in node.needs if not comes_later(path))]

    def spare_copies(self) -> set[str]:
        """The keys of the temporary members and their contents."""
        spares = (spare for stack in self._tree.stacks.values() for spare in stack.spares.values())
        return {copy.key for spare in spares for copy in self._copies(spare)}

    async def _start_batch(self, stack: Stack, roll: Roll, number: int, before: Sequence[Node]) -> None:
        assert stack.holder
        old = [self._old_copies(member) for member in before]
        if number > 1:
            self._note_done(stack, before)
        may_delete = not self._keeps_old_copies and not is_first_create(stack)
        if may_delete and self._still_read.isdisjoint(lineage(stack.path)):
            await self._replacement.delete_early(old)
        batch = f"batch {number} of {len(roll.batches)}"
        has_changed = any(old) or any(any(changing_within(member)) for member in before)
        seconds = self._rest_of_pause(stack.holder, roll) if number == 1 else roll.pause * has_changed
        if seconds > 0:
            self._announce(stack.holder, f"pausing for {seconds:g} s before {batch}")
            await self._waiters.wait(f"pause:{stack.path}", seconds)
        if self._waiters.abandoned:
            raise StepAborted(Stop.OPERATION_ENDING.at(stack.path))
        self._announce(stack.holder, batch)

    def _rest_of_pause(self, group: Node, roll: Roll) -> float:
        """What is left of a pause that a crash or a newer request cut short, going by the last member updated."""
        assert group.copy and group.child
        if self._tree.options.rolling_back or self._batches.is_failed(group.child, roll.batches[0][0]):
            return 0
        waiting = {join(group.path, name) for batch in roll.batches for name in batch}
        last = max(copy.updated for copy in self._copies(group) if waiting.isdisjoint(lineage(copy.path)))
        return round(last + roll.pause - self._clock.now(), 1) if last > group.copy.updated else 0

    def _note_done(self, group: Stack, members: Sequence[Node]) -> None:
        """Makes the unchanged holders in these members show as updated. As in Heat, so do replaced members."""
        if group.rolling and group.rolling.renews:
            self._ledger.amend_stack(str(group.recorded_id), visited=self._clock.now())
        for member in members:
            if member.child and member.decision and member.decision.reuses:
                self._ledger.amend_stack(str(member.child.recorded_id), visited=self._began)

    @lazy
    def _still_read(self) -> set[str]:
        """The paths that a changing resource depends on. It may use their old copies until its own step."""
        changes = self._plan.changes
        changing = (path for path, change in changes.items() if change.action is not Action.KEEP)
        return {need for path in changing if (copy := shown_at(self._ledger, path)) for need in copy.needs}

    def _old_copies(self, member: Node) -> list[Copy]:
        doomed, chosen = self._plan.removals.doomed, self._tree.chosen
        return [copy for copy in self._copies(member) if copy.key in doomed and copy.key not in chosen]

    def _copies(self, member: Node) -> Iterator[Copy]:
        pending = member.copies
        while pending:
            yield (copy := pending.pop())
            pending += self._ledger.contents(copy) if is_holder(copy) else ()
