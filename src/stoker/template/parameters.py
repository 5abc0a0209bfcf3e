"""Reads the declarations of parameters, and holds values to their constraints."""

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from stoker.model.errors import Problem
from stoker.model.limits import Limits
from stoker.model.values import Value, is_known, reveal
from stoker.template.budget import TooLarge
from stoker.template.coercion import LIST, TYPES, coerce, number
from stoker.template.constraints import AllowedPattern, AllowedValues, Constraint, Format, Length, Modulo, Range
from stoker.template.expressions import Misuse
from stoker.template.formats import FORMATS
from stoker.template.partial import conceal_if
from stoker.template.position import Position, Report
from stoker.template.risky import Stopped, run_risky
from stoker.template.template import PSEUDO_PARAMETERS, Parameter
from stoker.template.versions import Version, check_keys, upgrade_hint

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


def parse_parameter(name: str, position: Position, version: Version, report: Report, limits: Limits) -> Parameter:
    try:
        return _parameter(name, position, version, report, limits)
    except Stopped as error:
        # Not reported: a parsed template is kept for later requests, in which the pattern may well run.
        raise TooLarge(Problem(f"the parameter '{name}' {_unchecked(error)}", position.location, error.hint)) from None


def _parameter(name: str, position: Position, version: Version, report: Report, limits: Limits) -> Parameter:
    data, subject = position.data, f"the parameter '{name}'"
    if not report.is_map(position, subject, "Declare it with a type, such as {type: string}."):
        return Parameter(name=name, type="", position=position)
    check_keys(position, version, "parameter_keys", subject, report)
    if not isinstance(data.get("tags", []), list):
        report.error(position.at("tags"), f"the tags of {subject} must be a list")
    type_name = data.get("type")
    if not isinstance(type_name, str) or type_name not in TYPES:
        message = f"{subject} has no type" if type_name is None else f"{subject} has the unknown type '{type_name}'"
        report.error(position.at("type"), message, report.suggest(type_name or "", TYPES))
        return Parameter(name=name, type="", position=position)
    rules = list(_rules(position, type_name, version, report)) if data.get("constraints") is not None else []
    parameter = Parameter(
        name=name,
        type=type_name,
        position=position,
        default=conceal_if(bool(data.get("hidden")), data.get("default")),
        hidden=bool(data.get("hidden")),
        immutable=bool(data.get("immutable")),
        description=str(data.get("description") or ""),
        label=str(data.get("label") or name),
        constraints=tuple(rule for rule in rules if isinstance(rule, Constraint)),
        lookups=tuple(rule for rule in rules if isinstance(rule, str)),
        constraint_description=" ".join(filter(None, map(_description, _listed(data.get("constraints"))))),
        tags=_listed(data.get("tags")),
        limits=limits,
    )
    return _with_sound_default(parameter, report)


def violations(parameter: Parameter, value: Value) -> Iterator[tuple[str, str]]:
    """What a coerced value must be and is not, each with the author's description of the rule."""
    try:
        yield from _violations(parameter, value)
    except Stopped as error:
        yield _unchecked(error), error.hint


def _unchecked(error: Stopped) -> str:
    return f"cannot be held to its allowed_pattern: {error}"


def _violations(parameter: Parameter, value: Value) -> Iterator[tuple[str, str]]:
    if not parameter.constraints or not is_known(value):
        return
    plain = reveal(value)
    for constraint in parameter.constraints:
        if violation := _violation(constraint, plain):
            # One of them is the hidden value.
            if parameter.hidden and isinstance(constraint, AllowedValues):
                violation = "must be one of its allowed values"
            yield violation, constraint.description


def _violation(constraint: Constraint, value: Any) -> str | None:
    if isinstance(constraint, Format) and isinstance(value, list):
        return next(filter(None, map(constraint.violation, value)), None)
    if isinstance(constraint, Length) and not isinstance(value, str | list | dict):
        return "must be a string, a list or a map, to have a length"
    if isinstance(constraint, AllowedPattern):
        return run_risky(_mismatch, constraint.pattern, value)
    return constraint.violation(value)


def _mismatch(pattern: str, value: str) -> str | None:
    return AllowedPattern(pattern).violation(value)


def _with_sound_default(parameter: Parameter, report: Report) -> Parameter:
    """Heat holds even an unused default to the constraints, though not to the custom ones."""
    plain = replace(parameter, constraints=tuple(c for c in parameter.constraints if not isinstance(c, Format)))
    if parameter.default is None or not plain.constraints:
        return parameter
    try:
        faults = list(_violations(plain, coerce(parameter.type, parameter.default, parameter.limits)))
    except Misuse as error:
        faults = [(str(error), "")]
    for fault, hint in faults:
        report.error(parameter.position.at("default"), f"the default of the parameter '{parameter.name}' {fault}", hint)
    return replace(parameter, type="") if faults else parameter


def _rules(parameter: Position, type_name: str, version: Version, report: Report) -> Iterator[Constraint | str]:
    """The constraints, and the names of those that need a cloud."""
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
            hint = upgrade_hint("modulo", "constraints") if "modulo" in entry.data else ""
            if hint or entry.data.keys() <= {"description"}:
                report.error(
                    entry, "this entry states no constraint", hint or "Join it to the entry that it describes."
                )
            continue
        for ignored in kinds[1:]:
            report.warn(entry.at(ignored), f"{ignored} is ignored beside {kinds[0]}", "Give it an entry of its own.")
        try:
            rule = _rule(kinds[0], entry.data[kinds[0]], type_name)
        except Misuse as error:
            report.error(entry.at(kinds[0]), f"{kinds[0]} {error}")
            continue
        yield rule if isinstance(rule, str) else replace(rule, description=_description(entry.data))


def _description(entry: Any) -> str:
    return str(entry.get("description") or "").strip() if isinstance(entry, dict) else ""


def _listed(data: Any) -> tuple[Any, ...]:
    return tuple(data) if isinstance(data, list) else ()


def _rule(kind: str, data: Any, type_name: str) -> Constraint | str:
    if type_name not in _FITTING_TYPES[kind]:
        raise Misuse(f"does not apply to a parameter of type {type_name}")
    if kind == "modulo":
        return _modulo(*_numbers(data, "step", "offset"))
    if kind in ("range", "length"):
        return _bounds(kind, *_numbers(data, "min", "max"))
    if kind == "allowed_values":
        if not isinstance(data, list):
            raise Misuse("must be a list")
        return AllowedValues(tuple(data if type_name == LIST else (TYPES[type_name](value) for value in data)))
    if not isinstance(data, str):
        raise Misuse("must be a string")
    if kind == "allowed_pattern":
        run_risky(_check_pattern, data)
        return AllowedPattern(data)
    if data == "cron_expression":
        raise Misuse("cron_expression is not supported")
    return Format(data) if data in FORMATS else data


def _numbers(data: Any, *keys: str) -> list[Any]:
    if not isinstance(data, dict) or not data.keys() <= set(keys):
        raise Misuse(f"must be a map with only {' and '.join(keys)}")
    try:
        return [None if data.get(key) is None else number(data[key]) for key in keys]
    except Misuse:
        raise Misuse(f"must have numbers for {' and '.join(keys)}") from None


def _bounds(kind: str, low: Any, high: Any) -> Constraint:
    if low is None and high is None:
        raise Misuse("needs min, max or both")
    if kind == "range":
        return Range(low, high)
    if isinstance(low, float) or isinstance(high, float):
        raise Misuse("must have whole numbers for min and max")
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


def parse_groups(top: Position, declared: Collection[str], report: Report) -> tuple[Value, ...]:
    """`parameter_groups` only arranges a form, but Heat refuses a faulty one."""
    if not top.data.get("parameter_groups"):
        return ()
    groups = top.at("parameter_groups")
    if not isinstance(groups.data, list):
        report.error(groups, "parameter_groups must be a list")
        return ()
    grouped = set()
    for group in map(groups.at, range(len(groups.data))):
        names = group.data.get("parameters") if isinstance(group.data, dict) else None
        if not isinstance(names, list):
            report.error(group, "a parameter group must have a list of parameters")
            continue
        for index, name in enumerate(map(str, names)):
            position = group.at("parameters", index)
            if name in grouped:
                report.error(position, f"the parameter '{name}' is in a group already", "List it once.")
            elif name not in declared and name not in PSEUDO_PARAMETERS:
                report.error(
                    position, f"the grouped parameter '{name}' is not declared", report.suggest(name, declared)
                )
            grouped.add(name)
    return tuple(groups.data)
