"""Brings the properties that a template gives into the form that a type declares, by Heat's rules."""

import json
import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

from msgspec import Struct

from stoker.model.errors import suggest
from stoker.model.values import Secret, Unknown, Value, conceal, is_known, is_secret, masked, reveal
from stoker.resources.schema import Flaw, Property, Shape

Declared: TypeAlias = Mapping[str, Property]
At: TypeAlias = tuple[str | int, ...]
Replace: TypeAlias = Callable[[str, Value, At], Value]

INVALID = Unknown("", "invalid")
"""Stands for a faulty value, so that one fault is reported once."""

_UNSET = object()


def coerce(declared: Declared, given: Mapping[str, Value]) -> tuple[dict[str, Value], list[Flaw]]:
    """The properties after old spellings, defaults and conversion, and all that is wrong with them."""
    coercion = _Coercion()
    return coercion.fields(declared, given, (), hidden=False), coercion.flaws


def map_references(declared: Declared, properties: Mapping[str, Value], replace: Replace) -> dict[str, Value]:
    """Coerced, revealed properties, with `replace(kind, value, at)` in place of each value that names an object."""
    return _map_fields(declared, properties, replace, ())


def names_in(declared: Declared, properties: Mapping[str, Value]) -> dict[tuple[str, str], At]:
    """The names of objects in the properties, each with its kind of look-up, and where it first occurs."""
    places: dict[tuple[str, str], At] = {}

    def note(kind: str, name: Value, at: At) -> Value:
        if isinstance(name, str):
            places.setdefault((kind, name), at)
        return name

    map_references(declared, properties, note)
    return places


def _map_fields(declared: Declared, values: Mapping[str, Value], replace: Replace, at: At) -> dict[str, Value]:
    result = dict(values)
    for name in _index(declared).referring:
        if name in values:
            result[name] = _map_value(declared[name], values[name], replace, (*at, name))
    return result


def _map_value(declared: Property, value: Value, replace: Replace, at: At) -> Value:
    if declared.refers:
        return replace(declared.refers, value, at)
    if declared.fields and isinstance(value, dict):
        return _map_fields(declared.fields, value, replace, at)
    if declared.item and isinstance(value, list):
        return [_map_value(declared.item, item, replace, (*at, index)) for index, item in enumerate(value)]
    return value


class _Index(Struct, frozen=True):
    """What is worked out once for a declaration, so that no resource pays for the properties that it leaves out."""

    declared: Declared
    """Kept alive, so that Python cannot reuse its `id` for another object."""
    names: Mapping[str, str]
    """The property that each spelling stands for."""
    expected: tuple[str, ...]
    """Those that are required or have a default."""
    referring: tuple[str, ...]


_INDEXES: dict[int, _Index] = {}
_MAX_INDEXES = 4096


def _index(declared: Declared) -> _Index:
    index = _INDEXES.get(id(declared))
    if index is None:
        if len(_INDEXES) >= _MAX_INDEXES:
            _INDEXES.clear()
        index = _INDEXES[id(declared)] = _Index(
            declared,
            names={spelling: name for name, each in declared.items() for spelling in (name, *each.formerly)},
            expected=tuple(name for name, each in declared.items() if each.required or each.default is not None),
            referring=tuple(name for name, each in declared.items() if _refers(each)),
        )
    return index


def _refers(declared: Property) -> bool:
    inner = [declared.item] if declared.item else (declared.fields or {}).values()
    return bool(declared.refers) or any(map(_refers, inner))


class _Coercion:
    """One walk over a resource's properties. Where `hidden` is set, nothing that is found may be quoted."""

    def __init__(self) -> None:
        self.flaws: list[Flaw] = []

    def fields(self, declared: Declared, given: Mapping[str, Value], at: At, hidden: bool) -> dict[str, Value]:
        index = _index(declared)
        result = {}
        for name, key in self._spellings(index, given, at, hidden).items():
            value = self._field(declared[name], given[key], (*at, key), hidden)
            if value is not _UNSET:
                result[name] = value
        for name in index.expected:
            if name in result:
                continue
            default = declared[name].default
            if default is None:
                result[name] = self._fault((*at, name), "is required")
            elif isinstance(default, list | dict):
                result[name] = self._value(declared[name], default, (*at, name), hidden)
            else:
                result[name] = default
        return result

    def _spellings(self, index: _Index, given: Mapping[str, Value], at: At, hidden: bool) -> dict[str, str]:
        """The key under which each property is given."""
        keys: dict[str, str] = {}
        for key, value in given.items():
            name = index.names.get(key)
            if name is None and hidden:
                self._fault(at, "has an unknown key", f"Choose from: {', '.join(index.declared)}.")
            elif name is None:
                where = (*at, key)
                self.flaws.append(Flaw(where, f"unknown property '{_dotted(where)}'", suggest(key, index.declared)))
            elif name not in keys or reveal(given[keys[name]]) in (None, "", [], {}):
                keys[name] = key
            elif _is_set(value) and _is_set(given[keys[name]]):
                self._fault((*at, key), f"cannot be given together with '{keys[name]}'", f"Keep only '{name}'.")
            elif _is_set(value):
                keys[name] = key
        return keys

    def _field(self, declared: Property, given: Value, at: At, hidden: bool) -> Value:
        value = self._value(declared, given, at, hidden)
        if given is None and declared.default is None and not declared.required:
            # A null becomes its shape's empty value, which mostly asks nothing of the cloud.
            says_nothing = value in (None, "", [], {}) and not declared.empty_counts
            return _UNSET if says_nothing else value
        return value

    def _value(self, declared: Property, given: Value, at: At, hidden: bool) -> Value:
        if isinstance(given, Unknown):
            return given
        if isinstance(given, Secret):
            value = self._value(declared, given.value, at, hidden=True)
            return value if value is _UNSET else conceal(value)
        hidden = hidden or declared.secret
        expected, empty, convert = _SHAPES[declared.shape]
        if given is None:
            given = empty if declared.default is None else declared.default
        try:
            value = convert(given)
        except (TypeError, ValueError, OverflowError):
            found = "" if hidden else f", not {_quoted(given)}"
            is_quotable = declared.shape is Shape.INTEGER and isinstance(given, str) and given in found and not hidden
            in_heat = f"Value '{given}' is not an integer" if is_quotable else ""
            return self._fault(at, f"must be {expected}{found}", _hint(declared.shape, given), in_heat)
        if declared.refers and value == "":
            return _UNSET
        if declared.fields is not None:
            value = self.fields(declared.fields, value, at, hidden)
        elif declared.item is not None:
            items = (self._value(declared.item, item, (*at, index), hidden) for index, item in enumerate(value))
            value = [item for item in items if item is not _UNSET]
        return self._constrained(declared, value, at, hidden) if declared.constraints else value

    def _constrained(self, declared: Property, value: Value, at: At, hidden: bool) -> Value:
        if not is_known(value):
            return value
        plain = reveal(value)
        for constraint in declared.constraints:
            if violation := constraint.violation(plain):
                found = "" if hidden or is_secret(value) else f" (it is {_quoted(value)})"
                return self._fault(at, violation + found)
        return value

    def _fault(self, at: At, complaint: str, hint: str = "", in_heat: str = "") -> Unknown:
        self.flaws.append(Flaw(at, f"property '{_dotted(at)}' {complaint}", hint, in_heat))
        return INVALID


def _is_set(value: Value) -> bool:
    """Whether it is sure to say something: an unknown may yet turn out null."""
    plain = reveal(value)
    return bool(plain) and not isinstance(plain, Unknown)


def _dotted(at: At) -> str:
    return ".".join(map(str, at))


def _quoted(value: Value) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a map"
    text = json.dumps(masked(value), ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _hint(shape: Shape, given: Value) -> str:
    if shape is Shape.STRING and isinstance(given, float):
        return "Put it in quotes."
    return "Put it in brackets, as a list of one." if shape is Shape.LIST else ""


def _string(value: Value) -> str:
    if not isinstance(value, str | int):
        raise TypeError
    return str(value)


def _number(value: Value) -> float:
    try:
        number: float = value if isinstance(value, int | float) else int(value)
    except ValueError:
        number = float(value)
    if not math.isfinite(number):
        raise ValueError
    return number


def _boolean(value: Value) -> bool:
    text = _string(value).lower()
    if text not in ("true", "false"):
        raise ValueError
    return text == "true"


def _list(value: Value) -> list[Value]:
    return list.copy(value)


def _map(value: Value) -> dict[str, Value]:
    return dict.copy(value)


# For each shape: its name in a message, what a null becomes, and its conversion.
_SHAPES: Mapping[Shape, tuple[str, Value, Callable[[Value], Value]]] = {
    Shape.STRING: ("a string", "", _string),
    Shape.INTEGER: ("an integer", 0, int),
    Shape.NUMBER: ("a number", 0, _number),
    Shape.BOOLEAN: ("true or false", False, _boolean),
    Shape.LIST: ("a list", [], _list),
    Shape.MAP: ("a map", {}, _map),
    Shape.ANY: ("anything", None, lambda value: value),
}
