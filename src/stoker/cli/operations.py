"""The commands that plan, apply, check, heal, scale and destroy a stack, and the one that cancels those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from stoker.cli import documents, options, reports
from stoker.cli.guests import mention_guests
from stoker.cli.invocation import Exit, Invocation
from stoker.cli.options import FILE, NAME, option
from stoker.cli.plan_text import plan_lines
from stoker.cli.run_plan import run_plan
from stoker.report.text import Line, counted, one_line
from stoker.report.wording import finding_lines

if TYPE_CHECKING:
    from stoker import Source

_IN_A_SAVED_PLAN = ("delete_first", "refresh_names", "check", "revision", "moves", "only", "skip")


@click.command()
@options.stack
@options.source()
@options.for_planning
@option("--out", type=FILE, metavar="FILE", help="Save the plan, for apply --plan.")
@options.for_reports
@option("--exit-code", is_flag=True, help="Exit 3 if there are changes.")
@click.pass_obj
def plan(
    run: Invocation,
    /,
    stack: str,
    source: Source | None,
    out: str | None,
    html: str | None,
    markdown: str | None,
    exit_code: bool,
    **terms: Any,
) -> Exit:
    """Show what an apply would do, and why."""
    reports.check_files(run, out, html, markdown)
    planned = run.service.plan(stack, source, list_unchanged=bool(run.json or out or html or markdown), **terms)
    if out:
        run.service.save_plan(planned, out)
    reports.write_reports(run, planned, html=html, markdown=markdown)
    if reports.STANDARD_OUTPUT not in (html, markdown):
        run.answer(documents.plan(planned) if run.json else None, plan_lines(planned))
    if out:
        run.err.say(f"The plan is saved. To apply it: {run.command('apply', stack, '--plan', out)}")
    mention_guests(run, planned)
    return Exit.FOUND if exit_code and planned.changed else Exit.DONE


@click.command()
@options.stack
@options.source()
@options.for_planning
@option("--plan", "saved", type=FILE, metavar="FILE", help="Apply what plan --out saved.")
@option("--rollback", is_flag=True, help="If a step fails, go back to what was there.")
@options.for_running
@click.pass_obj
def apply(run: Invocation, /, stack: str, source: Source | None, saved: str | None, **how: Any) -> Exit:
    """Create, update or resume a stack.

    With -t the input replaces the stored one. Without it, what is given is merged into the stored input.
    """
    choices = {name: how.pop(name) for name in _IN_A_SAVED_PLAN}
    limits = {name: how.pop(name) for name in ("max_disruption", "keep_old")}
    if not saved:
        planned = run.service.plan(stack, source, list_unchanged=run.json, **choices, **limits)
    elif source or any(choices.values()):
        raise click.UsageError("--plan carries its whole input. Give the other options to plan --out.")
    else:
        planned = run.service.load_plan(stack, saved, **limits)
    return run_plan(run, planned, **how)


@click.command()
@options.stack_or_all
@click.pass_obj
def check(run: Invocation, stack: str | None) -> Exit:
    """Look for what is missing, broken or drifted.

    It changes nothing in the cloud, and exits 3 if it finds something.
    """
    if stack is None:
        return _check_all(run)
    findings = run.service.check(stack)
    run.answer(documents.findings(findings), finding_lines(findings))
    if not findings:
        run.err.say(f"Stack {stack} has no findings.", "green")
    return Exit.FOUND if findings else Exit.DONE


def _check_all(run: Invocation) -> Exit:
    results, lines = run.service.check_all(), []
    for it in results:
        outcome = f"not checked: {one_line(it.error)}" if it.error else counted(len(it.findings), "finding")
        lines.append(Line(f"Stack {it.stack}: {outcome}", "red" if it.error else "yellow" if it.findings else "green"))
        lines += (Line(f"  {line.text}") for line in finding_lines(it.findings))
    stacks = [{"name": it.stack, "error": it.error or None, **documents.findings(it.findings)} for it in results]
    run.answer({"stacks": stacks}, lines or [Line("The state has no stack in this cloud.")])
    if any(it.findings for it in results):
        return Exit.FOUND
    return Exit.FAILED if any(it.error for it in results) else Exit.DONE


@click.command()
@options.stack
@option("--rollback", is_flag=True, help="Then go back to what was there.")
@click.pass_obj
def cancel(run: Invocation, stack: str, rollback: bool) -> Exit:
    """Stop the operation that another command or a server runs.

    It waits until that has ended. What was done stays, unless --rollback is given.
    """
    ended = run.service.cancel(stack, rollback=rollback)
    lines = [Line(f"Stack {ended.name} is {ended.status}" + (f": {one_line(ended.reason)}" if ended.reason else "."))]
    if is_waiting := ended.status.endswith("IN_PROGRESS"):
        lines.append(Line("No process has carried out the cancel yet. A server will, when one starts."))
    run.answer(documents.summary(ended), lines)
    return Exit.FAILED if is_waiting or (rollback and ended.status != "ROLLBACK_COMPLETE") else Exit.DONE


@click.command()
@options.stack
@options.path("paths", nargs=-1, metavar="[PATH]...")
@options.delete_first
@options.max_disruption
@options.for_running
@click.pass_obj
def heal(
    run: Invocation,
    /,
    stack: str,
    paths: Sequence[str],
    delete_first: Sequence[str],
    max_disruption: str | None,
    **how: Any,
) -> Exit:
    """Check a stack, and mend only what is wrong.

    A PATH, or a physical id, is marked first, and so is replaced.
    """
    planned = run.service.plan_heal(stack, paths, delete_first=delete_first, max_disruption=max_disruption)
    return run_plan(run, planned, **how)


@click.command()
@options.stack
@options.path()
@click.argument("size", type=click.IntRange(0))
@option("--remove", type=NAME, multiple=True, metavar="MEMBER", help="A member that goes, by name, path or id.")
@options.max_disruption
@options.for_running
@click.pass_obj
def scale(
    run: Invocation, /, stack: str, path: str, size: int, remove: Sequence[str], max_disruption: str | None, **how: Any
) -> Exit:
    """Set a group's size, and touch nothing else.

    The size holds until the size in the template changes.
    """
    planned = run.service.plan_scale(
        stack, path, size, remove=remove, max_disruption=max_disruption, list_unchanged=run.json
    )
    return run_plan(run, planned, **how)


@click.command()
@options.stack
@options.max_disruption
@options.for_running
@click.pass_obj
def destroy(run: Invocation, /, stack: str, max_disruption: str | None, **how: Any) -> Exit:
    """Delete a stack and everything in it."""
    return run_plan(run, run.service.plan_destroy(stack, max_disruption=max_disruption), **how)


COMMANDS = (plan, apply, check, heal, scale, destroy, cancel)
