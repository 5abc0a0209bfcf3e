"""The command that removes a stack from the state, and leaves its objects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
from msgspec import to_builtins

from stoker.cli import options
from stoker.cli.invocation import Invocation
from stoker.cli.run_plan import confirm
from stoker.cli.terminal import table
from stoker.report.text import Line, counted

if TYPE_CHECKING:
    from stoker.service.command.forget import Forgotten


@click.command()
@options.stack
@options.yes
@click.pass_obj
def forget(run: Invocation, stack: str, yes: bool) -> None:
    """Remove a stack from the state, and leave its objects in the cloud.

    It works on a damaged stack too.
    """
    shown = run.service.forget(stack, dry_run=True)
    run.commentary.lines(_lines(shown))
    confirm(run, f"Forget the stack {shown.stack} for good?", yes=yes)
    forgotten = run.service.forget(shown.id, shown=shown)
    run.answer(to_builtins(forgotten), [Line(f"Stack {forgotten.stack} is forgotten.", "green")])


def _lines(shown: Forgotten) -> Iterator[Line]:
    if shown.objects:
        yield Line("No stack will own these any more:")
        yield from table(("PATH", "TYPE", "ID"), ((it.path, it.type, it.id or "unknown") for it in shown.objects))
    if shown.unreadable:
        count = counted(shown.unreadable, "resource")
        yield Line(f"warning: {count} cannot be listed, as the records are damaged. Look in the cloud.", "yellow")
    yield Line("Nothing in the cloud is touched. The stack's template, outputs, events and secrets are lost.")
