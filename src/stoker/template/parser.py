"""Reads a template's sections."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from stoker.model.caching import cached_by_size
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.limits import Limits
from stoker.template.budget import Budget, Cost, Overspent
from stoker.template.compiler import Compiler, Guard
from stoker.template.document import document
from stoker.template.expressions import FAULTY, Call, Expression, Fault
from stoker.template.parameters import parse_groups, parse_parameter
from stoker.template.position import Position, Report, kind_of
from stoker.template.template import PSEUDO_PARAMETERS, Condition, Definition, Output, Template
from stoker.template.versions import DELETION_POLICY, LATEST, VERSIONS, Version, check_keys, upgrade_hint

_VERSION_KEY = "heat_template_version"
_CLOUDFORMATION_KEYS = ("AWSTemplateFormatVersion", "HeatTemplateFormatVersion")
_VALUES = ("properties", "metadata", "update_policy", "depends_on")
_FIELD_KINDS = {"properties": dict, "metadata": dict, "update_policy": dict, "external_id": str, "deletion_policy": str}


@cached_by_size
def parse_template(file: str, text: str, limits: Limits) -> Template:
    """Raises `InputError` if the text is no HOT template at all. Lesser faults are in the template's `problems`."""
    report = Report()
    with document(file, text, limits, report) as (top, expanded):
        template = _Parser(top, _version(top), report, limits).template()
    return replace(template, size=len(text), expanded=expanded, weight=_weight(template, limits))


def _weight(template: Template, limits: Limits) -> Cost:
    written = [it.position.data.get(key) for it in template.resources.values() if it.type for key in _VALUES]
    written += [it.position.at("value").data for it in template.outputs.values()]
    budget = Budget(limits)
    with suppress(Overspent):  # Then so does the first stack that pays it.
        budget.spend_on([it for it in written if it])
    return budget.cost


def _version(top: Position) -> Version:
    example = f"Start it with '{_VERSION_KEY}: {LATEST.date}'."
    if not isinstance(top.data, dict):
        message = "the template is empty" if top.data is None else f"a template must be a map, not {kind_of(top.data)}"
        raise InputError(Problem(message, top.location, example))
    for key in _CLOUDFORMATION_KEYS:
        if key in top.data:
            message = f"CloudFormation templates ({key}) are not supported"
            raise InputError(Problem(message, top.at(key).location, "Write it as a HOT template."))
    if _VERSION_KEY not in top.data:
        raise InputError(Problem(f"the template has no {_VERSION_KEY}", top.location, example))
    name = top.data[_VERSION_KEY]
    if isinstance(name, str) and name in VERSIONS:
        return VERSIONS[name]
    hint = suggest(name, VERSIONS) if isinstance(name, str) else example
    # Heat's clients look for the first five words.
    message = f"The template version is invalid: unknown {_VERSION_KEY} '{str(name)[:40]}'"
    raise InputError(Problem(message, top.at(_VERSION_KEY).location, hint))


class _Parser:
    def __init__(self, top: Position, version: Version, report: Report, limits: Limits) -> None:
        self._limits = limits
        self._top = top
        self._version = version
        self._report = report
        check_keys(top, version, "sections", "the template", report)
        self._sections = {key: report.section(top, key) for key in ("parameters", "conditions", "resources", "outputs")}
        names = {
            "parameter": {*self._sections["parameters"], *PSEUDO_PARAMETERS},
            "resource": self._sections["resources"].keys(),
            "condition": self._sections["conditions"].keys(),
        }
        self._compiler = Compiler(version, names, report)

    def template(self) -> Template:
        top, report = self._top, self._report
        parameters = {
            name: parse_parameter(name, at, self._version, report, self._limits)
            for name, at in self._entries("parameters")
        }
        groups = parse_groups(top, parameters, report)
        conditions = {name: self._named_condition(name, at) for name, at in self._entries("conditions")}
        resources = {name: self._resource(name, at) for name, at in self._entries("resources")}
        outputs = {name: self._output(name, at) for name, at in self._entries("outputs")}
        return Template(
            file=top.file,
            version=self._version.date,
            position=top,
            description=str(top.data.get("description") or ""),
            parameters=parameters,
            conditions=conditions,
            resources=resources,
            outputs=outputs,
            groups=groups,
            problems=_in_order(report.problems),
            warnings=_in_order(report.warnings),
        )

    def _entries(self, section: str) -> list[tuple[str, Position]]:
        position = self._top.at(section)
        for name in self._sections[section]:
            if len(name) > self._limits.max_name_length:  # Every path and message below it would repeat it.
                raise InputError(self._limits.exceeded("max_name_length", "the name", position.at(name).location))
        return [(name, position.at(name)) for name in self._sections[section]]

    def _named_condition(self, name: str, position: Position) -> Condition:
        if "conditions" not in self._version.sections:
            return FAULTY
        if isinstance(position.data, bool | dict):
            with self._compiler.guarded(Guard.NAMES):
                return self._compiler.condition(position)
        message = f"the condition '{name}' must be true, false or a condition function, not {kind_of(position.data)}"
        self._report.error(position, message)
        return FAULTY

    def _condition(self, owner: Position) -> Condition:
        """The condition of a resource or an output."""
        if "condition" in owner.data and "conditions" in self._version.sections:
            return self._compiler.condition(owner.at("condition"))
        return None

    def _resource(self, name: str, position: Position) -> Definition:
        data, subject = position.data, f"the resource '{name}'"
        if not self._report.is_map(position, subject, "Give it a type, and check the indentation."):
            return Definition(name, "", position)
        check_keys(position, self._version, "resource_keys", subject, self._report)
        condition = self._condition(position)
        with self._compiler.guarded(_guard(condition)):
            fields = {key: self._field(key, position.at(key), subject) for key in data if key in _FIELD_KINDS}
            if "depends_on" in data:
                fields["depends_on"] = self._depends_on(position.at("depends_on"))
        if data.get("depends_on") and data.get("external_id"):
            self._report.error(position.at("depends_on"), f"{subject} is external, so it cannot have depends_on")
        description = str(data.get("description") or "")
        return Definition(
            name, self._type(name, position), position, **fields, condition=condition, description=description
        )

    def _type(self, name: str, position: Position) -> str:
        type_name = position.data.get("type")
        if "\0" in name:  # No URL could name it.
            self._report.error(position, "a resource name must not contain a NUL character", "Rename it.")
        elif not name or "/" in name:
            self._report.error(position, f"the resource name '{name}' must not be empty or contain '/'", "Rename it.")
        elif not type_name:
            self._report.error(position, f"the resource '{name}' has no type", "Add one, such as OS::Nova::Server.")
        elif not isinstance(type_name, str):
            self._report.error(position.at("type"), f"the type of '{name}' must be a string, not {kind_of(type_name)}")
        else:
            return type_name
        return ""

    def _field(self, key: str, position: Position, subject: str) -> Expression:
        expression = self._compiler.expression(position)
        if expression is FAULTY or isinstance(expression, Fault):
            return expression
        kind = _FIELD_KINDS[key]
        if not isinstance(expression, kind | Call):
            hint = "Fill it in, or remove it." if expression is None else ""
            self._report.error(
                position, f"'{key}' of {subject} must be {kind_of(kind())}, not {kind_of(expression)}", hint
            )
            return FAULTY
        return self._deletion_policy(expression, position) if key == "deletion_policy" else expression

    def _deletion_policy(self, policy: Any, position: Position) -> Expression:
        if isinstance(policy, Call):
            return Call("deletion_policy", DELETION_POLICY, policy, position.location)
        if policy in self._version.deletion_policies:
            return policy.capitalize()
        hint = upgrade_hint(policy, "deletion_policies") or f"Write {DELETION_POLICY.usage}."
        self._report.error(position, f"unknown deletion_policy '{policy}'", hint)
        return FAULTY

    def _depends_on(self, position: Position) -> tuple[str, ...]:
        names = [position.data] if isinstance(position.data, str) else position.data
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            self._report.error(position, "depends_on must be a resource's name, or a list of names")
            return ()
        # A name that may never matter is kept, for `Scope.dependencies` to refuse if it does.
        faults = [self._compiler.check_name("resource", name, position.at(i)) for i, name in enumerate(names)]
        return tuple(name for name, fault in zip(names, faults, strict=True) if fault is not FAULTY)

    def _output(self, name: str, position: Position) -> Output:
        subject = f"the output '{name}'"
        if not self._report.is_map(position, subject, "Put its value under 'value'."):
            return Output(name, FAULTY, position)
        check_keys(position, self._version, "output_keys", subject, self._report)
        if "value" not in position.data:
            self._report.error(position, f"{subject} has no value", "Add 'value'.")
            return Output(name, FAULTY, position)
        condition = self._condition(position)
        with self._compiler.guarded(_guard(condition)):
            value = self._compiler.expression(position.at("value"))
        return Output(name, value, position, condition, str(position.data.get("description") or ""))


def _guard(condition: Condition) -> Guard:
    return Guard.NOTHING if condition is None else Guard.EVERYTHING


def _in_order(problems: list[Problem]) -> tuple[Problem, ...]:
    """By line, and once each: an alias repeats the faults of its anchor."""
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: (problem.location and problem.location.line) or 0))
