"""What a rehearsal has found, in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from stoker.model.errors import listed
from stoker.report.text import Line, counted, one_line

if TYPE_CHECKING:
    from stoker.service.command.rehearsal.outcome import Rehearsal, StepFault

_MOST_LISTED = 10


def rehearsal_lines(rehearsal: Rehearsal) -> Iterator[Line]:
    if rehearsal.completes:
        yield Line("Rehearsal: it completes.", "green")
    else:
        yield Line("Rehearsal: it does not complete.", "red")
        for failure in rehearsal.failures:
            yield Line(f"  {one_line(str(failure))}", "red")
            yield from [Line(f"    {one_line(failure.hint)}")] * bool(failure.hint)
    if rehearsal.interrupted:
        fewest = f"In service: {rehearsal.servers:,} before, and at the least {rehearsal.fewest_in_service:,}."
        yield Line(f"Servers interrupted, in order: {listed(rehearsal.interrupted, _MOST_LISTED)}. {fewest}", "yellow")
    elif rehearsal.servers:
        yield Line("No server is interrupted.")
    if rehearsal.quotas:
        peaks = (
            f"{it.name} {it.peak:,}" + (f" of {it.limit:,}" if it.limit is not None else "") for it in rehearsal.quotas
        )
        yield Line(f"Quotas at their peak: {', '.join(peaks)}.")
    if rehearsal.faults:
        point = rehearsal.point_of_no_return
        yield Line(f"The point of no return is {point}." if point else "It can go back from every step.")
        yield from map(_fault_line, rehearsal.faults)
    if rehearsal.unknown:
        yield Line(f"It cannot know {'; '.join(rehearsal.unknown)}.")


def _fault_line(fault: StepFault) -> Line:
    others = f" (or one of {counted(len(fault.alike), 'other')} like it)" if fault.alike else ""
    outcome = ["the stack recovers" if fault.recovers else "the stack does not recover by itself"]
    outcome += [f"lost: {listed(fault.lost, _MOST_LISTED)}"] * bool(fault.lost)
    outcome += [f"left: {listed(fault.left, _MOST_LISTED)}"] * bool(fault.left)
    colour = "red" if fault.lost else None if fault.recovers else "yellow"
    return Line(f"  If {fault.path}{others} fails, {'; '.join(outcome)}.", colour)
