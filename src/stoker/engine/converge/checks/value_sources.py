"""Finds where a value is written, by following parameters up to a holder, an environment or a default."""

from collections.abc import Container, Iterator
from itertools import islice

from msgspec.structs import replace

from stoker.engine.converge.tree import Node, Stack
from stoker.template import Position, select, versions
from stoker.template.written import Keys, Written

_MOST_STEPS = 1000
"""Bounds the search, since each `if` doubles the number of paths up through nested stacks."""


def written_properties(node: Node) -> tuple[Written[Stack], Keys]:
    """The properties of a definition, and the keys that lead to the node's own. A member's are in its group's."""
    keys: tuple[str, ...] = ("properties",)
    while group := node.group:
        node, keys = group, group.kind.origin(node.definition.name, keys)
    position = node.definition.position
    has_any = isinstance(position.data, dict) and position.get("properties")
    return Written(position.at("properties") if has_any else Position(position.file), node.stack), keys[1:]


def sources(written: Written[Stack], keys: Keys, types: Container[str]) -> Iterator[Written[Stack]]:
    """What gives the value under these keys, past any `if` and any parameter of one of these types."""
    return _sources([(written, keys)], types)


def given_values(stack: Stack, name: str, types: Container[str]) -> Iterator[Written[Stack]]:
    """Where a parameter gets its value."""
    return _sources(list(_given(stack, name)), types)


def passed_down(stack: Stack, name: str) -> tuple[Written[Stack], Keys] | None:
    """Where its holder gives a parameter its value, if it does, and no update of the stack itself overrides that."""
    holder, edit = stack.holder, stack.tree.ledger.edits.get(stack.recorded_id or "")
    if edit and (edit.whole or name in edit.input.parameters):
        return None
    passed = select(holder.wanted.properties, holder.kind.parameters) if holder else None
    if holder and isinstance(passed, dict) and name in passed:
        written, keys = written_properties(holder)
        return written, (*keys, *holder.kind.parameters, name)
    return None


def _sources(pending: list[tuple[Written[Stack], Keys]], types: Container[str]) -> Iterator[Written[Stack]]:
    for _ in range(_MOST_STEPS):
        if not pending:
            return
        written, keys = pending.pop()
        for choice, rest in islice(written.choices(keys), _MOST_STEPS):
            if (call := choice.call()) and call[1] in (versions.GET_PARAM, versions.REF):
                pending += ((it, (*path, *rest)) for it, path in _read_parameter(call[2], types))
            elif not rest:
                yield choice


def _read_parameter(arguments: Written[Stack], types: Container[str]) -> Iterator[tuple[Written[Stack], Keys]]:
    assert arguments.stack
    name, *path = arguments.data if isinstance(arguments.data, list) and arguments.data else [arguments.data]
    parameter = arguments.stack.template.parameters.get(name) if isinstance(name, str) else None
    if parameter and parameter.type in types:
        for written, keys in _given(arguments.stack, name):
            yield replace(written, hidden=written.hidden or arguments.hidden), (*keys, *path)


def _given(stack: Stack, name: str) -> Iterator[tuple[Written[Stack], Keys]]:
    """In order of precedence. A null value falls through to the next source."""
    parameter, holder, environment = stack.template.parameters[name], stack.holder, stack.bundle.environment
    if above := passed_down(stack, name):
        yield replace(above[0], hidden=parameter.hidden), above[1]
        return
    if holder is None and stack.bundle.input.parameters.get(name) is not None:
        return
    declared = parameter.position
    default = [declared.at("default")] if declared.spelt("default") in declared.data else []
    own = environment.written["parameters"].get(name, []) if holder is None else []
    for positions in (own, environment.written["parameter_defaults"].get(name, []), default):
        yield from ((Written(it, None, parameter.hidden), ()) for it in positions)
        if any(it.data is not None for it in positions):
            return
