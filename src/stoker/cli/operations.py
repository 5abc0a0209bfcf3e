"""The commands that plan, apply, check, heal, scale and destroy a stack."""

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
from stoker.report.wording import finding_lines

if TYPE_CHECKING:
    from stoker import Source


@click.command()
@options.stack
@options.source()
@options.delete_first
@options.refresh_names
@options.max_disruption
@option("--out", type=FILE, metavar="FILE", help="Save the plan, for apply --plan.")
@option("--html", type=FILE, metavar="FILE", help="Write a report as one web page; - is standard output.")
@option("--markdown", type=FILE, metavar="FILE", help="Write a report for a pull request; likewise.")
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
    if html or markdown:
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
@options.delete_first
@options.refresh_names
@options.max_disruption
@option("--plan", "saved", type=FILE, metavar="FILE", help="Apply what plan --out saved.")
@option("--rollback", is_flag=True, help="If a step fails, go back to what was there.")
@options.for_running
@click.pass_obj
def apply(
    run: Invocation,
    /,
    stack: str,
    source: Source | None,
    delete_first: Sequence[str],
    refresh_names: bool,
    max_disruption: str | None,
    saved: str | None,
    **how: Any,
) -> Exit:
    """Create, update or resume a stack.

    With -t the input replaces the stored one. Without it, what is given is merged into the stored input.
    """
    if not saved:
        planned = run.service.plan(
            stack,
            source,
            delete_first=delete_first,
            refresh_names=refresh_names,
            max_disruption=max_disruption,
            list_unchanged=run.json,
        )
    elif source or delete_first or refresh_names:
        raise click.UsageError("--plan carries its whole input. Give the other options to plan --out.")
    else:
        planned = run.service.load_plan(stack, saved, max_disruption=max_disruption)
    return run_plan(run, planned, **how)


@click.command()
@options.stack
@click.pass_obj
def check(run: Invocation, stack: str) -> Exit:
    """Look for what is missing, broken or drifted.

    It changes nothing in the cloud, and exits 3 if it finds something.
    """
    findings = run.service.check(stack)
    run.answer(documents.findings(findings), finding_lines(findings))
    if not findings:
        run.err.say(f"Stack {stack} has no findings.", "green")
    return Exit.FOUND if findings else Exit.DONE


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


COMMANDS = (plan, apply, check, heal, scale, destroy)
