"""The commands that try a change before it is made: a rehearsal, and the impact of each parameter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click
from msgspec import to_builtins

from stoker.cli import documents, options, reports
from stoker.cli.documents import pick
from stoker.cli.guests import mention_guests
from stoker.cli.invocation import Exit, Invocation
from stoker.cli.options import option
from stoker.cli.plan_text import plan_lines
from stoker.model.changes import Disruption
from stoker.model.errors import listed
from stoker.report.rehearsal import rehearsal_lines
from stoker.report.text import Line, counted, one_line
from stoker.report.wording import DISRUPTION_COLOURS

if TYPE_CHECKING:
    from stoker import Source
    from stoker.service.command.impact import Effect, Impact
    from stoker.service.command.rehearsal.outcome import Rehearsal

_OF_A_HEAL = ("delete_first", "max_disruption")


@click.command()
@options.stack
@options.source()
@options.for_planning
@option("--heal", is_flag=True, help="Rehearse a heal, and not an apply.")
@option("--faults", is_flag=True, help="Then fail each step in turn, and roll back.")
@options.timeout
@options.for_reports
@click.pass_obj
def rehearse(
    run: Invocation,
    /,
    stack: str,
    source: Source | None,
    heal: bool,
    faults: bool,
    timeout: float | None,
    html: str | None,
    markdown: str | None,
    **choices: Any,
) -> Exit:
    """Run an apply on a copy of the stack and its cloud.

    It only reads from the cloud, and exits 1 if the apply would not complete.
    """
    reports.check_files(run, html, markdown)
    given = {name: value for name, value in choices.items() if _is_given(value)}
    if heal and (others := [name for name in given if name not in _OF_A_HEAL]):
        raise click.UsageError(f"A heal takes no --{others[0].replace('_', '-')}.")
    given |= {"timeout": 60 * timeout} if timeout else {}
    found = run.service.rehearse(stack, source, heal=heal, faults=faults, **given)
    lines = list(rehearsal_lines(found))
    reports.write_reports(run, found.plan, html=html, markdown=markdown, rehearsal=lines)
    if reports.STANDARD_OUTPUT not in (html, markdown):
        run.answer(_document(found), [*plan_lines(found.plan, "heal" if heal else None), Line(""), *lines])
    mention_guests(run, found.plan)
    return Exit.DONE if found.completes else Exit.FAILED


def _is_given(value: object) -> bool:
    """An option that is left out is None, False or empty. Zero is a value, as in `--keep-old 0s`."""
    return value is not None and value is not False and value != ()


def _document(found: Rehearsal) -> dict[str, Any]:
    return {
        **documents.plan(found.plan),
        **pick(found, "completes", "servers", "fewest_in_service", "interrupted", "point_of_no_return", "unknown"),
        "failures": [pick(it, "path", "message", "hint") for it in found.failures],
        "quotas": to_builtins(found.quotas),
        "faults": to_builtins(found.faults),
    }


@click.command()
@options.stack
@click.pass_obj
def impact(run: Invocation, stack: str) -> None:
    """Show the worst that changing each parameter would do."""
    impacts = run.service.impact(stack)
    parameters = [
        pick(it, "name", "disruption", "paths") | {"effects": list(map(_effect_document, it.effects))} for it in impacts
    ]
    lines = [line for it in impacts for line in _impact_lines(it)]
    run.answer({"parameters": parameters}, lines or [Line(f"Stack {stack} has no parameters.")])


def _effect_document(effect: Effect) -> dict[str, Any]:
    return pick(effect, "when", "disruption", "refusal") | {"paths": [it.path for it in effect.changes]}


def _impact_lines(impact: Impact) -> Iterator[Line]:
    for effect in impact.effects:
        paths = [it.path for it in effect.changes]
        hit = f"{counted(len(paths), 'resource')}: {listed(paths)}"
        if effect.refusal:
            outcome = f"the plan is refused: {one_line(effect.refusal)}"
        elif effect.disruption is Disruption.NONE:
            outcome = f"that is safe, and touches {hit}" if paths else "no resource changes"
        else:
            outcome = f"that {'interrupts' if effect.disruption is Disruption.RESTART else 'loses the data of'} {hit}"
        yield Line(f"If {impact.name} is {effect.when}, {outcome}", DISRUPTION_COLOURS.get(effect.disruption))


COMMANDS = (rehearse, impact)
