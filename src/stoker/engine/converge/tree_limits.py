"""Enforces the limits on a tree's size while the walk opens it, as early as the size can be predicted."""

from collections.abc import Iterator

from stoker.engine.converge.tree import Stack
from stoker.model.errors import Problem
from stoker.model.limits import Limits
from stoker.resources.least_size import LeastSize
from stoker.resources.wanted import passing_of
from stoker.template import Overspent


class TreeLimits:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._least = 0
        """A lower bound: the resources opened so far, plus those that their templates are sure to add."""
        self._expected_below: dict[str, int] = {}
        """By the path of a holder that is not open yet: how many of those are below it."""
        self._size = LeastSize(limits)
        self._recursive = 0

    def passed_limit(self, stack: Stack) -> Problem | None:
        """Counts a stack that has just been opened."""
        try:
            self._count(stack)
            _charge_budget(stack)
        except Overspent as error:
            where = stack.holder.location() if stack.holder else stack.template.position.location
            return self._limits.exceeded(error.limit, "the tree of stacks", where)
        return None

    def _count(self, stack: Stack) -> None:
        depth = stack.path.count("/") + 1 if stack.holder else 0
        if depth > self._limits.max_stack_depth:
            raise Overspent("max_stack_depth")
        self._count_recursion(stack)
        size = len(stack.nodes)
        for node in stack.nodes.values():
            if node.implementation and not node.open:
                properties = node.definition.properties
                below = self._size.below(stack.bundle, stack.template, node.implementation, properties, depth)
                self._expected_below[node.path] = below
                size += below
        self._least += size - self._expected_below.pop(stack.path, 0)
        if max(self._least, _alike(stack) * size) > self._limits.max_resources:
            raise Overspent("max_resources")

    def _count_recursion(self, stack: Stack) -> None:
        alike = [above for above in _above(stack) if above.template is stack.template]
        if sum(above.parameters == stack.parameters for above in alike) >= 2:  # The recursion would never end.
            raise Overspent("max_stack_depth")
        self._recursive += bool(alike)
        if self._recursive > self._limits.max_recursive_stacks:
            raise Overspent("max_recursive_stacks")


def _charge_budget(stack: Stack) -> None:
    """Counts a stack's literal values. A file is parsed once, but each stack that uses it stores its own values."""
    budget, nodes = stack.tree.budget, stack.nodes.values()
    given = stack.holder.wanted.properties if stack.holder else {}
    # A text that the holder passes down was counted with the holder.
    own = {name: it for name, it in stack.parameters.items() if not isinstance(it, str) or it != given.get(name)}
    budget.spend_on_passed(own, depth=-1)
    if not stack.holder:
        budget.spend(*(() if stack.tree.hints.on_demand else stack.template.weight))  # Or it is in `Root.expanded`.
    elif members := [node for node in nodes if node.group]:
        # The last shows which large values the members share, and which have an index in them.
        for member, times in ((members[0], 1), (members[-1], len(members) - 1)):
            written = {"properties": member.definition.properties, "metadata": member.definition.metadata}
            budget.spend_on_passed(written, passing_of(member.kind), times=times, depth=-1)
    for node in nodes:
        if node.implementation and node.implementation.template:
            budget.spend(*node.implementation.template.weight)


def _alike(stack: Stack) -> int:
    """How many stacks are sure to be like this one, as the groups above it have members that are all alike."""
    count = 1
    while holder := stack.holder:
        stack = holder.stack
        others = (node for node in stack.nodes.values() if node is not holder) if holder.group else iter(())
        other = next(others, None)
        if other and other.definition.properties == holder.definition.properties and not stack.is_mixed:
            count *= len(stack.nodes)
    return count


def _above(stack: Stack) -> Iterator[Stack]:
    while stack.holder:
        stack = stack.holder.stack
        yield stack
