"""Reads the constraints of a parameter, as each language writes them."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from stoker.template.coercion import LIST, TYPES, number
from stoker.template.constraints import AllowedPattern, AllowedValues, Constraint, Format, Length, Modulo, Range
from stoker.template.expressions import Misuse
from stoker.template.formats import FORMATS
from stoker.template.position import Position, Report
from stoker.template.risky import run_risky
from stoker.template.versions import Version

_NOT_JSON = ("string", "number", "boolean", LIST)
# In the order in which Heat chooses, when one entry names several.
_FITTING_TYPES = {
    "modulo": ("number",),
    "range": ("number",),
    "length": ("string", LIST, "json"),
    "allowed_values": _NOT_JSON,
    "allowed_pattern": ("string",),
    "custom_constraint": _NOT_JSON,
}
_FLAT_KEYS = {
    "range": ("MinValue", "MaxValue"),
    "length": ("MinLength", "MaxLength"),
    "allowed_values": ("AllowedValues",),
    "allowed_pattern": ("AllowedPattern",),
}


def described(parameter: Position) -> str:
    """The author's own words for all of its constraints."""
    if isinstance(entries := parameter.get("constraints"), list):
        return " ".join(filter(None, map(_description, entries)))
    return str(parameter.get("ConstraintDescription") or "").strip()


def flat_rules(parameter: Position, type_name: str, report: Report) -> Iterator[Constraint | str]:
    """CloudFormation's, which are keys of the parameter itself."""
    for kind, keys in _FLAT_KEYS.items():
        if not (given := {key: parameter.data[key] for key in keys if key in parameter.data}):
            continue
        first = next(iter(given))
        try:
            _check_fit(kind, type_name, parameter)
            rule = _bounds(kind, given, keys) if len(keys) > 1 else _rule(kind, given[first], type_name)
        except Misuse as error:
            report.error(parameter.at(first), f"{first} {error}")
            continue
        yield _with_description(rule, described(parameter))


def listed_rules(parameter: Position, type_name: str, version: Version, report: Report) -> Iterator[Constraint | str]:
    """HOT's constraints, and the names of those that need a cloud."""
    if parameter.get("constraints") is None:
        return
    position = parameter.at("constraints")
    if not isinstance(position.data, list):
        report.error(position, "constraints must be a list", "Start each one with '- '.")
        return
    for entry in map(position.at, range(len(position.data))):
        if not report.is_map(entry, "a constraint"):
            continue
        report.check_keys(entry, ("description", *_FITTING_TYPES), "a constraint")
        kinds = [kind for kind in _FITTING_TYPES if kind in entry.data and kind in version.constraints]
        if not kinds:
            hint = version.hint("modulo", "constraints") if "modulo" in entry.data else ""
            if hint or entry.data.keys() <= {"description"}:
                report.error(
                    entry, "this entry states no constraint", hint or "Join it to the entry that it describes."
                )
            continue
        for ignored in kinds[1:]:
            report.warn(entry.at(ignored), f"{ignored} is ignored beside {kinds[0]}", "Give it an entry of its own.")
        try:
            _check_fit(kinds[0], type_name, parameter)
            rule = _rule(kinds[0], entry.data[kinds[0]], type_name)
        except Misuse as error:
            report.error(entry.at(kinds[0]), f"{kinds[0]} {error}")
            continue
        yield _with_description(rule, _description(entry.data))


def _with_description(rule: Constraint | str, description: str) -> Constraint | str:
    return rule if isinstance(rule, str) else replace(rule, description=description)


def _description(entry: Any) -> str:
    return str(entry.get("description") or "").strip() if isinstance(entry, dict) else ""


def _check_fit(kind: str, type_name: str, parameter: Position) -> None:
    if type_name not in _FITTING_TYPES[kind]:
        raise Misuse(f"does not apply to a parameter of type {parameter.spelt(type_name)}")


def _rule(kind: str, data: Any, type_name: str) -> Constraint | str:
    if kind == "modulo":
        return _modulo(*_numbers(data, "step", "offset"))
    if kind in ("range", "length"):
        return _bounds(kind, data, ("min", "max"))
    if kind == "allowed_values":
        if not isinstance(data, list):
            raise Misuse("must be a list")
        return AllowedValues(tuple(data if type_name == LIST else (TYPES[type_name](value) for value in data)))
    if not isinstance(data, str):
        raise Misuse("must be a string")
    if kind == "allowed_pattern":
        run_risky(_check_pattern, data)
        return AllowedPattern(data)
    return Format(data) if data in FORMATS else data


def _numbers(data: Any, *keys: str) -> list[Any]:
    if not isinstance(data, dict) or not data.keys() <= set(keys):
        raise Misuse(f"must be a map with only {' and '.join(keys)}")
    try:
        return [None if data.get(key) is None else number(data[key]) for key in keys]
    except Misuse:
        raise Misuse(f"must have numbers for {' and '.join(keys)}") from None


def _bounds(kind: str, data: Any, keys: tuple[str, ...]) -> Constraint:
    low, high = _numbers(data, *keys)
    if low is None and high is None:
        raise Misuse(f"needs {keys[0]}, {keys[1]} or both")
    if kind == "range":
        return Range(low, high)
    if isinstance(low, float) or isinstance(high, float):
        raise Misuse(f"must have whole numbers for {keys[0]} and {keys[1]}")
    return Length(low, high)


def _modulo(step: Any, offset: Any) -> Constraint:
    if step is None or offset is None or step % 1 or offset % 1:
        raise Misuse("needs whole numbers for both step and offset")
    if abs(offset) >= abs(step) or step * offset < 0:
        raise Misuse("needs an offset that is smaller than the step, and of the same sign")
    return Modulo(int(step), int(offset))


def _check_pattern(pattern: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise Misuse(f"is not a regular expression: {error}") from None
