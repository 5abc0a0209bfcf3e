"""Finds where a value is written, by following parameters up to a holder, an environment or a default."""

from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.converge.tree import Node, Stack
from stoker.model.errors import InputError
from stoker.resources.holder import HolderType
from stoker.template import Position, select, versions
from stoker.template.expressions import Function

_MOST_STEPS = 1000
"""Each `if` doubles the ways that lead up through a chain of stacks."""

Keys = tuple[Any, ...]


class Written(Struct, frozen=True):
    """A part of a file, before any function in it is evaluated."""

    position: Position
    stack: Stack | None
    """Whose functions it may call. None in an environment or a default, which are plain data."""
    hidden: bool = False

    @property
    def data(self) -> Any:
        return self.position.data

    def at(self, key: Any) -> "Written":
        return Written(self.position.at(key), self.stack, self.hidden)

    def entries(self) -> Iterator[tuple[Any, "Written"]]:
        keys = self.data if isinstance(self.data, dict) else range(len(self.data)) if type(self.data) is list else ()
        return ((key, self.at(key)) for key in keys)

    def call(self) -> "tuple[str, Function, Written] | None":
        """The name, the function and the arguments, if it is a call."""
        if self.stack and isinstance(self.data, dict) and len(self.data) == 1:
            [name] = self.data
            if function := self.stack.template.language.functions.get(name):
                return name, function, self.at(name)
        return None

    def sources(self, keys: Keys, types: Container[str]) -> Iterator["Written"]:
        """What gives the value under these keys, past any `if` and any parameter of one of these types."""
        return _sources([(self, keys)], types)

    def choices(self, keys: Keys) -> Iterator[tuple["Written", Keys]]:
        """What stands under these keys, past any `if`. Another call comes with the keys that lead into its value."""
        if (call := self.call()) is None and keys:
            yield from self.at(keys[0]).choices(keys[1:]) if _has(self.data, keys[0]) else ()
        elif call and call[1] in (versions.IF, versions.IF_OR_NOTHING):
            yield from (it for branch in _branches(call[2]) for it in branch.choices(keys))
        else:
            yield self, keys

    def parameter(self) -> str | None:
        """The name, if it is a call that reads a declared parameter."""
        if self.stack and (call := self.call()) and call[1] in (versions.GET_PARAM, versions.REF):
            name = call[2].data[0] if isinstance(call[2].data, list) and call[2].data else call[2].data
            return name if isinstance(name, str) and name in self.stack.template.parameters else None
        return None


def written_properties(node: Node) -> tuple[Written, Keys]:
    """The properties of a definition, and the keys that lead to the node's own. A member's are in its group's."""
    keys: tuple[str, ...] = ("properties",)
    while group := node.group:
        node, keys = group[0], group[1].origin(node.definition.name, keys)
    position = node.definition.position
    has_any = isinstance(position.data, dict) and position.get("properties")
    return Written(position.at("properties") if has_any else Position(position.file), node.stack), keys[1:]


def given_values(stack: Stack, name: str, types: Container[str]) -> Iterator[Written]:
    """Where a parameter gets its value."""
    return _sources(list(_given(stack, name)), types)


def passed_down(stack: Stack, name: str) -> tuple[Written, Keys] | None:
    """Where its holder gives a parameter its value, if it does, and no update of the stack itself overrides that."""
    holder, edit = stack.holder, stack.tree.ledger.edits.get(stack.recorded_id or "")
    if edit and (edit.whole or name in edit.input.parameters):
        return None
    if holder and holder.wanted and isinstance(holder.kind, HolderType):
        passed = select(holder.wanted.properties, holder.kind.parameters)
        if isinstance(passed, dict) and name in passed:
            written, keys = written_properties(holder)
            return written, (*keys, *holder.kind.parameters, name)
    return None


def _sources(pending: list[tuple[Written, Keys]], types: Container[str]) -> Iterator[Written]:
    for _ in range(_MOST_STEPS):
        if not pending:
            return
        written, keys = pending.pop()
        for choice, rest in islice(written.choices(keys), _MOST_STEPS):
            if (call := choice.call()) and call[1] in (versions.GET_PARAM, versions.REF):
                pending += ((it, (*path, *rest)) for it, path in _read_parameter(call[2], types))
            elif not rest:
                yield choice


def _has(data: Any, key: Any) -> bool:
    if isinstance(data, list):
        return isinstance(key, int) and 0 <= key < len(data)
    return isinstance(data, dict) and isinstance(key, str) and key in data


def _branches(arguments: Written) -> list[Written]:
    """Both, unless a named condition has settled it."""
    assert arguments.stack
    if not isinstance(arguments.data, list) or not arguments.data:
        return []
    name, branches = arguments.data[0], [it for _, it in arguments.entries()][1:]
    conditions = arguments.stack.template.conditions
    with suppress(InputError):  # The evaluation reports that.
        holds = arguments.stack.scope.holds(conditions[name]) if isinstance(name, str) and name in conditions else name
        if isinstance(holds, bool):
            return branches[:1] if holds else branches[1:]
    return branches


def _read_parameter(arguments: Written, types: Container[str]) -> Iterator[tuple[Written, Keys]]:
    assert arguments.stack
    name, *path = arguments.data if isinstance(arguments.data, list) and arguments.data else [arguments.data]
    parameter = arguments.stack.template.parameters.get(name) if isinstance(name, str) else None
    if parameter and parameter.type in types:
        for written, keys in _given(arguments.stack, name):
            yield replace(written, hidden=written.hidden or arguments.hidden), (*keys, *path)


def _given(stack: Stack, name: str) -> Iterator[tuple[Written, Keys]]:
    """In the order in which values count. A null gives way to the next."""
    parameter, holder, environment = stack.template.parameters[name], stack.holder, stack.bundle.environment
    if above := passed_down(stack, name):
        yield replace(above[0], hidden=parameter.hidden), above[1]
        return
    if holder is None and stack.bundle.input.parameters.get(name) is not None:
        return
    default = (
        [parameter.position.at("default")] if parameter.position.spelt("default") in parameter.position.data else []
    )
    own = environment.written["parameters"].get(name, []) if holder is None else []
    for positions in (own, environment.written["parameter_defaults"].get(name, []), default):
        yield from ((Written(it, None, parameter.hidden), ()) for it in positions)
        if any(it.data is not None for it in positions):
            return
