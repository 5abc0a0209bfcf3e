"""The phrases of a plan."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from stoker.model.changes import Action, Change, Disruption, Order, Roll, worst
from stoker.model.history import Move
from stoker.model.paths import lineage
from stoker.model.records import Finding
from stoker.model.values import item_changes
from stoker.report.text import Line, as_json, counted, one_line

if TYPE_CHECKING:
    from stoker.service.common.plan import Plan

SIGNS = {Action.CREATE: "+", Action.UPDATE: "~", Action.REPLACE: "!", Action.DELETE: "-", Action.KEEP: " "}

DISRUPTION_COLOURS = {Disruption.RESTART: "yellow", Disruption.DATA_LOSS: "red"}
_WIDEST = 1000


def title(purpose: str, stack: str, cloud: str) -> str:
    return f"Plan to {purpose} stack {stack} on cloud {cloud}"


def last_check(plan: "Plan") -> str:
    """Empty for a plan that has just checked, or that has nothing to check."""
    from stoker.model.clock import utc_text

    if not (plan.is_unchecked_update and (plan.changes or plan.unlisted)):
        return ""
    when = f"was last checked at {utc_text(plan.checked)}" if plan.checked else "has never been checked"
    return f"The stack {when}. To see changes made by hand, add --check."


def move_lines(moves: Iterable[Move]) -> Iterator[Line]:
    return (Line(f"> move     {it.old} -> {it.new}", "cyan") for it in moves)


def shown_paths(changes: Iterable[Change]) -> set[str]:
    """What changes, and the holders above that."""
    return {path for change in changes if is_notable(change) for path in lineage(change.path)}


def is_notable(change: Change) -> bool:
    return change.action is not Action.KEEP or change.open


def notes(change: Change) -> Iterator[str]:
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


def batches(roll: Roll) -> Iterator[str]:
    pause = f", with {roll.pause:g} s between them" if roll.pause else ""
    minimum = f", keeping {roll.min_in_service:,} in service" if roll.min_in_service else ""
    yield f"in {len(roll.batches):,} batches{pause}{minimum}:"
    for number, names in enumerate(roll.batches, 1):
        yield f"  batch {number}: {', '.join(names)}"


def finding_lines(findings: Iterable[Finding]) -> Iterator[Line]:
    for finding in findings:
        detail = f" ({one_line(finding.detail)})" if finding.detail else ""
        yield Line(f"{finding.path}: {finding.finding}{detail}")
        for it in finding.drift:
            yield Line(f"    {it.property}:" + "  (cannot be mended in place)" * (not it.mendable))
            for label, value in item_changes(it.wanted, it.found) or (("wanted:", it.wanted), ("found: ", it.found)):
                text = as_json(value)
                yield Line(f"      {label} {text[:_WIDEST]}{' ...' * (len(text) > _WIDEST)}")


def summary(changes: Sequence[Change], unlisted: int = 0, moves: int = 0) -> Line:
    if not (changes or unlisted):
        return Line("The stack has no resources.")
    counts = Counter(change.action for change in changes)
    kept = counts.pop(Action.KEEP, 0) + unlisted
    remarks = {"uncertain": sum(not each.certain for each in changes), "open": sum(each.open for each in changes)}
    if not (counts or remarks["open"] or moves):
        return Line(f"No changes: {counted(kept, 'resource')} unchanged.")
    parts = [f"{moves:,} to move"] if moves else []
    parts += [f"{counts[action]:,} to {action}" for action in SIGNS if action in counts]
    parts += [f"{kept:,} unchanged"] if kept else []
    doubts = ", ".join(f"{number:,} {remark}" for remark, number in remarks.items() if number)
    disruption = worst(*(change.disruption for change in changes))
    text = f"Plan: {', '.join(parts)}{f' ({doubts})' if doubts else ''}. Worst disruption: {disruption}."
    return Line(text, DISRUPTION_COLOURS.get(disruption))
