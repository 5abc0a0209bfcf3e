"""Reads a template's sections."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.model.caching import PARSED_TEXT, cached_by_size
from stoker.model.errors import InputError, Problem
from stoker.model.limits import Limits
from stoker.template.budget import Budget, Cost, Overspent
from stoker.template.compiler import Compiler, Guard
from stoker.template.dialects import version_of
from stoker.template.document import document
from stoker.template.expressions import FAULTY, Call, Expression, Fault
from stoker.template.invisible import spoilt_calls
from stoker.template.notes import KeptValue
from stoker.template.parameters import parse_groups, parse_parameter
from stoker.template.position import Position, Report, kind_of
from stoker.template.template import Condition, Definition, Output, Template
from stoker.template.versions import DELETION_POLICY, Version

_SECTIONS = ("parameters", "mappings", "conditions", "resources", "outputs")
_VALUES = ("properties", "metadata", "update_policy", "depends_on")
_FIELD_KINDS = {"properties": dict, "metadata": dict, "update_policy": dict, "external_id": str, "deletion_policy": str}


@cached_by_size(PARSED_TEXT)
def parse_template(file: str, text: str, limits: Limits, kept: tuple[KeptValue, ...] = ()) -> Template:
    """Raises `InputError` if the text is no template at all. Lesser faults are in the template's `problems`."""
    report = Report()
    with document(file, text, limits, report) as (top, expanded):
        for it in kept:
            _put_back(it, top)
        version = version_of(top)
        spoilt = tuple(spoilt_calls(top, text, {*version.functions, *version.condition_functions}))
        report.warnings += spoilt
        template = _Parser(top, version, report, limits).template()
    return replace(template, spoilt_calls=spoilt, size=len(text), expanded=expanded, weight=_weight(template, limits))


def _put_back(kept: KeptValue, top: Position) -> None:
    with suppress(LookupError, TypeError):
        container = top.at(*kept.trail[:-1]).data
        if container[kept.trail[-1]] == kept.written:
            container[kept.trail[-1]] = kept.value


def _weight(template: Template, limits: Limits) -> Cost:
    written = [it.position.get(key) for it in template.resources.values() if it.type for key in _VALUES]
    written += [it.position.at("value").data for it in template.outputs.values()]
    budget = Budget(limits)
    with suppress(Overspent):  # Then so does the first stack that pays it.
        budget.spend_on([it for it in written if it])
    return budget.cost


class _Parser:
    def __init__(self, top: Position, version: Version, report: Report, limits: Limits) -> None:
        self._limits = limits
        self._top = top = replace(top, spelling=version.spelling)
        self._version = version
        self._report = report
        self._has_conditions = bool(version.condition_functions)
        version.check_keys(top, "sections", "the template", report)
        self._sections = {key: report.section(top, key) for key in _SECTIONS}
        names = {
            "parameter": {*self._sections["parameters"], *version.pseudo_parameters},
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
        groups = parse_groups(top, {*parameters, *self._version.pseudo_parameters}, report)
        conditions = {name: self._named_condition(name, at) for name, at in self._entries("conditions")}
        resources = {name: self._resource(name, at) for name, at in self._entries("resources")}
        outputs = {name: self._output(name, at) for name, at in self._entries("outputs")}
        return Template(
            file=top.file,
            version=self._version.date,
            position=top,
            description=str(top.get("description") or ""),
            parameters=parameters,
            conditions=conditions,
            resources=resources,
            outputs=outputs,
            mappings=self._sections["mappings"],
            groups=groups,
            problems=_in_order(report.problems),
            warnings=_in_order(report.warnings),
            has_unquoted=report.has_unquoted,
        )

    def _entries(self, section: str) -> list[tuple[str, Position]]:
        position = self._top.at(section)
        for name in self._sections[section]:
            if len(name) > self._limits.max_name_length:  # Every path and message below it would repeat it.
                raise InputError(self._limits.exceeded("max_name_length", "the name", position.at(name).location))
        spelling = None if section == "conditions" else self._version.spelling
        return [(name, replace(position.at(name), spelling=spelling)) for name in self._sections[section]]

    def _named_condition(self, name: str, position: Position) -> Condition:
        if not self._has_conditions:
            return FAULTY
        if isinstance(position.data, bool | dict):
            with self._compiler.guarded(Guard.NAMES):
                return self._compiler.condition(position)
        message = f"the condition '{name}' must be true, false or a condition function, not {kind_of(position.data)}"
        self._report.error(position, message)
        return FAULTY

    def _condition(self, owner: Position) -> Condition:
        """The condition of a resource or an output."""
        if self._has_conditions and owner.spelt("condition") in owner.data:
            return self._compiler.condition(owner.at("condition"))
        return None

    def _resource(self, name: str, position: Position) -> Definition:
        subject = f"the resource '{name}'"
        if not self._report.is_map(
            position, subject, f"Give it a {position.spelt('type')}, and check the indentation."
        ):
            return Definition(name, "", position)
        self._version.check_keys(position, "resource_keys", subject, self._report)
        condition = self._condition(position)
        with self._compiler.guarded(_guard(condition)):
            fields = {key: self._field(key, position, subject) for key in _FIELD_KINDS if self._has(position, key)}
            if self._has(position, "depends_on"):
                fields["depends_on"] = self._depends_on(position.at("depends_on"))
        if position.get("depends_on") and "external_id" in fields and position.get("external_id"):
            self._report.error(position.at("depends_on"), f"{subject} is external, so it cannot have depends_on")
        description = str(position.get("description") or "")
        return Definition(
            name, self._type(name, position), position, **fields, condition=condition, description=description
        )

    def _has(self, resource: Position, word: str) -> bool:
        key = resource.spelt(word)
        return key in resource.data and key in self._version.resource_keys

    def _type(self, name: str, position: Position) -> str:
        key, type_name = position.spelt("type"), position.get("type")
        if "\0" in name:  # No URL could name it.
            self._report.error(position, "a resource name must not contain a NUL character", "Rename it.")
        elif not name or "/" in name:
            self._report.error(position, f"the resource name '{name}' must not be empty or contain '/'", "Rename it.")
        elif not type_name:
            self._report.error(position, f"the resource '{name}' has no {key}", "Add one, such as OS::Nova::Server.")
        elif not isinstance(type_name, str):
            self._report.error(position.at("type"), f"the {key} of '{name}' must be a string, not {kind_of(type_name)}")
        else:
            return type_name
        return ""

    def _field(self, key: str, resource: Position, subject: str) -> Expression:
        position = resource.at(key)
        expression = self._compiler.expression(position)
        if expression is FAULTY or isinstance(expression, Fault):
            return expression
        kind = _FIELD_KINDS[key]
        if not isinstance(expression, kind | Call):
            hint = "Fill it in, or remove it." if expression is None else ""
            message = f"'{resource.spelt(key)}' of {subject} must be {kind_of(kind())}, not {kind_of(expression)}"
            self._report.error(position, message, hint)
            return FAULTY
        return self._deletion_policy(expression, position) if key == "deletion_policy" else expression

    def _deletion_policy(self, policy: Any, position: Position) -> Expression:
        key = self._version.spelt("deletion_policy")
        if isinstance(policy, Call):
            return Call(key, DELETION_POLICY, policy, position.location)
        if policy in self._version.deletion_policies:
            return policy.capitalize()
        hint = self._version.hint(policy, "deletion_policies") or f"Write {DELETION_POLICY.usage}."
        self._report.error(position, f"unknown {key} '{policy}'", hint)
        return FAULTY

    def _depends_on(self, position: Position) -> tuple[str, ...]:
        names = [position.data] if isinstance(position.data, str) else position.data
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            key = self._version.spelt("depends_on")
            self._report.error(position, f"{key} must be a resource's name, or a list of names")
            return ()
        # A name that may never matter is kept, for `Scope.dependencies` to refuse if it does.
        faults = [self._compiler.check_name("resource", name, position.at(i)) for i, name in enumerate(names)]
        return tuple(name for name, fault in zip(names, faults, strict=True) if fault is not FAULTY)

    def _output(self, name: str, position: Position) -> Output:
        subject, key = f"the output '{name}'", position.spelt("value")
        if not self._report.is_map(position, subject, f"Put its value under '{key}'."):
            return Output(name, FAULTY, position)
        self._version.check_keys(position, "output_keys", subject, self._report)
        if key not in position.data:
            self._report.error(position, f"{subject} has no value", f"Add '{key}'.")
            return Output(name, FAULTY, position)
        condition = self._condition(position)
        with self._compiler.guarded(max(_guard(condition), Guard.PARAMETERS)):
            value = self._compiler.expression(position.at("value"))
        return Output(name, value, position, condition, str(position.get("description") or ""))


def _guard(condition: Condition) -> Guard:
    return Guard.NOTHING if condition is None else Guard.EVERYTHING


def _in_order(problems: list[Problem]) -> tuple[Problem, ...]:
    """By line, and once each: an alias repeats the faults of its anchor."""
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: (problem.location and problem.location.line) or 0))
