"""Reads a test file, and reports all that is wrong with its form."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from stoker.inputs.strict_file import strict_file
from stoker.model.changes import Action, Disruption
from stoker.model.limits import Limits
from stoker.template.position import Position, Report
from stoker.testing.surroundings import KINDS

_Check = tuple[Callable[[Any], bool], str]
"""A test of a value, and what the value must be."""


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _map_of(is_valid: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(is_valid, value.values()))


_NAME: _Check = _is_name, "text"
_NAMES: _Check = lambda it: isinstance(it, list) and all(map(_is_name, it)), "a list of names"
_MAP: _Check = lambda it: isinstance(it, dict), "a map"
_MAPS: _Check = _map_of(_MAP[0]), "a map that has a map for each path"
_OPERATIONS: dict[str, _Check] = {
    "apply": (lambda it: isinstance(it, dict | None), "a map of parameters, or {}"),
    "heal": (lambda it: not it or _is_name(it) or _NAMES[0](it), "{}, or the paths to replace"),
    "scale": (lambda it: _map_of(_is_count)(it) and len(it) == 1, "one group's path and its size: {nodes: 2}"),
}
_ACTIONS = _OPERATIONS | dict.fromkeys(("lose", "fail", "stop"), (_is_name, "a resource's path"))
_STEP = _ACTIONS | {"template": _NAME, "environments": _NAMES, "guests": _MAPS, "expect": _MAP}
_OF_A_PLAN: dict[str, _Check] = {
    "changes": (_map_of(lambda it: it in list(Action)[1:]), "a map of paths to create, update, replace or delete"),
    "max_disruption": (lambda it: it in list(Disruption), "none, restart or data-loss"),
    "refused": (_is_name, "some words of the refusal"),
    "fails": (_is_name, "some words of the failure"),
}
_EXPECT = _OF_A_PLAN | {"outputs": _MAP, "properties": _MAPS}
_CLOUD: dict[str, _Check] = {
    **{f"{kind}s": _NAMES for kind in KINDS},
    "quotas": (_map_of(_is_count), "a map of whole numbers"),
    "admin": (lambda it: isinstance(it, bool), "true or false"),
}
_FILE: dict[str, _Check] = {
    "template": _NAME,
    "environments": _NAMES,
    "parameters": _MAP,
    "cloud": (lambda it: _is_name(it) or isinstance(it, dict), "a cloned sandbox's file, or a map of names"),
    "guests": _MAPS,
    "tests": (_MAP[0], "a map that has a list of steps for each test"),
}


class Step(Struct, frozen=True):
    action: str
    position: Position

    @property
    def argument(self) -> Any:
        return self.position.data[self.action]

    def get(self, key: str) -> Any:
        return self.position.data.get(key)


class TestFile(Struct, frozen=True):
    folder: Path
    top: Position
    tests: Mapping[str, list[Step]]

    def get(self, key: str) -> Any:
        return self.top.data.get(key)

    @property
    def parameters(self) -> dict[str, Any]:
        return as_typed(self.top.at("parameters")) if self.get("parameters") else {}


def read_test_file(file: Path, limits: Limits) -> TestFile:
    tests = {}
    with strict_file(file, limits) as (top, report):
        if _check(top, _FILE, "a test file", report):
            for name in [it for it in ("template", "tests") if not top.get(it)]:
                report.error(top, f"a test file needs '{name}'")
            if isinstance(top.get("cloud"), dict):
                _check(top.at("cloud"), _CLOUD, "'cloud'", report)
            tests = {name: _steps(name, top.at("tests", name), report) for name in top.get("tests") or ()}
    return TestFile(file.parent, top, tests)


def _steps(name: str, position: Position, report: Report) -> list[Step]:
    if not (isinstance(position.data, list) and position.data):
        report.error(position, f"the test '{name}' must be a list of steps, and have at least one")
        return []
    steps = [_step(position.at(number), report) for number in range(len(position.data))]
    if steps[0].action not in ("", "apply"):
        report.error(steps[0].position, f"there is no stack to {steps[0].action} yet", "Begin with '- apply: {}'.")
    return steps


def as_typed(parameters: Position) -> dict[str, Any]:
    """As on the command line, a parameter's own type says what `010` or `yes` means."""
    given = parameters.data or {}
    return {name: value if value is None else parameters.at(name).typed or value for name, value in given.items()}


def _step(position: Position, report: Report) -> Step:
    if not _check(position, _STEP, "a step", report):
        return Step("", position)
    actions = [it for it in position.data if it in _ACTIONS] or ["apply"] * ("template" in position.data)
    if len(actions) != 1:
        report.error(position, f"a step must have exactly one of {', '.join(_ACTIONS)}", "Begin each with a '-'.")
        return Step("", position)
    position.data.setdefault(action := actions[0])
    if action != "apply" and position.data.keys() & {"template", "environments"}:
        report.error(position, "only an apply takes a template or environments")
    if position.get("expect") and _check(expect := position.at("expect"), _EXPECT, "'expect'", report):
        of_a_plan = [it for it in expect.data if it in _OF_A_PLAN]
        if of_a_plan and action not in _OPERATIONS:
            report.error(expect, f"'{action}' makes no plan, so it cannot expect '{of_a_plan[0]}'")
        if len(of_a_plan) > 1 and expect.data.keys() & {"refused", "fails"}:
            report.error(expect, f"a step cannot expect both '{of_a_plan[0]}' and '{of_a_plan[1]}'")
    return Step(action, position)


def _check(position: Position, keys: Mapping[str, _Check], subject: str, report: Report) -> bool:
    before = len(report.problems)
    if report.is_map(position, subject):
        report.check_keys(position, keys, subject)
        for key, (is_valid, meaning) in keys.items():
            is_empty_section = position.get(key) is None and key in ("environments", "parameters", "cloud", "guests")
            if key in position.data and not (is_empty_section or is_valid(position.get(key))):
                report.error(position.at(key), f"'{key}' must be {meaning}")
    return len(report.problems) == before
