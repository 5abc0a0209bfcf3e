"""The commands that work on a whole state."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
from msgspec import to_builtins

from stoker.cli.config_file import config
from stoker.cli.invocation import Exit, Invocation
from stoker.cli.options import FILE
from stoker.cli.terminal import table
from stoker.report.text import Line, counted

if TYPE_CHECKING:
    from stoker.service.command.state import Copied
    from stoker.store.rotation import Rotated
    from stoker.store.verification import Verified


@click.group()
def state() -> None:
    """Verify the state, change its key, or copy it to another database."""


@state.command()
@config
@click.pass_obj
def verify(run: Invocation) -> Exit:
    """Read every record, and list those that are damaged or refer to what is missing.

    It writes nothing, and is safe beside running servers. Exit status 3 means that there are findings.
    """
    verified = run.local.verify_state()
    run.answer(to_builtins(verified), _verified_lines(run, verified))
    return Exit.FOUND if verified.findings else Exit.DONE


@state.command("rotate-key")
@click.option("--to", required=True, type=FILE, metavar="FILE", help="The new key. It is made if there is none.")
@config
@click.pass_obj
def rotate_key(run: Invocation, to: str) -> None:
    """Encrypt the whole state again, with the key in FILE.

    Servers and workers that run with the old key stop working until they are restarted with the new one. If the
    command is cut short, run it again.
    """
    rotated = run.local.rotate_key(to)
    run.answer(to_builtins(rotated), _rotated_lines(rotated))


@state.command()
@click.option("--to", required=True, type=FILE, metavar="STATE", help="A new SQLite file, or an empty database's URL.")
@config
@click.pass_obj
def copy(run: Invocation, to: str) -> None:
    """Copy the whole state, as of one moment, to SQLite or PostgreSQL.

    To move it, stop every server and worker first.
    """
    copied = run.local.copy_state(to)
    run.answer(to_builtins(copied), _copied_lines(copied))


def _verified_lines(run: Invocation, verified: Verified) -> Iterator[Line]:
    read = f"Read {counted(verified.records, 'record')}"
    if not verified.findings:
        yield Line(f"{read}, and found nothing wrong.", "green")
        return
    rows = ([it.stack or it.stack_id, it.table, str(it.count), it.key, it.problem] for it in verified.findings)
    yield from table(["STACK", "TABLE", "ROWS", "FIRST KEY", "PROBLEM"], rows)
    yield Line(f"{read}: {counted(len(verified.findings), 'finding')}.", "red")
    if any(it.stack for it in verified.findings):
        yield Line(f"Restore a backup, or remove a damaged stack from the state: {run.command('forget', 'STACK')}")


def _rotated_lines(rotated: Rotated) -> Iterator[Line]:
    done = f"Encrypted {counted(rotated.records, 'record')} again" if rotated.records else "No record was left to do"
    yield Line(f"{done}. Only the key in {rotated.key_file} opens the state.", "green")
    if rotated.damaged:
        yield Line(f"warning: {rotated.damaged:,} of them cannot be read. See 'stoker state verify'.", "yellow")
    yield Line("Back that key up. Give it to every command, and restart every server and worker with it:")
    yield _export("STOKER_KEY_FILE", rotated.key_file)
    yield Line("Earlier backups and saved plans still open with the old key, and not with the new one.")


def _copied_lines(copied: Copied) -> Iterator[Line]:
    yield Line(f"Copied {counted(copied.rows, 'row')} to {copied.state}. Besides --state, the copy needs:", "green")
    yield _export("STOKER_KEY_FILE", copied.key_file)
    if copied.sandbox:
        yield _export("STOKER_SANDBOX", copied.sandbox)
    elif copied.needs_sandbox:
        yield Line("  STOKER_SANDBOX, set to the sandbox's file that was used with the source")
    if copied.requests:
        yield Line(f"'stoker serve' on the copy goes on with the requests of {counted(copied.requests, 'stack')}.")
    yield Line("Both states now own the same objects, so use only one of them from here on.")


def _export(variable: str, value: str) -> Line:
    return Line(f"  export {variable}={shlex.quote(value)}")
