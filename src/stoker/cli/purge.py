"""The command that removes old history from the state."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
from msgspec import to_builtins

from stoker.cli import options
from stoker.cli.invocation import Invocation
from stoker.cli.run_plan import confirm
from stoker.report.text import Line

if TYPE_CHECKING:
    from stoker.store import Purged


@click.command()
@options.option(
    "--older-than", required=True, callback=options.age_in_seconds, metavar="AGE", help="Such as 30d, 12h, 5m or 0s."
)
@options.yes
@click.pass_obj
def purge(run: Invocation, older_than: int, yes: bool) -> None:
    """Remove old history and deleted stacks from the state.

    It changes nothing in the cloud, and is safe beside running servers.
    """
    due = run.local.purge(older_than, dry_run=True)
    run.commentary.say(f"To remove: {_text(due)}.")
    for name in due.damaged:
        advice = f"Restore a backup, or remove it: {run.command('forget', name)}"
        run.err.lines([Line(f"warning: the stack {name} is damaged, and is passed over. {advice}", "yellow")])
    confirm(run, "Remove them for good?" if due else None, yes=yes)
    purged = run.local.purge(older_than) if due else due
    run.answer(to_builtins(purged), [Line(f"Removed {_text(purged)}.", "green")] if due else [])


def _text(purged: Purged) -> str:
    counts = {"deleted stack": purged.stacks, "deleted nested stack": purged.nested_stacks, "event": purged.events}
    counts |= {"operation": purged.operations, "revision": purged.revisions}
    return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count) or "nothing"
