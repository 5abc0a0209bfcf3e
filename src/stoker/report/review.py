"""A plan as a reviewer is shown it. Every text is one printable line, which is yet to be escaped for its medium."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from stoker.model.changes import LINK, Action, Change, Disruption, worst
from stoker.model.paths import parent
from stoker.report import wording
from stoker.report.diff import diff_lines
from stoker.report.text import Line, one_line, printable
from stoker.service.common.plan import Plan

MARK = "<!-- A plan report by Stoker -->"
"""Near the top of each report. Only a file that has it may be overwritten by a later report."""


class Entry(Struct, frozen=True):
    path: str
    depth: int
    type: str
    action: Action
    disruption: Disruption
    holder: bool
    notes: tuple[str, ...]
    reasons: tuple[tuple[str, ...], ...]
    """Each reason is a chain of causes, with the root cause last."""
    diff: tuple[Line, ...]
    """The properties' differences and, for a group, its batches."""
    unchanged: int
    """How many of its own stack's resources are left out of the tree."""


class Review(Struct, frozen=True):
    title: str
    summary: str
    counts: dict[Action, int]
    worst: Disruption
    disruptive: tuple[Entry, ...]
    """The leaves that interrupt or lose something, the worst first."""
    tree: tuple[Entry, ...]
    """What changes, and the holders above that."""
    findings: tuple[str, ...]
    warnings: tuple[str, ...]
    moves: tuple[tuple[str, str], ...]
    last_check: str
    rehearsal: tuple[str, ...]


def review(plan: Plan, warnings: Iterable[str], purpose: str | None = None, rehearsal: Iterable[Line] = ()) -> Review:
    changes = plan.changes
    shown = wording.shown_paths(changes)
    left_out = Counter(parent(change.path) for change in changes if change.path not in shown)
    tree = tuple(_entry(change, left_out[change.path]) for change in changes if change.path in shown)
    counts = Counter(change.action for change in changes)
    disruptive = (it for it in tree if it.disruption is not Disruption.NONE and not it.holder)
    return Review(
        title=_plain(wording.title(purpose or plan.verb.lower(), plan.stack, plan.cloud)),
        summary=wording.summary(changes, moves=len(plan.moves)).text,
        counts={action: counts[action] for action in wording.SIGNS if counts[action]},
        worst=worst(*(change.disruption for change in changes)),
        disruptive=tuple(sorted(disruptive, key=lambda entry: -entry.disruption.rank)),
        tree=tree,
        findings=tuple(printable(line.text) for line in wording.finding_lines(plan.findings)),
        warnings=tuple(map(_plain, warnings)),
        moves=tuple((printable(it.old), printable(it.new)) for it in plan.moves),
        last_check=wording.last_check(plan),
        rehearsal=tuple(printable(line.text) for line in rehearsal),
    )


def _entry(change: Change, unchanged: int) -> Entry:
    lines = [line for difference in change.diff for line in diff_lines(difference)]
    lines += map(Line, wording.batches(change.roll) if change.roll else ())
    return Entry(
        path=printable(change.path),
        depth=change.path.count("/"),
        type=printable(change.type),
        action=change.action,
        disruption=change.disruption,
        holder=change.holder,
        notes=tuple(wording.notes(change)),
        reasons=tuple(tuple(_plain(reason).split(LINK)) for reason in change.reasons),
        diff=tuple(Line(printable(line.text), line.colour) for line in lines),
        unchanged=unchanged,
    )


def _plain(text: str) -> str:
    return printable(one_line(text))
