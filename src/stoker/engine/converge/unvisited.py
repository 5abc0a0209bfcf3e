"""Which resources a walk need not visit. It takes one of those as it is recorded, once something reads it."""

from collections import defaultdict

from msgspec.structs import replace

from stoker.engine.converge.decide import KEEP
from stoker.engine.converge.tree import HolderNode, Stack, Tree
from stoker.engine.graph.cycles import reachable
from stoker.engine.state.terms import EVERY_UPDATE
from stoker.model.lazy import lazy
from stoker.model.paths import last, lineage, parent
from stoker.model.values import indistinguishable, reveal
from stoker.template import Template


class Unvisited:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._leading: defaultdict[str, set[str]] = defaultdict(set)
        """By a stack's path: the names in it that lead to a stack in focus."""
        self._reaching: defaultdict[str, set[str]] = defaultdict(set)
        """Likewise to the resources that the plan has found a need for."""
        for paths, names in ((tree.options.scope.focus, self._leading), (tree.hints.neighbours, self._reaching)):
            for path in (above for it in paths for above in lineage(it)):
                names[parent(path)].add(last(path))

    def names_to_visit(self, stack: Stack) -> list[str] | None:
        """None for all of them. Outside the focus, only what leads to it or may read it can change."""
        tree = self._tree
        if tree.hints.on_demand and tree.options.scope.is_whole and stack.holder is None:
            return self._names_in_root(stack)
        is_frozen = stack.holder is None or stack.holder.frozen
        if not (tree.hints.on_demand and is_frozen) or stack.path in tree.options.scope.focus:
            return None
        template, names = stack.template, sorted(self._leading.get(stack.path, ()))
        if names and not (stack.holder and stack.holder.kind.member and not stack.has_own_template):
            names = _with_readers(template, names)
        names += sorted(self._reaching.get(stack.path, ()))
        return [name for name in dict.fromkeys(names) if name in template.resources]

    def _names_in_root(self, root: Stack) -> list[str]:
        """For an update of its parameters. It notes in the hints which of them may change."""
        tree, template, earlier = self._tree, root.template, root.previous_parameters
        if tree.planning:
            changed = (
                it for it in template.parameters if not indistinguishable(reveal(root.parameters[it]), earlier.get(it))
            )
            names = [name for it in (*changed, None) for name in template.parameter_readers.get(it, ())]
            names += sorted(path for path in (*tree.unfinished.paths, *self._always_changing) if not parent(path))
            tree.hints = replace(tree.hints, updated=frozenset(_with_readers(template, names)))
        assert tree.hints.updated is not None
        tree.ledger.read_places(tree.ledger.root.id, tree.hints.updated)  # Also those that a condition switches off.
        wanted = tree.hints.updated | self._reaching.get("", set())
        return [name for name in template.resources if name in wanted]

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
        if holder.open or tree.unfinished.covers(holder.path) or holder.path in self._always_changing:
            return False
        # Only a group's policy is sure to mean nothing while its members stay. No record has it.
        is_same = indistinguishable(wanted.properties, copy.properties) and (
            holder.kind.member or not holder.definition.update_policy
        )
        is_recorded = (copy.type, copy.needs) == (holder.definition.type, holder.needs)
        return bool(is_same and is_recorded and set(wanted.secrets) <= set(copy.secrets))

    @lazy
    def _always_changing(self) -> set[str]:
        """The paths of the resources that every update changes, and of their holders."""
        return {above for copy in self._tree.ledger.with_terms({EVERY_UPDATE}) for above in lineage(copy.path)}


def _with_readers(template: Template, names: list[str]) -> list[str]:
    readers = template.readers
    return list(reachable([*names, *readers.get(None, ())], lambda name: readers.get(name, ())))
