"""Which resources a walk need not visit. It takes one of those as it is recorded, once something reads it."""

from collections import defaultdict

from stoker.engine.converge.decide import KEEP
from stoker.engine.converge.tree import HolderNode, Stack, Tree
from stoker.engine.graph.cycles import reachable
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.terms import EVERY_UPDATE, is_at_rest
from stoker.model.lazy import lazy
from stoker.model.paths import last, lineage, parent
from stoker.model.values import identical


class Unvisited:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._leading: defaultdict[str, set[str]] = defaultdict(set)
        """By a stack's path: the names in it that lead to a stack in focus."""
        self._reaching: defaultdict[str, set[str]] = defaultdict(set)
        """Likewise to the resources that the plan has found a need for."""
        for paths, names in ((tree.options.scope.focus, self._leading), (tree.hints.reached, self._reaching)):
            for path in (above for it in paths for above in lineage(it)):
                names[parent(path)].add(last(path))

    def names_to_visit(self, stack: Stack) -> list[str] | None:
        """None for all of them. Outside the focus, only what leads to it or may read it can change."""
        tree = self._tree
        is_frozen = stack.holder is None or stack.holder.frozen
        if not (tree.hints.on_demand and is_frozen) or stack.path in tree.options.scope.focus:
            return None
        template, names = stack.template, sorted(self._leading.get(stack.path, ()))
        if names and not (stack.holder and stack.holder.kind.member and not stack.has_own_template):
            names = list(reachable([*names, *template.readers.get(None, ())], lambda it: template.readers.get(it, ())))
        names += sorted(self._reaching.get(stack.path, ()))
        return [name for name in dict.fromkeys(names) if name in template.resources]

    def stays_closed(self, holder: HolderNode) -> bool:
        """Whether the walk has nothing to do in a frozen holder's stack."""
        path, tree = holder.path, self._tree
        is_needed = path in self._leading or path in self._reaching or path in tree.options.scope.focus
        return holder.frozen and tree.hints.on_demand and not is_needed

    def is_unchanged(self, holder: HolderNode) -> bool:
        """In an update of the root's parameters: whether the holder gets what it had, and all in it is at rest."""
        tree, copy, wanted = self._tree, holder.copy, holder.wanted
        if not (tree.hints.on_demand and tree.options.scope.is_whole and copy) or holder.decision is not KEEP:
            return False
        if not tree.planning and holder.path not in tree.hints.skipped:
            return False
        above, within = self._unsettled
        if holder.open or holder.path in above or not within.isdisjoint(lineage(holder.path)):
            return False
        # Only a group's policy is sure to mean nothing while its members stay. No record has it.
        is_same = identical(wanted.properties, copy.properties) and (holder.kind.member or not wanted.update_policy)
        is_recorded = (copy.type, copy.needs) == (holder.definition.type, holder.needs)
        return bool(is_same and is_recorded and set(wanted.secrets) <= set(copy.secrets))

    @lazy
    def _unsettled(self) -> tuple[set[str], set[str]]:
        return _unsettled_paths(self._tree.ledger, set(self._tree.options.scope.focus))


def _unsettled_paths(ledger: Ledger, focus: set[str]) -> tuple[set[str], set[str]]:
    """The holders that have something to do somewhere below them, and those that may have anywhere."""
    doubted = {*ledger.intents, *ledger.marks, *ledger.findings}
    copies = [it for it in ledger.copies.values() if it.key in doubted or not is_at_rest(it)]
    copies += [*ledger.with_terms({EVERY_UPDATE}), *(it.copy for it in ledger.tombstones.values())]
    edits = [*ledger.edits.values(), *(it.edit for it in ledger.settled_edits.values())]
    within = {it.path for it in ledger.outlines.values() if not it.is_at_rest} | {it.path for it in edits}
    within |= {*ledger.root.followers, *focus}
    return {above for path in (*within, *(it.path for it in copies)) for above in lineage(path)}, within
