"""Holds a step's plan and its stack to what the test expects."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from stoker.model.changes import Action, Disruption, worst
from stoker.model.errors import listed
from stoker.model.paths import matches
from stoker.model.values import MASK, identical
from stoker.service.common.plan import Plan
from stoker.template.position import Position
from stoker.testing.stack import SandboxStack


def mismatch(position: Position, subject: str, expected: str, got: str) -> str:
    return f"{position.location}: {subject}\n  expected: {expected}\n  got:      {got}"


def mismatches(expect: Position, plan: Plan | None, stack: SandboxStack) -> Iterator[str]:
    if plan and "changes" in expect.data:
        yield from _changes(expect.at("changes"), plan)
    if plan and "max_disruption" in expect.data:
        yield from _disruption(expect.at("max_disruption"), plan)
    if "outputs" in expect.data:
        view = stack.show()
        yield from _values(expect.at("outputs"), "the output", view.outputs, view.secret_outputs, view.output_errors)
    if "properties" in expect.data:
        yield from _properties(expect.at("properties"), stack.properties())


def _changes(expected: Position, plan: Plan) -> Iterator[str]:
    got = {it.path: it.action for it in plan.changes if it.action is not Action.KEEP and not it.holder}
    pairs = [(pattern, path) for pattern, action in expected.data.items() for path in got if got[path] == action]
    fitting = [(pattern, path) for pattern, path in pairs if matches(path, pattern)]
    if {it for it, _ in fitting} != expected.data.keys() or {it for _, it in fitting} != got.keys():
        yield mismatch(expected, "the changes differ", _actions(expected.data), _actions(got))


def _actions(by_path: Mapping[str, str]) -> str:
    return listed([f"{action} {path}" for path, action in by_path.items()], 20) or "no change"


def _disruption(expected: Position, plan: Plan) -> Iterator[str]:
    got = worst(*(it.disruption for it in plan.changes))
    if got.rank > Disruption(expected.data).rank:
        hit = [it for it in plan.changes if it.disruption is got]
        where = listed([it.path for it in hit if not it.holder] or [it.path for it in hit])
        yield mismatch(expected, "the disruption is too great", f"at most {expected.data}", f"{got}, at {where}")


def _properties(expected: Position, by_path: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for pattern in expected.data:
        if not (paths := [path for path in by_path if matches(path, pattern)]):
            yield mismatch(expected.at(pattern), "no resource is there", pattern, listed(sorted(by_path), 20))
        for path in paths:
            unset = dict.fromkeys(expected.data[pattern])
            yield from _values(expected.at(pattern), f"{path}'s property", {**unset, **by_path[path]}, (), {})


def _values(
    expected: Position, noun: str, got: Mapping[str, Any], secret: tuple[str, ...], errors: Mapping[str, str]
) -> Iterator[str]:
    for name, value in expected.data.items():
        if name not in got:
            yield mismatch(
                expected.at(name), f"{noun} '{name}' does not exist", name, listed(sorted(got), 20) or "none"
            )
        elif not identical(got[name], value):
            texts = (MASK if name in secret else json.dumps(it, ensure_ascii=False) for it in (value, got[name]))
            cause = f", since {errors[name]}" if name in errors else ""
            yield mismatch(expected.at(name), f"{noun} '{name}' differs{cause}", *texts)
