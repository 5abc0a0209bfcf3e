"""Finds the function calls in a template's data, and checks what can be checked without values."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from itertools import chain
from typing import Any

from msgspec.structs import replace

from stoker.model.errors import Problem
from stoker.template import versions
from stoker.template.cloudformation import AWS, ONLY_AT_AWS, CloudFormation
from stoker.template.expressions import (
    COMPUTED,
    FAULTY,
    Call,
    Expression,
    Fault,
    Function,
    Items,
    Keys,
    ListOf,
    MapOf,
    calls,
)
from stoker.template.position import Position, Report, kind_of
from stoker.template.template import Condition
from stoker.template.versions import LATEST, Version

_CLOUDFORMATION_NAMES = frozenset({*AWS.functions, *ONLY_AT_AWS})
_FUNCTION_NAMES = frozenset(
    {*LATEST.functions, *LATEST.condition_functions, *AWS.condition_functions, *_CLOUDFORMATION_NAMES}
)
_FACADE_PARTS = ("metadata", "deletion_policy", "update_policy")
_FACADE_SPELLINGS = {
    versions.FACADE: _FACADE_PARTS,
    versions.FN_FACADE: ("Metadata", "DeletionPolicy", "UpdatePolicy"),
}


class Guard(IntEnum):
    """Which faults are errors only if they are reached, as in Heat."""

    NOTHING = 0
    PARAMETERS = 1
    """In an output, which they only leave null."""
    NAMES = 2
    """In a named condition, which may go unused."""
    EVERYTHING = 3
    """In a part that a condition may switch off."""


def undeclared(kind: str, name: str) -> str:
    return f"the {kind} '{name}' is not declared in this template"


class Compiler:
    def __init__(self, version: Version, names: Mapping[str, Collection[str]], report: Report) -> None:
        """`names` has what the template declares, under "parameter", "resource" and "condition"."""
        self._version = version
        self._names = names
        self._report = report
        self._guard = Guard.NOTHING
        self._parts: dict[tuple[int, bool, Guard], Expression] = {}
        """What aliases repeat is compiled once."""

    @contextmanager
    def guarded(self, guard: Guard) -> Iterator[None]:
        before, self._guard = self._guard, max(guard, self._guard)
        yield
        self._guard = before

    def expression(self, position: Position, in_condition: bool = False) -> Expression:
        """What holds no call is given back as it is."""
        data = position.data
        if type(data) is dict:
            if len(data) == 1 and (name := next(iter(data))) in _FUNCTION_NAMES:
                call = self._function(name, position.at(name), in_condition)
                if call is not None:
                    return call
            return self._container(position, in_condition)
        return self._container(position, in_condition) if type(data) is list else data

    def condition(self, position: Position) -> Condition:
        inner = self.expression(position, in_condition=True)
        if inner is None or inner is FAULTY or isinstance(inner, bool | Fault):
            return inner
        if isinstance(inner, str) and (fault := self.check_name("condition", inner, position)):
            return fault
        if isinstance(inner, str | Call):
            return Call("condition", versions.CONDITION, inner, position.location)
        hint = f"Write {versions.CONDITION.usage}."
        return self._fault(position, f"a condition cannot be {kind_of(inner)}", self._newer(inner) or hint)

    def check_name(self, kind: str, name: str, position: Position) -> Expression:
        """None if the name is declared."""
        if name in self._names[kind]:
            return None
        hint = self._report.suggest(name, self._names[kind])
        problem = Problem(undeclared(kind, name), position.location, hint)
        if kind != "parameter":
            return self._put_off(problem, Guard.NAMES)
        problem = replace(problem, in_heat=f"The Parameter ({name}) was not provided.")
        if position.trail[:3:2] == ("resources", "properties"):
            problem = problem.within(f"Property error: : {'.'.join(map(str, position.trail[:4]))}: : ")
        return self._put_off(problem, Guard.PARAMETERS)

    def _container(self, position: Position, in_condition: bool) -> Expression:
        data = position.data
        built: Any = None
        for key, item in data.items() if type(data) is dict else enumerate(data):
            if type(item) is dict or type(item) is list:
                if (known := (id(item), in_condition, self._guard)) not in self._parts:
                    self._parts[known] = self.expression(position.at(key), in_condition)
                part = self._parts[known]
                if part is not item:
                    if built is None:
                        built = MapOf(data) if type(data) is dict else ListOf(data)
                    built[key] = part
        return data if built is None else built

    def _function(self, name: str, position: Position, in_condition: bool) -> Expression:
        """None if, in this version, the name is only a key."""
        version = self._version
        if function := (version.condition_functions if in_condition else version.functions).get(name):
            return self._call(name, function, position, in_condition)
        if name in version.removed:
            successor = versions.SUCCESSORS.get(name)
            hint = f"Use {successor}." if successor else "Remove it, or use heat_template_version 2013-05-23."
            return self._fault(position, f"{name} is not supported in version {version.date}", hint)
        if name in version.functions:
            later = version.hint(name, "condition_functions")
            hint = later or f"A condition may use: {', '.join(version.condition_functions)}."
            return self._fault(position, f"{name} cannot be used in a condition", hint)
        is_elsewhere = isinstance(version, CloudFormation) and name in _CLOUDFORMATION_NAMES
        if is_elsewhere or name in (LATEST.condition_functions if in_condition else LATEST.functions):
            message = f"'{name}' is plain data, not a function, in version {version.date}"
            self._report.warn(position, message, version.hint(name, "functions"))
        return None

    def _newer(self, data: Any) -> str:
        return self._version.hint(next(iter(data)), "condition_functions") if isinstance(data, dict) and data else ""

    def _call(self, name: str, function: Function, position: Position, in_condition: bool) -> Expression:
        if complaint := self._misfit(name, function, position):
            return self._fault(position, f"{name}: {complaint}", f"Write {name}: {function.usage}")
        arguments = self._arguments(function, position, in_condition)
        if function in (versions.REF, versions.PARAMETER_REF):
            return self._ref(function, arguments, position)
        if function in _FACADE_SPELLINGS:
            function, arguments = versions.FACADE, _FACADE_PARTS[_FACADE_SPELLINGS[function].index(arguments)]
        call = Call(name, function, arguments, position.location)
        return self._check_reference(call, position) or call

    def _ref(self, function: Function, name: Expression, position: Position) -> Expression:
        """A resource goes before a parameter of the same name. A condition can read only parameters."""
        resources = self._names["resource"] if function is versions.REF else ()
        if isinstance(name, str) and name in resources:
            return Call("Ref", versions.GET_RESOURCE, name, position.location)
        if isinstance(name, str) and name not in self._names["parameter"]:
            kind = "resource or parameter" if resources else "parameter"
            hint = self._report.suggest(name, chain(resources, self._names["parameter"]))
            return self._put_off(Problem(undeclared(kind, name), position.location, hint), Guard.PARAMETERS)
        if name is FAULTY or isinstance(name, str | Call | Fault):
            return Call("Ref", versions.GET_PARAM, name, position.location)
        message = f"Ref: the name must be a string, not {kind_of(name)}"
        return self._fault(position, message, f"Write Ref: {function.usage}")

    def _arguments(self, function: Function, position: Position, in_condition: bool) -> Expression:
        if function is versions.NOT:
            return self.condition(position)
        if function is versions.FN_NOT:
            return self.condition(position.at(0))
        if function in (versions.AND, versions.OR):
            return ListOf(self.condition(position.at(index)) for index in range(len(position.data)))
        if function in (versions.IF, versions.IF_OR_NOTHING):
            condition = self.condition(position.at(0))
            with self.guarded(Guard.EVERYTHING):
                return ListOf([condition, *(self.expression(position.at(i)) for i in range(1, len(position.data)))])
        return self.expression(position, in_condition)

    def _misfit(self, name: str, function: Function, position: Position) -> str | None:
        data, form = position.data, function.form
        if isinstance(form, Items):
            return _misfit_list(form, data)
        if isinstance(form, Keys):
            return self._misfit_map(name, form, position)
        if function in _FACADE_SPELLINGS and data not in _FACADE_SPELLINGS[function]:
            return "there is no such part of a resource"
        return "it needs an argument" if data is None and function is not versions.GET_AZS else None

    def _misfit_map(self, name: str, form: Keys, position: Position) -> str | None:
        data = position.data
        if not isinstance(data, dict):
            return f"the arguments must be a map, not {kind_of(data)}"
        if missing := [key for key in form.required if key not in data]:
            return f"'{missing[0]}' is missing"
        for key in data:
            if key not in form.required + form.optional:
                if form.closed:
                    return f"'{key}' is not one of its arguments"
                hint = "It needs heat_template_version 2017-09-01 or later." if key == "permutations" else ""
                self._report.warn(position.at(key), f"{name} ignores '{key}'", hint)
        return None

    def _check_reference(self, call: Call, position: Position) -> Expression:
        if call.function is not versions.GET_PARAM and call.function not in versions.RESOURCE_READERS:
            return None
        kind = "parameter" if call.function is versions.GET_PARAM else "resource"
        listed = isinstance(call.arguments, list) and call.arguments and call.function is not versions.GET_RESOURCE
        name = call.arguments[0] if listed else call.arguments
        if isinstance(name, str):
            return self.check_name(kind, name, position)
        if kind == "resource" and any(inner.function in versions.RESOURCE_READERS for inner in calls(name)):
            message = f"{call.name}: the resource's name cannot be computed from a resource"
            return self._fault(position, message, "Write the name itself.")
        if name is FAULTY or (type(name) in COMPUTED and not isinstance(name, dict | list)):
            return None
        message = f"{call.name}: the {kind}'s name must be a string, not {kind_of(name)}"
        return self._fault(position, message, f"Write {call.name}: {call.function.usage}")

    def _fault(self, position: Position, message: str, hint: str) -> Expression:
        return self._put_off(Problem(message, position.location, hint), Guard.EVERYTHING)

    def _put_off(self, problem: Problem, waits_under: Guard) -> Expression:
        if self._guard < waits_under:
            self._report.problems.append(problem)
            return FAULTY
        message = f"{problem.message}, which is an error if this part is used"
        self._report.warnings.append(replace(problem, message=message))
        return Fault(problem)


def _misfit_list(form: Items, data: Any) -> str | None:
    if not isinstance(data, list):
        return f"the arguments must be a list, not {kind_of(data)}"
    if len(data) < form.least:
        return f"it takes at least {form.least} argument{'s' * (form.least > 1)}, not {len(data)}"
    return f"it takes at most {form.most} arguments, not {len(data)}" if len(data) > form.most else None
