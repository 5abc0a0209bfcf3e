"""The commands that read a stack's history."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from stoker.cli import documents, options
from stoker.cli.invocation import Invocation
from stoker.cli.options import FOLDER, option
from stoker.cli.terminal import table, timestamp
from stoker.report.diff import diff_lines
from stoker.report.text import Line

if TYPE_CHECKING:
    from stoker.model.history import HistoryEntry
    from stoker.service.command.history import RevisionDiff

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@options.stack
@option(
    "--limit", type=click.IntRange(1, 10**9), default=100, metavar="N", help="How many of the newest; 100 by default."
)
@click.pass_obj
def history(run: Invocation, stack: str, limit: int) -> None:
    """List who has changed a stack, when and why."""
    entries = run.service.history(stack, limit=limit + 1)
    if has_older := len(entries) > limit:
        entries = entries[1:]
    rows = (
        (str(it.revision or ""), timestamp(it.time), it.user, it.verb, it.status, _done(it), it.message)
        for it in entries
    )
    heads = "REVISION", "TIME", "USER", "VERB", "STATUS", "CHANGES", "MESSAGE"
    run.answer({"operations": list(map(documents.operation, entries)), "has_older": has_older}, table(heads, rows))
    if has_older:
        run.err.say(f"These are the newest {limit:,}. To see older ones, raise --limit.")


def _done(entry: HistoryEntry) -> str:
    counts = {"move": len(entry.moves), **entry.counts}
    text = ", ".join(f"{count:,} {action}" for action, count in counts.items() if count)
    return ": ".join(filter(None, [entry.path, text]))


@click.command()
@options.stack
@click.argument("old", type=click.IntRange(1), metavar="N")
@click.argument("new", type=click.IntRange(1), required=False, metavar="[M]")
@click.pass_obj
def diff(run: Invocation, stack: str, old: int, new: int | None) -> None:
    """Compare two revisions' templates, files and parameters.

    Without M, it compares revision N with the stored input.
    """
    found = run.service.diff(stack, old, new)
    document = {
        "from": found.old,
        "to": found.new,
        "parameters": [{"name": it.property, "old": it.old, "new": it.new} for it in found.parameters],
        "files": [{"name": name, "diff": "\n".join(lines)} for name, lines in found.files.items()],
    }
    run.answer(document, _diff_lines(found))


def _diff_lines(found: RevisionDiff) -> Iterator[Line]:
    if not (found.parameters or found.files):
        yield Line(f"Revisions {found.old} and {found.new} have the same files and parameters.")
    if found.parameters:
        yield Line(f"Parameters, from revision {found.old} to {found.new}:")
        yield from (Line(f"  {line.text}", line.colour) for it in found.parameters for line in diff_lines(it))
    for name, lines in found.files.items():
        yield from (Line(f"--- {name} (revision {found.old})"), Line(f"+++ {name} (revision {found.new})"))
        yield from (Line(line.expandtabs(), _COLOURS.get(line[:1])) for line in lines)


@click.command("input")
@options.stack
@options.revision
@option("--out", type=FOLDER, required=True, metavar="DIR", help="A new or empty folder.")
@click.pass_obj
def input_(run: Invocation, stack: str, revision: int | None, out: str) -> None:
    """Write a stack's template, files and parameters.

    Hidden parameters are masked. Applied to the same stack, a mask keeps the value that the stack has.
    """
    source = run.service.write_input(stack, out, revision=revision)
    environments, files = list(map(str, source.environments)), source.files and str(source.files)
    words = ["-t", str(source.template), *(word for it in environments for word in ("-e", it))]
    command = run.command("apply", stack, *words, *(["--files", files] if files else []))
    document = {"template": str(source.template), "environments": environments, "files": files, "apply": command}
    note = "A hidden parameter is masked, and keeps the value that the stack has now. To apply it:"
    run.answer(document, [Line(f"The input is in {out}. {note}"), Line(f"  {command}")])


COMMANDS = (history, diff, input_)
