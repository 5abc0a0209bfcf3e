"""Warns of unquoted text that YAML reads as a number, a boolean or null, where that may not be what was meant.

`1.30` becomes `1.3`, as it does in Heat. What was meant cannot be known, and stacks depend on that value, so it stays.
"""

from collections.abc import Hashable, Iterable, Iterator

from msgspec.structs import replace

from stoker.engine.converge.checks.value_sources import given_values, sources, written_properties
from stoker.engine.converge.tree import Node, Stack
from stoker.model.errors import Problem
from stoker.resources.holder import HolderType
from stoker.resources.schema import Property
from stoker.resources.unquoted import (
    ANY,
    BY_PARAMETER_TYPE,
    DATA,
    TEXT,
    by_sibling,
    compared_with_text,
    expected_parts,
    expected_properties,
    is_misread,
    may_be_misread,
)
from stoker.template import Bundle
from stoker.template.position import kind_of
from stoker.template.written import Written

_UNCONVERTED = ("json",)
"""A parameter of any other type converts its value, and is checked for itself."""


class UnquotedValues:
    """Made for one walk. A definition that many members share is checked once."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._is_possible = bundle.has_unquoted_environment
        self._found: list[Problem] = []
        self._seen: set[Hashable] = set()
        self._origins: dict[Stack | None, int] = {None: -1}
        """Stacks of one template that are given the same written values share a number."""
        self._numbers: dict[Hashable, int] = {}

    def in_stack(self, stack: Stack) -> list[Problem]:
        """Checks its parameters, resources and outputs. The stacks above it must have been checked first."""
        self._is_possible |= stack.template.has_unquoted
        found = list(self._in_stack(stack)) if self._is_possible else []
        self._found += found
        return found

    def causes(self, errors: Iterable[Problem]) -> list[Problem]:
        """The warnings that are on the same lines as these errors, and may explain them."""
        places = {it.location for it in errors}
        return [it for it in self._found if it.location in places]

    def _in_stack(self, stack: Stack) -> Iterator[Problem]:
        if self._is_new("stack", self._origin(stack)):
            for name, parameter in stack.template.parameters.items():
                for written in given_values(stack, name, _UNCONVERTED) if parameter.type else ():
                    expected = BY_PARAMETER_TYPE.get(parameter.type, ANY)
                    yield from self._check(written, expected, f"the parameter '{name}'")
            for name, output in stack.template.outputs.items():
                yield from self._check(Written(output.position.at("value"), stack), DATA, f"the output '{name}'")
        if stack.template.has_unquoted and self._is_new("comparisons", id(stack.template.position.data)):
            for written in compared_with_text(Written(stack.template.position, stack), set()):
                yield from self._check(written, TEXT, "a comparison with a string")
        for node in stack.nodes.values():
            yield from self._in_resource(node)

    def _in_resource(self, node: Node) -> Iterator[Problem]:
        """What a holder passes down is checked where it arrives, which also knows whether it is hidden."""
        if node.kind is None or node.kind.free_form or (isinstance(node.kind, HolderType) and node.kind.member):
            return
        written, keys = written_properties(node)
        definition = Written(node.definition.position, written.stack)
        if not self._is_new(id(written.data), id(definition.data), keys, node.kind, self._origin(written.stack)):
            return
        for metadata in sources(definition, ("metadata",), _UNCONVERTED):
            yield from self._check(metadata, DATA, f"{node.label}: metadata")
        expected = expected_properties(node.kind)
        for properties in sources(written, keys, _UNCONVERTED):
            for name, value in properties.entries():
                if name in expected and may_be_misread(value):
                    yield from self._check(value, by_sibling(properties, expected[name]), f"{node.label}: {name}")

    def _check(self, written: Written[Stack], expected: Property, subject: str) -> Iterator[Problem]:
        if expected.secret:
            written = replace(written, hidden=True)
        for it in sources(written, (), _UNCONVERTED):
            if not isinstance(it.data, dict | list):
                typed, place = it.position.typed, (it.position.location, it.position.trail)
                if typed and is_misread(typed, it, expected) and self._is_new("warning", *place):
                    yield self._warning(it, typed, subject)
            elif self._is_new(id(it.data), id(expected), it.hidden, self._origin(it.stack)):
                for part, its in expected_parts(it, expected):
                    if may_be_misread(part):
                        yield from self._check(part, its, subject)

    def _warning(self, written: Written[Stack], typed: str, subject: str) -> Problem:
        value, trail = written.data, written.position.trail
        is_shared = trail[:1] == ("parameter_defaults",) and trail[1] in self._bundle.hidden_parameters
        kind = kind_of(value)
        if written.hidden or is_shared:
            message = f"{subject} has a hidden value without quotes, which YAML reads as {kind}"
        else:
            result = kind if value is None else f"{kind}: it becomes {value}"
            message = f"{subject} has {typed} without quotes, which YAML reads as {result}"
        hint = "Put it in quotes if you mean the text as it is typed. For a stack that exists, that is a change."
        return Problem(message, written.position.location, hint)

    def _origin(self, stack: Stack | None) -> int:
        if stack and stack not in self._origins:
            written, keys = written_properties(stack.holder) if stack.holder else (None, ())
            above = (id(written.data), keys, self._origin(written.stack)) if written else ()
            self._origins[stack] = self._numbers.setdefault((stack.template, above), len(self._numbers))
        return self._origins[stack]

    def _is_new(self, *key: Hashable) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new
