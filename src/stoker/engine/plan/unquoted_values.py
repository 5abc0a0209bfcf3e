"""Warns of unquoted text that YAML reads as a number, a boolean or null, where that may not be what was meant.

`1.30` becomes `1.3`, as it does in Heat. What was meant cannot be known, and stacks depend on that value, so it stays.
"""

import json
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cache

from msgspec.structs import replace

from stoker.engine.converge.tree import Node, Stack
from stoker.engine.converge.value_sources import Written, given_values, written_properties
from stoker.model.errors import Problem
from stoker.resources.base import ResourceType
from stoker.resources.holder import HolderType
from stoker.resources.schema import Property, Shape
from stoker.template import Bundle
from stoker.template.coercion import LIST
from stoker.template.position import kind_of

_ANY = Property(Shape.ANY)
_DATA = Property(Shape.ANY)
"""Free-form data. A boolean in it is meant as one, but a number may be a password, a version or an address."""
_NUMBER = Property(Shape.NUMBER)
_TEXT = Property(Shape.STRING)
_JSON_TEXT = Property(Shape.STRING)
"""A value that reaches a service or a guest as JSON spells it, so that `true` stays `true`."""
_TEXTS = Property(Shape.LIST, item=_TEXT)
_JSON_TEXTS = Property(Shape.LIST, item=_JSON_TEXT)
_BY_PARAMETER_TYPE = {"string": _TEXT, LIST: _TEXTS, "number": _NUMBER}
_MAPS_OF_STRINGS = frozenset(
    {
        *("X-Account-Meta", "X-Container-Meta", "attributes", "environment", "extra_capability", "extra_properties"),
        *("extra_specs", "hints", "input_values", "labels", "matching_metadata", "metadata", "personality"),
        *("scheduler_hints", "specs"),
    }
)
"""The other free-form maps, such as `cloud_config`, hold numbers and booleans as what they are."""
_OCTAL = re.compile(r"[-+]?0[0-7_]+")
_FILE_MODE = re.compile(r"(permissions?|perms|mode|mask)$", re.IGNORECASE)
"""The keys under which an octal number is meant."""
_EQUALS = ("equals", "Fn::Equals")
_UNCONVERTED = ("json",)
"""A parameter of any other type converts its value, and is checked for itself."""


class UnquotedValues:
    """For one walk. What many members share is looked at once."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._is_possible = bundle.has_unquoted_environment
        self._found: list[Problem] = []
        self._seen: set[Hashable] = set()
        self._origins: dict[Stack | None, int] = {None: -1}
        """Stacks of one template that are given the same written values share a number."""
        self._numbers: dict[Hashable, int] = {}

    def in_stack(self, stack: Stack) -> list[Problem]:
        """In its parameters, its resources and its outputs. The stacks above it have been looked at."""
        self._is_possible |= stack.template.has_unquoted
        found = list(self._in_stack(stack)) if self._is_possible else []
        self._found += found
        return found

    def causes(self, errors: Iterable[Problem]) -> list[Problem]:
        """The warnings about the very lines that these errors are about."""
        places = {it.location for it in errors}
        return [it for it in self._found if it.location in places]

    def _in_stack(self, stack: Stack) -> Iterator[Problem]:
        if self._is_new("stack", self._origin(stack)):
            for name, parameter in stack.template.parameters.items():
                for written in given_values(stack, name, _UNCONVERTED) if parameter.type else ():
                    expected = _BY_PARAMETER_TYPE.get(parameter.type, _ANY)
                    yield from self._check(written, expected, f"the parameter '{name}'")
            for name, output in stack.template.outputs.items():
                yield from self._check(Written(output.position.at("value"), stack), _DATA, f"the output '{name}'")
        if stack.template.has_unquoted and self._is_new("comparisons", id(stack.template.position.data)):
            for written in _compared_with_text(Written(stack.template.position, stack), set()):
                yield from self._check(written, _TEXT, "a comparison with a string")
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
        for metadata in definition.sources(("metadata",), _UNCONVERTED):
            yield from self._check(metadata, _DATA, f"{node.label}: metadata")
        expected = _expected_properties(node.kind)
        for properties in written.sources(keys, _UNCONVERTED):
            for name, value in properties.entries():
                if name in expected and _may_be_misread(value):
                    yield from self._check(value, _by_sibling(properties, expected[name]), f"{node.label}: {name}")

    def _check(self, written: Written, expected: Property, subject: str) -> Iterator[Problem]:
        if expected.secret:
            written = replace(written, hidden=True)
        for it in written.sources((), _UNCONVERTED):
            if not isinstance(it.data, dict | list):
                typed, place = it.position.typed, (it.position.location, it.position.trail)
                if typed and _is_misread(typed, it, expected) and self._is_new("warning", *place):
                    yield self._warning(it, typed, subject)
            elif self._is_new(id(it.data), id(expected), it.hidden, self._origin(it.stack)):
                for part, its in _parts(it, expected):
                    if _may_be_misread(part):
                        yield from self._check(part, its, subject)

    def _warning(self, written: Written, typed: str, subject: str) -> Problem:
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


@cache
def _expected_properties(kind: ResourceType) -> dict[str, Property]:
    """By each spelling."""
    passed_down = kind.parameters if isinstance(kind, HolderType) else ()
    own = ((name, it) for name, it in kind.properties.items() if name not in passed_down)
    return {spelling: _with_items(name, it) for name, it in own for spelling in (name, *it.formerly)}


def _may_be_misread(written: Written) -> bool:
    return bool(written.position.typed) or isinstance(written.data, dict | list)


def _is_misread(typed: str, written: Written, expected: Property) -> bool:
    value, is_octal = written.data, _OCTAL.fullmatch(typed)
    if value is None:
        return True
    if expected.shape is Shape.STRING:
        return not (expected is _JSON_TEXT and typed.lower() == json.dumps(value))
    if expected.shape in (Shape.INTEGER, Shape.NUMBER):
        return ":" in typed or bool(is_octal and value != int(typed.replace("_", "")))
    is_file_mode = is_octal and _FILE_MODE.search(str(written.position.trail[-1]))
    return expected is _DATA and not isinstance(value, bool) and not is_file_mode


def _by_sibling(parent: Written, expected: Property) -> Property:
    """An `OS::Heat::Value` and a config's input say in their `type` that they hold a number."""
    return _NUMBER if expected is _DATA and parent.data.get("type") in ("number", "Number") else expected


def _compared_with_text(written: Written, seen: set[int]) -> Iterator[Written]:
    """The values that any `equals` in it holds against a string parameter or a string. No number equals one."""
    assert written.stack
    for key, part in written.entries():
        if not isinstance(part.data, dict | list) or id(part.data) in seen:
            continue
        seen.add(id(part.data))
        if key in _EQUALS and isinstance(part.data, list) and len(part.data) == 2:
            for one, other in ((part.at(0), part.at(1)), (part.at(1), part.at(0))):
                parameter = written.stack.template.parameters.get(other.parameter() or "")
                is_text = parameter.type == "string" if parameter else isinstance(other.data, str)
                if is_text and one.position.typed:
                    yield replace(one, hidden=bool(parameter and parameter.hidden))
        yield from _compared_with_text(part, seen)


def _with_items(name: str, declared: Property) -> Property:
    """A declaration says nothing of the items of a free-form list or map."""
    is_free = declared.item is None and declared.fields is None and not declared.secret
    holds_strings = declared.shape is Shape.LIST or (declared.shape is Shape.MAP and name in _MAPS_OF_STRINGS)
    if is_free and holds_strings:
        return _JSON_TEXTS
    return _DATA if is_free and declared.shape in (Shape.MAP, Shape.ANY) else declared


def _parts(written: Written, expected: Property) -> Iterator[tuple[Written, Property]]:
    """The parts of a list, a map or a call, each with what it has to be."""
    if call := written.call():
        yield from _arguments(call[0], call[2], expected)
        return
    for key, part in written.entries():
        if expected.fields is None:
            yield part, _item_of(expected)
        elif not isinstance(key, str):  # A list in place of a map, which is refused.
            return
        elif key == "default" and written.data.get("type", "String") == "String":  # Of a software config's input.
            yield part, _TEXT
        else:
            yield part, _by_sibling(written, _with_items(key, expected.fields.get(key, _ANY)))


def _item_of(expected: Property) -> Property:
    if expected.item:
        return expected.item
    is_free = expected is _DATA or expected is _JSON_TEXT or (expected.secret and expected.shape is Shape.MAP)
    return _DATA if is_free else _ANY


def _arguments(function: str, arguments: Written, expected: Property) -> Iterator[tuple[Written, Property]]:
    if arguments.call() or not isinstance(arguments.data, dict | list):
        yield arguments, _ANY
        return
    for key, argument in arguments.entries():
        if (function.startswith("str_replace") and key == "params") or (function, key) == ("Fn::Replace", 0):
            yield argument, _TEXTS
        elif function in ("map_merge", "list_concat", "list_concat_unique") or (function, key) == ("map_replace", 0):
            yield argument, expected
        elif (function, key) == ("repeat", "template"):
            yield argument, _item_of(expected)
        else:
            yield argument, _ANY
