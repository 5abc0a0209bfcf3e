"""Reads the declarations of parameters, and holds values to their constraints."""

from collections.abc import Collection, Iterator
from typing import Any

from msgspec.structs import replace

from stoker.model.errors import Problem
from stoker.model.limits import Limits
from stoker.model.placeholders import unknown_names
from stoker.model.values import Value, is_known, reveal
from stoker.template.budget import TooLarge
from stoker.template.cloudformation import CloudFormation
from stoker.template.coercion import TYPES, coerce
from stoker.template.constraints import AllowedPattern, AllowedValues, Constraint, Format, Length
from stoker.template.expressions import Misuse
from stoker.template.partial import conceal_if
from stoker.template.position import Position, Report
from stoker.template.risky import Stopped, run_risky
from stoker.template.rules import described, flat_rules, listed_rules
from stoker.template.template import Parameter
from stoker.template.versions import Version


def parse_parameter(name: str, position: Position, version: Version, report: Report, limits: Limits) -> Parameter:
    try:
        return _parameter(name, position, version, report, limits)
    except Stopped as error:
        # Not reported: a parsed template is kept for later requests, in which the pattern may well run.
        message = f"the parameter '{name}' {_unchecked(position, error)}"
        raise TooLarge(Problem(message, position.location, error.hint)) from None


def _parameter(name: str, position: Position, version: Version, report: Report, limits: Limits) -> Parameter:
    subject, spelt = f"the parameter '{name}'", position.spelt
    if not report.is_map(position, subject, f"Declare it with a type, such as {{{spelt('type')}: {spelt('string')}}}."):
        return Parameter(name=name, type="", position=position)
    version.check_keys(position, "parameter_keys", subject, report)
    if not isinstance(tags := position.data.get("tags", []), list):
        report.error(position.at("tags"), f"the tags of {subject} must be a list")
    if not (type_name := _type(position, subject, report)):
        return Parameter(name=name, type="", position=position)
    if isinstance(version, CloudFormation):
        hidden, rules = str(position.get("hidden")).lower() == "true", list(flat_rules(position, type_name, report))
    else:
        hidden, rules = bool(position.get("hidden")), list(listed_rules(position, type_name, version, report))
    parameter = Parameter(
        name=name,
        type=type_name,
        position=position,
        default=conceal_if(hidden, position.get("default")),
        hidden=hidden,
        immutable=bool(position.get("immutable")),
        description=str(position.get("description") or ""),
        label=str(position.get("label") or name),
        constraints=tuple(rule for rule in rules if isinstance(rule, Constraint)),
        lookups=tuple(rule for rule in rules if isinstance(rule, str)),
        constraint_description=described(position) if rules else "",
        tags=tuple(tags) if isinstance(tags, list) else (),
        limits=limits,
    )
    return _with_default_checked(parameter)


def _type(parameter: Position, subject: str, report: Report) -> str:
    """HOT's name for it, or nothing if it is faulty."""
    written, types = parameter.get("type"), {parameter.spelt(name): name for name in TYPES}
    if isinstance(written, str) and written in types:
        return types[written]
    fault = f"no {parameter.spelt('type')}" if written is None else f"the unknown type '{written}'"
    report.error(parameter.at("type"), f"{subject} has {fault}", report.suggest(written or "", types))
    return ""


def violations(parameter: Parameter, value: Value) -> Iterator[tuple[str, str]]:
    """What a coerced value must be and is not, each with the author's description of the rule."""
    try:
        yield from _violations(parameter, value)
    except Stopped as error:
        yield _unchecked(parameter.position, error), error.hint


def _unchecked(parameter: Position, error: Stopped) -> str:
    return f"cannot be held to its {parameter.spelt('allowed_pattern')}: {error}"


def _violations(parameter: Parameter, value: Value) -> Iterator[tuple[str, str]]:
    if not parameter.constraints or not is_known(value) or (parameter.hidden and unknown_names(value)):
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


def _with_default_checked(parameter: Parameter) -> Parameter:
    """Heat holds even an unused default to the constraints, though not to the custom ones."""
    plain = replace(parameter, constraints=tuple(c for c in parameter.constraints if not isinstance(c, Format)))
    if parameter.default is None or not plain.constraints:
        return parameter
    try:
        faults = list(_violations(plain, coerce(parameter.type, parameter.default, parameter.limits)))
    except Misuse as error:
        faults = [(str(error), "")]
    subject, where = f"the default of the parameter '{parameter.name}'", parameter.position.at("default").location
    return replace(parameter, default_faults=tuple(Problem(f"{subject} {it}", where, hint) for it, hint in faults))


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
            elif name not in declared:
                report.error(
                    position, f"the grouped parameter '{name}' is not declared", report.suggest(name, declared)
                )
            grouped.add(name)
    return tuple(groups.data)
