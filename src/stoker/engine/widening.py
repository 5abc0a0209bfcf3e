"""Refuses an empty value that would give an object wider access than it has, or than its template seems to ask for."""

from collections.abc import Iterator

from stoker.engine.tree import Node
from stoker.model.errors import Problem
from stoker.model.values import Value, identical
from stoker.resources.empty_values import EmptyValue, empty_values
from stoker.template.expressions import COMPUTED


def widenings(node: Node) -> tuple[list[Problem], list[Problem]]:
    """The problems, and the warnings about an object that is that open already. The node has its decision."""
    problems: list[Problem] = []
    warnings: list[Problem] = []
    options = node.stack.tree.options
    if options.rolling_back:  # It returns to what there was.
        return problems, warnings
    recorded = node.recorded.copy.properties if node.recorded else None
    for empty in _empty_values(node):
        name, widening = str(empty.at[0]), empty.widening
        if (widening.restricted or widening.may_be_written) and not _is_computed(node, name):
            continue
        if widening.restricted and not (recorded and widening.restricted(recorded.get(name))):
            continue
        subject = f"{node.label}: property '{'.'.join(map(str, empty.at))}' is empty"
        where = node.definition.position.at("properties", *empty.at).location
        if options.adopting is not None or _is_so_already(node, empty):
            warnings.append(Problem(f"{subject}, and the effect is to {widening.effect}", where, widening.hint))
        else:
            problems.append(Problem(f"{subject}, which would {widening.effect}", where, widening.hint))
    return problems, warnings


def _empty_values(node: Node) -> Iterator[EmptyValue]:
    assert node.kind and node.wanted
    yield from node.wanted.empty_values
    if (group := node.group) and group[0].wanted and not node.stack.has_own_template:
        nulls = dict.fromkeys(group[1].left_out(group[0].wanted.properties))
        yield from empty_values(node.kind.properties, nulls, node.wanted.properties)


def _is_so_already(node: Node, empty: EmptyValue) -> bool:
    assert node.wanted
    if node.recorded is None or not node.recorded.copy.id:
        return False
    name, old = str(empty.at[0]), node.recorded.copy.properties
    was_harmless = len(empty.at) == 1 and empty.widening.unless(old)
    return identical(node.wanted.properties.get(name), old.get(name)) and not was_harmless


def _is_computed(node: Node, name: str) -> bool:
    """Whether a function gives the property its value. A member's is written in its group's definition."""
    keys: tuple[str, ...] = ("properties", name)
    while (group := node.group) and not node.stack.has_own_template:
        node, keys = group[0], group[1].origin(node.definition.name, keys)
    expression: Value = getattr(node.definition, keys[0])
    for key in keys[1:]:
        expression = expression.get(key, expression) if isinstance(expression, dict) else expression
    return type(expression) in COMPUTED
