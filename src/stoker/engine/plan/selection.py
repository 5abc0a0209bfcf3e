"""Chooses the part of a plan that `--only` and `--skip` ask for. The rest is owed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from stoker.engine.converge.tree import Tree, is_decided
from stoker.engine.graph.cycles import reachable
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.obstacles import worst_case
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import shown_copies
from stoker.model.changes import Action, Change
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.paths import lineage, matches, parent
from stoker.resources.registry import is_holder


class Selection(Struct, frozen=True):
    """Each is a path, which covers all that is below it. `*` stands for any text."""

    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.only or self.skip)

    def flags(self) -> list[str]:
        given = (("--only", self.only), ("--skip", self.skip))
        return [word for flag, patterns in given for pattern in patterns for word in (flag, pattern)]


def owed_paths(tree: Tree, plan: ExecutionPlan, selection: Selection) -> frozenset[str]:
    """`plan` is the whole one. A change that cannot do without a skipped one is owed too."""
    ties = _Ties(tree, plan)
    chosen = set(ties.steps)
    if selection.only:
        named = _matching(plan, selection.only, "--only") & chosen
        chosen = set(reachable(named, lambda path: (*ties.requires[path], *ties.follows[path])))
    skipped = _matching(plan, selection.skip, "--skip") & ties.steps.keys()
    chosen -= set(reachable(skipped, lambda path: ties.required_by[path]))
    return frozenset(ties.steps.keys() - chosen)


def left_out(whole: ExecutionPlan, part: ExecutionPlan) -> set[str]:
    """With the paths that would change only because of one that is owed."""
    return {path for path, it in whole.changes.items() if _is_step(it)} - {
        path for path, it in part.changes.items() if _is_step(it)
    }


def skipped_leaves(ledger: Ledger, selection: Selection) -> frozenset[str]:
    """Those on record. A plan that leaves them out from the start gets past an error in one of them."""
    leaves = (path for path, copy in shown_copies(ledger).items() if not is_holder(copy))
    return frozenset(
        path for path in leaves if any(matches(it, skip) for it in lineage(path) for skip in selection.skip)
    )


def _matching(plan: ExecutionPlan, patterns: Iterable[str], flag: str) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        if not (paths := {it for it in plan.changes if matches(it, pattern)}):
            raise InputError(
                Problem(f"{flag}: no resource has the path '{pattern}'", hint=suggest(pattern, plan.changes))
            )
        found |= paths
    return {path for path in plan.changes if not found.isdisjoint(lineage(path))}


def _is_step(change: Change) -> bool:
    """A holder that stays only passes values on, so it is always applied."""
    stays = change.action in ((Action.KEEP, Action.UPDATE) if change.holder else (Action.KEEP,))
    return not change.temporary and (change.open or not stays)


class _Ties:
    """How a plan's changes depend on each other, by path."""

    def __init__(self, tree: Tree, plan: ExecutionPlan) -> None:
        self.steps = {
            path: change for path, change in plan.changes.items() if _is_step(change) or path in tree.options.owed
        }
        self.requires: defaultdict[str, set[str]] = defaultdict(set)
        """The changes without which it cannot be made."""
        self.required_by: defaultdict[str, set[str]] = defaultdict(set)
        self.follows: defaultdict[str, set[str]] = defaultdict(set)
        """The changes of what it depends on. Without them it would be made with the old values."""
        self._tree, self._old = tree, OldCopies(tree.ledger, plan.removals)
        self._within: defaultdict[str, list[str]] = defaultdict(list)
        for path in self.steps:
            for above in lineage(path):
                self._within[above].append(path)
        going = self._old.going_by_path()
        for path, change in self.steps.items():
            self._tie(path, lineage(parent(path)))
            if change.open or any(map(is_holder, going.get(path, ()))):  # Its old contents go with it.
                self._tie(path, self._within[path])
            for copy in going.get(path, ()):
                self._tie(path, [it.path for it in tree.ledger.users_of(copy) if not it.is_aside])
                self._tie(path, [it.path for it, _ in self._old.blockers(copy)])
            self._tie(path, self._in_the_way(path))
            self.follows[path] = {other for need in self._needs(path) for other in self._within.get(need, ())}
            self._tie(path, [it for it in self.follows[path] if self._is_unmade(it)])

    def _tie(self, path: str, others: Iterable[str]) -> None:
        for other in filter(self.steps.__contains__, others):
            self.requires[path].add(other)
            self.required_by[other].add(path)

    def _is_unmade(self, path: str) -> bool:
        """Whether it has no copy that its readers could go on with."""
        if not is_decided(node := self._tree.nodes.get(path)):
            return False
        copies = node.copies or ([node.recorded.copy] if node.recorded else [])
        is_made = any(it.ready and it.kind == node.kind.name and not it.is_aside for it in copies)
        return self.steps[path].action is Action.CREATE or not is_made

    def _needs(self, path: str) -> Collection[str]:
        nodes, inferred = self._tree.nodes, self._tree.hints.inferred
        return {need for it in lineage(path) if it in nodes for need in (*nodes[it].needs, *inferred.get(it, ()))}

    def _in_the_way(self, path: str) -> Iterator[str]:
        yield from (self._tree.ledger.copies[key].path for key, _ in self._old.planned.before_write.get(path, ()))
        if is_decided(node := self._tree.nodes.get(path)):
            yield from (copy.path for copy, _ in self._old.claim_holders(node, worst_case(node)))
