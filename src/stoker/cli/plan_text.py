"""A plan as text for the terminal. Every change has a line with its whole path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from stoker.cli.problems import warning_lines
from stoker.model.changes import Action, Change
from stoker.report.diff import diff_lines
from stoker.report.text import Line, counted, one_line
from stoker.report.wording import (
    SIGNS,
    batches,
    finding_lines,
    is_notable,
    last_check,
    move_lines,
    notes,
    shown_paths,
    summary,
    title,
)

if TYPE_CHECKING:
    from stoker import Plan

_COLOURS = {Action.CREATE: "green", Action.UPDATE: "yellow", Action.REPLACE: "magenta", Action.DELETE: "red"}
_LARGE = 100
"""Past this many changes, only the first few of a kind show their diffs."""
_EXAMPLES = 3


def plan_lines(plan: Plan, purpose: str | None = None) -> Iterator[Line]:
    yield Line(title(purpose or plan.verb.lower(), plan.stack, plan.cloud))
    if text := last_check(plan):
        yield Line(text)
    for section in (
        finding_lines(plan.findings),
        move_lines(plan.moves),
        _tree(plan.changes),
        warning_lines(plan.warnings),
    ):
        if lines := list(section):
            yield Line("")
            yield from lines
    yield Line("")
    yield summary(plan.changes, plan.unlisted or 0, len(plan.moves))


def _tree(changes: Sequence[Change]) -> Iterator[Line]:
    shown, is_large = shown_paths(changes), sum(map(is_notable, changes)) > _LARGE
    seen: Counter[object] = Counter()
    folded = 0
    for change in changes:
        if change.path not in shown:
            continue
        kind = (change.type, change.action, *(difference.property for difference in change.diff))
        seen[kind] += 1
        headline = _headline(change)
        if is_large and seen[kind] > _EXAMPLES:
            folded += bool(change.diff)
            yield Line("  ".join([headline.text, *_reasons(change)]), headline.colour)
        else:
            yield headline
            yield from _details(change)
        if change.roll:
            yield from (Line(_margin(change) + text, "cyan") for text in batches(change.roll))
    if folded:
        yield Line("")
        yield Line(f"Diffs are left out for {counted(folded, 'resource')} like those above; --json has them all.")


def _indent(change: Change) -> str:
    return "  " * change.path.count("/")


def _headline(change: Change) -> Line:
    sign, colour = SIGNS[change.action], _COLOURS.get(change.action)
    noted = "".join(f"  [{note}]" for note in notes(change))
    return Line(f"{sign} {change.action:<8} {_indent(change)}{change.path}  ({change.type}){noted}", colour)


def _reasons(change: Change) -> list[str]:
    return [f"because: {one_line(reason)}" for reason in change.reasons]


def _margin(change: Change) -> str:
    return " " * 15 + _indent(change)


def _details(change: Change) -> Iterator[Line]:
    margin = _margin(change)
    for reason in _reasons(change):
        yield Line(margin + reason, "cyan")
    for difference in change.diff:
        for line in diff_lines(difference):
            yield Line(margin + line.text, line.colour)
