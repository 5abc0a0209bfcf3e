"""Puts the members of a group that change into batches, and says how many spare members keep it in service."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from types import MappingProxyType

from msgspec.structs import replace

from stoker.engine.converge.tree import Node, Stack, Tree
from stoker.engine.converge.walk_hints import WalkHints
from stoker.engine.state.group_members import unhealthy_keys
from stoker.engine.state.ledger import Ledger
from stoker.model.changes import Action, Roll
from stoker.model.errors import Problem
from stoker.model.lazy import lazy
from stoker.model.values import Unknown
from stoker.resources.holder import HolderType, Pace


class Batches:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._ledger = tree.ledger

    def with_spares(self) -> WalkHints | None:
        """None if no group needs spare members. Otherwise it takes another walk to plan what they are made of."""
        temporary, replaced = {}, {}
        for stack, pace in self._groups():
            if isinstance(pace, Pace) and pace.minimum and not stack.open and (spares := self._spares(stack, pace)):
                if oldest := self._to_replace(stack, len(spares)):
                    replaced[stack.path] = oldest
                else:
                    temporary[stack.path] = spares
        if not (temporary or replaced):
            return None
        hints = self._tree.hints
        return replace(hints, spares=MappingProxyType(temporary), replaced_by_spares=MappingProxyType(replaced))

    def plan(self) -> tuple[dict[str, Roll | None], list[Problem]]:
        """The rolls by their groups' paths, and warnings about the groups whose batches are not known yet."""
        rolls, warnings = {}, []
        for stack, pace in self._groups():
            if isinstance(pace, Pace) and not stack.open:
                rolls[stack.path] = self._roll(stack, pace, *self._classified(stack))
            elif stack.holder and not stack.holder.is_new and (isinstance(pace, Unknown) or pace.minimum):
                message = f"{stack.path}: the apply settles its batches, and adds no spare members for min_in_service"
                warnings.append(Problem(message, stack.holder.location()))
        return rolls, warnings

    def of(self, stack: Stack, planned: Mapping[str, Roll | None]) -> Roll | None:
        """In an apply. Where the plan could not tell, any existing member may change."""
        pace = _pace(stack)
        if not isinstance(pace, Pace):
            return None
        if stack.path in planned:
            return planned[stack.path]
        assert stack.rolling
        there = [name for name in stack.rolling.order if name in self._ledger.resources(stack.recorded_id)]
        new = [name for name in stack.nodes if name not in self._ledger.resources(stack.recorded_id)]
        failed = [name for name in there if self.is_failed(stack, name)]
        healthy = [name for name in there if not self.is_failed(stack, name)]
        return self._roll(stack, pace, failed, new if is_first_create(stack) else [], healthy)

    def is_failed(self, stack: Stack, name: str) -> bool:
        return not self._failed.isdisjoint(self._ledger.resources(stack.recorded_id).get(name, ()))

    @lazy
    def _failed(self) -> set[str]:
        """The keys of the unhealthy copies, and of those whose step a crash has interrupted."""
        ledger = self._ledger
        begun = [ledger.copies[key] for key in ledger.intents if key in ledger.copies]
        return unhealthy_keys(ledger) | {it.key for copy in begun for it in (copy, *ledger.holders(copy))}

    def _groups(self) -> Iterator[tuple[Stack, Pace | Unknown]]:
        return ((stack, pace) for stack in self._tree.stacks.values() if (pace := _pace(stack)) is not None)

    def _classified(self, stack: Stack) -> tuple[list[str], list[str], list[str]]:
        """The members that are repaired, those that are new, and the healthy ones that change."""
        assert stack.rolling
        there = self._ledger.resources(stack.recorded_id)
        repaired: list[str] = []
        healthy: list[str] = []
        for name in filter(there.__contains__, stack.rolling.order):
            node = stack.nodes[name]
            is_redefined = stack.rolling.renews and node.decision is not None and node.decision.edited
            if steps := list(changing_within(node)) or ([node] if is_redefined else []):
                is_repaired = self.is_failed(stack, name) or all(map(_only_repairs, steps))
                (repaired if is_repaired else healthy).append(name)
        return repaired, [name for name in stack.nodes if name not in there], healthy

    def _roll(self, stack: Stack, pace: Pace, repaired: list[str], new: list[str], healthy: list[str]) -> Roll | None:
        if not healthy and not is_first_create(stack):
            return None
        batches = [tuple(repaired)] if repaired else []
        batches += _cut([*new, *stack.spares], pace.size) + _cut(healthy, pace.size)
        return Roll(tuple(batches), pace.pause, min(pace.minimum, len(stack.nodes))) if len(batches) > 1 else None

    def _spares(self, stack: Stack, pace: Pace) -> tuple[int, ...]:
        """The numbers of the spares needed. Members that will be deleted, and old spares, count as in service."""
        assert stack.rolling
        spare, there = stack.rolling.spare, self._ledger.resources(stack.recorded_id)
        serving = stack.nodes.keys() | {name for name in there if not self.is_failed(stack, name)}
        largest = min(pace.size, len(self._classified(stack)[2]))
        lacking = min(pace.minimum, len(stack.nodes)) - (len(serving) - largest)
        if spare is None or lacking <= 0:
            return ()
        # A failed member's name is not reused, so that its delete shows in the plan. A half-made spare is resumed.
        taken = serving | {name for name, copies in there.items() if any(it.ready for it in copies.values())}
        return tuple(islice((number for number in count() if spare(number).name not in taken), lacking))

    def _to_replace(self, stack: Stack, number: int) -> tuple[str, ...]:
        """The oldest members, if the spares can replace them for good. All must be certain to change anyway."""
        assert stack.rolling
        if not stack.rolling.renews or self._tree.options.rolling_back:
            return ()
        oldest = tuple(self._classified(stack)[2][:number])
        return oldest if all((it := stack.nodes[name].decision) and it.certain for name in oldest) else ()


def is_first_create(stack: Stack) -> bool:
    """Whether this is the group's first creation."""
    return stack.holder is not None and stack.holder.is_new


def changing_within(node: Node) -> Iterator[Node]:
    """The resources at or below a member that change, and the holders there that lose one."""
    if node.decision is None:
        return
    passes_on = isinstance(node.kind, HolderType) and node.decision.reuses
    is_taken_back = node.recorded is not None and not node.recorded.copy.current
    if is_taken_back or not (passes_on or node.decision.action is Action.KEEP):
        yield node
    if child := node.child:
        if _loses_any(child.tree.ledger, child):
            yield node
        for inner in child.nodes.values():
            yield from changing_within(inner)


def _pace(stack: Stack) -> Pace | Unknown | None:
    if stack.rolling is None or not stack.in_use:
        return None
    return stack.rolling.create if is_first_create(stack) else stack.rolling.update


def _cut(names: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(names[start : start + size]) for start in range(0, len(names), size)]


def _only_repairs(node: Node) -> bool:
    return node.decision is not None and bool(node.decision.repairs) and not node.decision.edited


def _loses_any(ledger: Ledger, stack: Stack) -> bool:
    outline = ledger.outlines.get(stack.recorded_id or "")
    return outline is not None and stack.visited is None and not outline.resources.keys() <= stack.nodes.keys()
