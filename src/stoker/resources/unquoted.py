"""What kind of value each place in a definition expects, to tell where YAML has misread text without quotes."""

import json
import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from stoker.resources.base import ResourceType
from stoker.resources.holder import HolderType
from stoker.resources.schema import Property, Shape
from stoker.template.coercion import LIST
from stoker.template.written import S, Written

ANY = Property(Shape.ANY)
DATA = Property(Shape.ANY)
"""Free-form data. A boolean in it is meant as one, but a number may be a password, a version or an address."""
_NUMBER = Property(Shape.NUMBER)
TEXT = Property(Shape.STRING)
_JSON_TEXT = Property(Shape.STRING)
"""A value that reaches a service or a guest as JSON spells it, so that `true` stays `true`."""
_TEXTS = Property(Shape.LIST, item=TEXT)
_JSON_TEXTS = Property(Shape.LIST, item=_JSON_TEXT)
BY_PARAMETER_TYPE = {"string": TEXT, LIST: _TEXTS, "number": _NUMBER}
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


@cache
def expected_properties(kind: ResourceType) -> dict[str, Property]:
    """By each spelling."""
    passed_down = kind.parameters if isinstance(kind, HolderType) else ()
    own = ((name, it) for name, it in kind.properties.items() if name not in passed_down)
    return {spelling: _with_items(name, it) for name, it in own for spelling in (name, *it.formerly)}


def may_be_misread(written: Written[S]) -> bool:
    return bool(written.position.typed) or isinstance(written.data, dict | list)


def is_misread(typed: str, written: Written[S], expected: Property) -> bool:
    value, is_octal = written.data, _OCTAL.fullmatch(typed)
    if value is None:
        return True
    if expected.shape is Shape.STRING:
        return not (expected is _JSON_TEXT and typed.lower() == json.dumps(value))
    if expected.shape in (Shape.INTEGER, Shape.NUMBER):
        return ":" in typed or bool(is_octal and value != int(typed.replace("_", "")))
    is_file_mode = is_octal and _FILE_MODE.search(str(written.position.trail[-1]))
    return expected is DATA and not isinstance(value, bool) and not is_file_mode


def by_sibling(parent: Written[S], expected: Property) -> Property:
    """An `OS::Heat::Value` and a config's input say in their `type` that they hold a number."""
    return _NUMBER if expected is DATA and parent.data.get("type") in ("number", "Number") else expected


def compared_with_text(written: Written[S], seen: set[int]) -> Iterator[Written[S]]:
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
        yield from compared_with_text(part, seen)


def _with_items(name: str, declared: Property) -> Property:
    """A declaration says nothing of the items of a free-form list or map."""
    is_free = declared.item is None and declared.fields is None and not declared.secret
    holds_strings = declared.shape is Shape.LIST or (declared.shape is Shape.MAP and name in _MAPS_OF_STRINGS)
    if is_free and holds_strings:
        return _JSON_TEXTS
    return DATA if is_free and declared.shape in (Shape.MAP, Shape.ANY) else declared


def expected_parts(written: Written[S], expected: Property) -> Iterator[tuple[Written[S], Property]]:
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
            yield part, TEXT
        else:
            yield part, by_sibling(written, _with_items(key, expected.fields.get(key, ANY)))


def _item_of(expected: Property) -> Property:
    if expected.item:
        return expected.item
    is_free = expected is DATA or expected is _JSON_TEXT or (expected.secret and expected.shape is Shape.MAP)
    return DATA if is_free else ANY


def _arguments(function: str, arguments: Written[S], expected: Property) -> Iterator[tuple[Written[S], Property]]:
    if arguments.call() or not isinstance(arguments.data, dict | list):
        yield arguments, ANY
        return
    for key, argument in arguments.entries():
        if (function.startswith("str_replace") and key == "params") or (function, key) == ("Fn::Replace", 0):
            yield argument, _TEXTS
        elif function in ("map_merge", "list_concat", "list_concat_unique") or (function, key) == ("map_replace", 0):
            yield argument, expected
        elif (function, key) == ("repeat", "template"):
            yield argument, _item_of(expected)
        else:
            yield argument, ANY
