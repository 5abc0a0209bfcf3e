"""Refuses a value that would give an object wider access than it has, or than its template seems to ask for."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from stoker.engine.converge.checks.value_sources import passed_down, written_properties
from stoker.engine.converge.tree import DecidedNode, Node, Stack, is_decided
from stoker.engine.state.options import Adopt
from stoker.model.errors import Problem
from stoker.model.records import Copy
from stoker.model.values import Value, identical, is_known, reveal
from stoker.resources.base import ResourceType
from stoker.resources.empty_values import Cause, Gap, gaps
from stoker.resources.holder import TemplateResource
from stoker.resources.schema import Widening
from stoker.template import select
from stoker.template.expressions import COMPUTED
from stoker.template.written import Keys, Written

Restricts = Callable[[Any], bool]


def widenings(node: Node) -> tuple[list[Problem], list[Problem]]:
    """Returns the problems, then warnings about wide access that is deliberate or exists already."""
    problems: list[Problem] = []
    warnings: list[Problem] = []
    if not is_decided(node) or node.stack.tree.options.rolling_back:  # A rollback only restores earlier access.
        return problems, warnings
    found = [gap for gap in _gaps(node) if _is_accident(node, gap)]
    for gap in found:
        widening, where = gap.widening, node.location("properties", *gap.at)
        subject = f"{node.label}: property '{'.'.join(map(str, gap.at))}' {gap.cause}"
        if _is_so_already(node, gap):
            warnings.append(Problem(f"{subject}, and the effect is to {widening.effect}", where, widening.hint))
        else:
            problems.append(Problem(f"{subject}, which would {widening.effect}", where, widening.hint))
    for name, widening, restricts in _lifted(node):
        if any(gap.at == (name,) for gap in found):
            continue
        where = node.location("properties", name)
        subject = f"{node.label}: property '{name}' loses its last restriction"
        written, keys = written_properties(node)
        if _is_edited(written, (*keys, name), restricts, set()):
            warnings.append(Problem(f"{subject}, which will {widening.effect}", where))
        else:
            message = f"{subject} through a parameter or a function, which would {widening.effect}"
            problems.append(Problem(message, where, widening.hint))
    return problems, warnings


def _gaps(node: DecidedNode) -> Iterator[Gap]:
    yield from node.wanted.gaps
    if (group := node.group) and not node.stack.has_own_template:
        nulls = dict.fromkeys(group.kind.left_out(group.wanted.properties))
        yield from gaps(node.kind.properties, nulls, node.wanted.properties)


def _is_accident(node: DecidedNode, gap: Gap) -> bool:
    name, widening = str(gap.at[0]), gap.widening
    if (widening.restricted or widening.may_be_written) and not _is_computed(node, name):
        return False
    if widening.restricted and not (node.recorded and widening.restricted(node.recorded.copy.properties.get(name))):
        return False
    if gap.cause is Cause.FALSE:
        written, keys = written_properties(node)
        return _is_null_passed_down(written, (*keys, *gap.at), set())
    return True


def _is_so_already(node: DecidedNode, gap: Gap) -> bool:
    options = node.stack.tree.options
    if isinstance(options.mode, Adopt) or (gap.cause is Cause.IGNORED and options.scope.resizing):
        return True
    copy = node.recorded.copy if node.recorded else _predecessor(node) if options.healing else None
    if copy is None or not copy.id:
        return False
    name, recorded = str(gap.at[0]), copy.properties
    new, old = node.wanted.properties.get(name), recorded.get(name)
    if gap.cause is Cause.IGNORED and isinstance(old, list):
        # Other items may change, and so may the ignored value: it can be the id of an object that is replaced.
        item, key = select(new, gap.at[1:-1]), gap.at[-1]
        return any(key in it and {**it, key: None} == {**item, key: None} for it in old)
    return identical(new, old) and not (len(gap.at) == 1 and gap.widening.unless(recorded))


def _predecessor(node: Node) -> Copy | None:
    """The copy at the same path in a nested stack that is being replaced."""
    ledger = node.stack.tree.ledger
    stacks: list[str | None] = [ledger.root.id]
    for name in node.path.split("/"):
        copies = [copy for stack in stacks for copy in ledger.copies_of(stack, name) if copy.id]
        stacks = [copy.id for copy in copies]
    return max(copies, key=lambda copy: copy.serial, default=None)


def _is_computed(node: Node, name: str) -> bool:
    """Whether a function gives the property its value. A member's is written in its group's definition."""
    keys: tuple[str, ...] = ("properties", name)
    while (group := node.group) and not node.stack.has_own_template:
        node, keys = group, group.kind.origin(node.definition.name, keys)
    expression: Value = getattr(node.definition, keys[0])
    for key in keys[1:]:
        expression = expression.get(key, expression) if isinstance(expression, dict) else expression
    return type(expression) in COMPUTED


def _is_null_passed_down(written: Written[Stack], keys: Keys, seen: set[tuple[Stack, str]]) -> bool:
    """Whether a false value is a null that was passed to a parameter whose default is not false."""
    for it, rest in written.choices(keys):
        stack, name = it.stack, it.parameter()
        if rest or not (stack and name and stack.holder) or (stack, name) in seen:
            continue
        seen.add((stack, name))
        if (above := passed_down(stack, name)) is None:
            continue
        if isinstance(stack.holder.kind, TemplateResource) and stack.holder.wanted.properties[name] is None:
            default = stack.bundle.environment.parameter_defaults.get(name, stack.template.parameters[name].default)
            if str(reveal(default)).lower() != "false":
                return True
        elif _is_null_passed_down(*above, seen):
            return True
    return False


def _lifted(node: DecidedNode) -> Iterator[tuple[str, Widening, Restricts]]:
    """The list properties that had a restricting item, and now have none."""
    if node.recorded is None or node.wanted.opaque:
        return
    for name, widening, restricts in _restricting_lists(node.kind):
        old, new = node.recorded.copy.properties.get(name) or (), node.wanted.properties.get(name) or ()
        if isinstance(new, list | tuple) and any(map(restricts, old)) and not any(map(restricts, new)):
            yield name, widening, restricts


@cache
def _restricting_lists(kind: ResourceType) -> list[tuple[str, Widening, Restricts]]:
    widenings = ((name, declared.if_empty) for name, declared in kind.properties.items())
    return [(name, it, it.item_restricts) for name, it in widenings if it and it.item_restricts]


def _is_edited(written: Written[Stack], keys: Keys, restricts: Restricts, seen: set[tuple[Stack, str, Keys]]) -> bool:
    """Whether the restricting items were removed by an edit of the template, and not by a parameter's value."""
    for it, rest in written.choices(keys):
        if (call := it.call()) is None:
            continue
        function, _, arguments = call
        if it.stack and (name := it.parameter()):
            value, is_new = reveal(it.stack.parameters[name]), (it.stack, name, rest) not in seen
            if not is_new or (is_known(value) and identical(value, it.stack.previous_parameters.get(name))):
                continue
            seen.add((it.stack, name, rest))
            path = arguments.data[1:] if isinstance(arguments.data, list) else ()
            above = passed_down(it.stack, name) if all(isinstance(key, str | int) for key in path) else None
            is_edited = above is not None and _is_edited(above[0], (*above[1], *path, *rest), restricts, seen)
        elif function.startswith("list_concat") and isinstance(arguments.data, list):
            is_edited = all(_is_edited(part, (), restricts, seen) for _, part in arguments.entries())
        elif function == "repeat":
            item = arguments.at("template")
            is_edited = item.call() is None and not restricts(item.data)
        else:
            is_edited = False
        if not is_edited:
            return False
    return True
