"""What apply, heal, scale and destroy have in common: show the plan, ask, carry it out, and say how it ended."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from stoker.cli import documents
from stoker.cli.guests import for_a_server, receiving_guests
from stoker.cli.invocation import Exit, Invocation
from stoker.cli.options import from_variable
from stoker.cli.plan_text import plan_lines
from stoker.cli.problems import report
from stoker.cli.progress import Tracker
from stoker.cli.stack_text import output_section, unfinished_section
from stoker.model.errors import InputError, OperationFailed, OutcomeUnknown, Problem, StokerError, Stop
from stoker.report.text import Line, printable

if TYPE_CHECKING:
    from stoker import Plan
    from stoker.service.common.views import StackView

_DEFAULT_MINUTES = 60
_CARRIED_OVER = (
    "delete_first",
    "refresh_names",
    "max_disruption",
    "only",
    "skip",
    "rollback",
    "public_url",
    "listen",
    "play_guests",
    "timeout",
    "yes",
)
"""The options repeated in the printed command that resumes a run. Not the input: it is stored, and may be secret."""


def run_plan(
    run: Invocation,
    plan: Plan,
    *,
    yes: bool,
    timeout: float | None,
    public_url: str | None,
    listen: str | None,
    message: str | None,
    play_guests: bool,
    rollback: bool = False,
) -> Exit:
    command = click.get_current_context().info_name
    run.commentary.lines(plan_lines(plan, None if command == "apply" else command))
    if plan.refusals:  # There is no use in asking.
        raise InputError(*plan.refusals)
    if run.server_in_use:
        public_url, listen = for_a_server(public_url, listen)
    with receiving_guests(run, None if play_guests else plan, public_url, listen):
        question = f"{str(command).title()} stack {plan.stack} on cloud {plan.cloud}?"
        confirm(run, question if plan.changed or plan.verb == "DELETE" else None, yes=yes)
        run.commentary.say("")
        seconds = 60 * (timeout or _DEFAULT_MINUTES)
        how = {"rollback": rollback, "public_url": public_url, "play_guests": play_guests}
        return _carry_out(run, plan, timeout=seconds, message=message or "", **how)


def _carry_out(run: Invocation, plan: Plan, **how: Any) -> Exit:
    run.service.log_in_for(plan)  # The progress display would draw over a prompt for the password.
    tracker = Tracker(plan.stack, plan.changes, run.commentary)
    try:
        with tracker.showing():
            stack = run.service.apply(plan, on_event=tracker.on_event, **how)
    except (Exception, KeyboardInterrupt) as error:
        if not tracker.begun and not isinstance(error, OperationFailed):
            raise
        _report_stop(run, plan, error, began_rollback=tracker.began_rollback)
        return Exit.FAILED
    run.answer(_document(plan, stack) if run.json else None, _closing_lines(plan, stack))
    return Exit.DONE


def confirm(run: Invocation, question: str | None, *, yes: bool) -> None:
    """With nothing to do there is no question, but a script still needs --yes."""
    ctx = click.get_current_context()
    if not (sys.stdin and sys.stdin.isatty()):
        if not yes:
            raise InputError(Problem("there is no terminal to ask on, so nothing was touched", hint="Add --yes."))
        return
    # On a terminal STOKER_YES does not count, since it may have been left set by mistake.
    if (yes and not from_variable(ctx, "yes")) or question is None:
        return
    run.err.write(printable(f"{question} [y/N] "))
    if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
        raise InputError(Problem("the plan was not confirmed, so nothing was touched"))


def _document(plan: Plan, stack: StackView | None) -> dict[str, Any]:
    gone = {"name": plan.stack, "status": "DELETE_COMPLETE", "outputs": {}, "resources": []}
    return (documents.stack(stack) if stack else gone) | documents.changes(plan)


def _closing_lines(plan: Plan, stack: StackView | None) -> Iterator[Line]:
    yield Line("")
    if stack is None:
        yield Line(f"Stack {plan.stack} is destroyed.", "green")
    else:
        yield Line(f"Stack {stack.name} is {stack.status}.", "green")
        yield from unfinished_section(stack)
        yield from output_section(stack)


def _report_stop(run: Invocation, plan: Plan, error: BaseException, *, began_rollback: bool) -> None:
    rolled_back = isinstance(error, OperationFailed) and error.rolled_back
    # After a rollback has begun, the stored input is the old one, and applying it could delete what that spares.
    command = None if began_rollback else run.command(*_resuming_words(plan))
    is_cancelled = isinstance(error, OperationFailed) and error.failures[0].stop is Stop.CANCELLED
    advice: Sequence[str]
    if isinstance(error, OutcomeUnknown):
        command = run.command("history", plan.stack)
        advice = ["It may be running, and `stoker cancel` would stop it. To see how it ends:", f"  {command}"]
    elif isinstance(error, OperationFailed) and error.failures[-1].stop is Stop.SUPERSEDED:
        command = run.command("history", plan.stack)  # The stored input may be somebody else's now.
        advice = ["Another request has cancelled it, or taken its place. To see whose:", f"  {command}"]
    elif rolled_back and is_cancelled:
        advice = [f"Stack {plan.stack} was rolled back."]
    elif rolled_back:
        advice = [f"Stack {plan.stack} was rolled back. Mend the cause, then run the same command again."]
    elif began_rollback:
        warning = "An apply deletes what that would have spared, so first read:"
        advice = [f"The rollback of {plan.stack} did not finish. {warning}", f"  {run.command('plan', plan.stack)}"]
    elif isinstance(error, KeyboardInterrupt) or is_cancelled:
        advice = ["What was done is saved. To go on:", f"  {command}"]
    else:
        advice = ["What was done is saved. Mend the cause, then go on with:", f"  {command}"]
    document = {"name": plan.stack}
    if run.json:
        # The state itself may be what failed.
        with suppress(StokerError):
            document = documents.stack(run.service.show(plan.stack))
        document |= documents.changes(plan)
    run.commentary.say("")
    report(run, error, map(Line, advice), **document, rolled_back=rolled_back, next=command)


def _resuming_words(plan: Plan) -> Iterator[str]:
    ctx = click.get_current_context()
    yield from (str(ctx.info_name), plan.stack, *(str(ctx.params[it]) for it in ("path", "size") if it in ctx.params))
    given = {**ctx.params, "only": plan.selection.only, "skip": plan.selection.skip}
    for name in _CARRIED_OVER:
        flag, value = f"--{name.replace('_', '-')}", given.get(name)
        if value is True:
            yield flag
        elif isinstance(value, float):
            yield from (flag, f"{value:g}")
        elif isinstance(value, str):
            yield from (flag, value)
        elif value:
            for each in value:
                yield from (flag, each)
