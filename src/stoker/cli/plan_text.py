"""A plan as a tree to read. Every change has a line with its whole path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from stoker.cli.diff_text import diff_lines
from stoker.cli.problems import warning_lines
from stoker.cli.terminal import Line, as_json, counted, one_line
from stoker.model import paths
from stoker.model.changes import Action, Change, Disruption, Order, Roll, worst

if TYPE_CHECKING:
    from stoker import Plan
    from stoker.model.records import Finding

_STYLES = {
    Action.CREATE: ("+", "green"),
    Action.UPDATE: ("~", "yellow"),
    Action.REPLACE: ("!", "magenta"),
    Action.DELETE: ("-", "red"),
    Action.KEEP: (" ", None),
}
_DISRUPTION_COLOURS = {Disruption.RESTART: "yellow", Disruption.DATA_LOSS: "red"}
_LARGE = 100
"""Past this many changes, only the first few of a kind show their diffs."""
_EXAMPLES = 3
_WIDEST = 1000


def plan_lines(plan: Plan, purpose: str | None = None) -> Iterator[Line]:
    yield Line(f"Plan to {purpose or plan.verb.lower()} stack {plan.stack} on cloud {plan.cloud}")
    for section in (finding_lines(plan.findings), _tree(plan.changes), warning_lines(plan.warnings)):
        if lines := list(section):
            yield Line("")
            yield from lines
    yield Line("")
    yield _summary(plan.changes)


def finding_lines(findings: Iterable[Finding]) -> Iterator[Line]:
    for finding in findings:
        detail = f" ({one_line(finding.detail)})" if finding.detail else ""
        yield Line(f"{finding.path}: {finding.finding}{detail}")
        for it in finding.drift:
            yield Line(f"    {it.property}:" + "  (cannot be mended in place)" * (not it.mendable))
            for label, text in (("wanted:", as_json(it.wanted)), ("found: ", as_json(it.found))):
                yield Line(f"      {label} {text[:_WIDEST]}{' ...' * (len(text) > _WIDEST)}")


def _tree(changes: Sequence[Change]) -> Iterator[Line]:
    notable = [change for change in changes if change.action is not Action.KEEP or change.open]
    shown = {path for change in notable for path in paths.lineage(change.path)}
    seen: Counter[object] = Counter()
    folded = 0
    for change in changes:
        if change.path not in shown:
            continue
        kind = (change.type, change.action, *(difference.property for difference in change.diff))
        seen[kind] += 1
        headline = _headline(change)
        if len(notable) > _LARGE and seen[kind] > _EXAMPLES:
            folded += bool(change.diff)
            yield Line("  ".join([headline.text, *_reasons(change)]), headline.colour)
        else:
            yield headline
            yield from _details(change)
        if change.roll:
            yield from (Line(_margin(change) + text, "cyan") for text in _batches(change.roll))
    if folded:
        yield Line("")
        yield Line(f"Diffs are left out for {counted(folded, 'resource')} like those above; --json has them all.")


def _indent(change: Change) -> str:
    return "  " * change.path.count("/")


def _headline(change: Change) -> Line:
    sign, colour = _STYLES[change.action]
    notes = "".join(f"  [{note}]" for note in _notes(change))
    return Line(f"{sign} {change.action:<8} {_indent(change)}{change.path}  ({change.type}){notes}", colour)


def _notes(change: Change) -> Iterator[str]:
    if change.disruption is not Disruption.NONE:
        yield change.disruption
    if change.order is not Order.NEW_FIRST:
        yield change.order
    if not change.certain:
        yield "uncertain: the worst case"
    if change.temporary:
        yield "temporary: deleted again at the end"
    if change.open:
        yield "open: the apply settles what exists here"


def _reasons(change: Change) -> list[str]:
    return [f"because: {one_line(reason)}" for reason in change.reasons]


def _margin(change: Change) -> str:
    return " " * 15 + _indent(change)


def _batches(roll: Roll) -> Iterator[str]:
    pause = f", with {roll.pause:g} s between them" if roll.pause else ""
    minimum = f", keeping {roll.min_in_service:,} in service" if roll.min_in_service else ""
    yield f"in {len(roll.batches):,} batches{pause}{minimum}:"
    for number, names in enumerate(roll.batches, 1):
        yield f"  batch {number}: {', '.join(names)}"


def _details(change: Change) -> Iterator[Line]:
    margin = _margin(change)
    for reason in _reasons(change):
        yield Line(margin + reason, "cyan")
    for difference in change.diff:
        for line in diff_lines(difference):
            yield Line(margin + line.text, line.colour)


def _summary(changes: Sequence[Change]) -> Line:
    if not changes:
        return Line("The stack has no resources.")
    counts = Counter(change.action for change in changes)
    kept = counts.pop(Action.KEEP, 0)
    remarks = {"uncertain": sum(not each.certain for each in changes), "open": sum(each.open for each in changes)}
    if not counts and not remarks["open"]:
        return Line(f"No changes: {counted(kept, 'resource')} unchanged.")
    parts = [f"{counts[action]:,} to {action}" for action in _STYLES if action in counts]
    parts += [f"{kept:,} unchanged"] if kept else []
    doubts = ", ".join(f"{number:,} {remark}" for remark, number in remarks.items() if number)
    disruption = worst(*(change.disruption for change in changes))
    text = f"Plan: {', '.join(parts)}{f' ({doubts})' if doubts else ''}. Worst disruption: {disruption}."
    return Line(text, _DISRUPTION_COLOURS.get(disruption))
