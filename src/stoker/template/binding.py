"""Gives a template's parameters their values."""

from collections.abc import Callable, Mapping

from stoker.model.errors import Location, Problem
from stoker.model.values import Unknown, Value
from stoker.template.coercion import coerce
from stoker.template.expressions import Misuse
from stoker.template.parameters import violations
from stoker.template.partial import conceal_if
from stoker.template.position import Report
from stoker.template.template import Parameter, Template


def bind(
    template: Template,
    given: Mapping[str, Value],
    defaults: Mapping[str, Value],
    *,
    nested: bool,
    unset_ok: bool,
    where: Callable[[str], Location | None],
) -> tuple[dict[str, Value], Report]:
    """A value for every parameter, which is unknown if it is faulty or unset, and what is wrong.

    `defaults` is the environment's `parameter_defaults`. With `nested`, `given` is the properties of a template
    resource. `where` locates a given value, or else whatever should have given it. With `unset_ok`, a nested
    template that lacks a value gets a warning, as an environment may yet supply it.
    """
    report = Report()
    lacks = report.warnings if unset_ok and nested else report.problems
    for name in given:
        if name not in template.parameters:
            message = f"unknown {'property' if nested else 'parameter'} '{name}': {template.file} does not declare it"
            report.problems.append(Problem(message, where(name), report.suggest(name, template.parameters)))
    values = {}
    for name, parameter in template.parameters.items():
        is_given = name in given and (nested or given[name] is not None)
        from_outside = is_given or defaults.get(name) is not None
        raw = given[name] if is_given else defaults[name] if from_outside else parameter.default
        values[name] = Unknown("", f"parameter {name}")
        if parameter.default_faults and not (nested and defaults.get(name) is not None):  # That takes its place.
            lacks += parameter.default_faults
        elif parameter.type and (is_given or raw is not None):
            value, faults = _checked(parameter, raw, from_property=nested and is_given)
            if faults:
                report.problems += _problems(parameter, faults, where(name) if from_outside else None)
            else:
                values[name] = value
        elif parameter.type and (nested or not unset_ok):
            lacks += _problems(parameter, [_unset(parameter, nested)], where(name))
    return values, report


def _problems(parameter: Parameter, faults: list[tuple[str, str]], where: Location | None) -> list[Problem]:
    location = where or parameter.position.location
    return [Problem(f"the parameter '{parameter.name}' {fault}", location, hint) for fault, hint in faults]


def _checked(parameter: Parameter, raw: Value, from_property: bool) -> tuple[Value, list[tuple[str, str]]]:
    try:
        value = coerce(parameter.type, raw, parameter.limits, from_property=from_property)
    except Misuse as error:
        return None, [(str(error), "")]
    return conceal_if(parameter.hidden, value), list(violations(parameter, value))


def _unset(parameter: Parameter, nested: bool) -> tuple[str, str]:
    if nested:
        return f"of {parameter.position.file} has no value", "Set it as a property, or under parameter_defaults."
    return "has no value", f"Give it with --parameter {parameter.name}=VALUE, or in an environment file."
