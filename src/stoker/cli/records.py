"""The commands that change only the state. They ask nothing, and change no object in the cloud."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stoker.cli import options
from stoker.cli.importing import import_
from stoker.cli.invocation import Invocation
from stoker.cli.options import NAME, option
from stoker.report.text import Line

if TYPE_CHECKING:
    from stoker import Source


@click.command()
@options.stack
@options.path()
@option("--clear", is_flag=True, help="Take the mark back.")
@click.pass_obj
def mark(run: Invocation, stack: str, path: str, clear: bool) -> None:
    """Have the next heal or apply replace a resource.

    A physical id serves as a PATH.
    """
    path = run.service.mark(stack, path, clear=clear)
    text = f"{path} is not marked." if clear else f"{path} is marked. To replace it: {run.command('heal', stack)}"
    run.answer({"stack": stack, "path": path, "marked": not clear}, [Line(text)])


@click.command()
@options.stack
@options.path()
@option("--clear", is_flag=True, help="Lift the protection.")
@click.pass_obj
def protect(run: Invocation, stack: str, path: str, clear: bool) -> None:
    """Refuse any plan that would delete, replace or wipe a resource.

    For a nested stack or a group, that covers everything in it.
    """
    path = run.service.protect(stack, path, clear=clear)
    text = f"{path} is not protected." if clear else f"{path} is protected."
    run.answer({"stack": stack, "path": path, "protected": not clear}, [Line(text)])


@click.command()
@options.stack
@options.path("old")
@click.argument("new", type=NAME)
@click.pass_obj
def move(run: Invocation, stack: str, old: str, new: str) -> None:
    """Rename a resource, or move it to another nested stack.

    The NEW path need not exist until the next apply.
    """
    old, new = run.service.move(stack, old, new), new.strip("/")
    run.answer(
        {"stack": stack, "old": old, "new": new}, [Line(f"{old} is now {new}. Apply a template that has it there.")]
    )


@click.command()
@options.stack
@options.path()
@click.argument("physical_id", type=NAME, metavar="ID")
@options.source()
@click.pass_obj
def adopt(run: Invocation, stack: str, path: str, physical_id: str, source: Source | None) -> None:
    """Take an existing object as the template's resource at PATH.

    The stack is made if there is none, and the template becomes its stored input.
    """
    view = run.service.adopt(stack, path, physical_id, source)
    adopted = next(each for each in view.resources if each.path == path.strip("/"))
    lines = [f"{adopted.path} is adopted.", adopted.reason, f"To see what is left to do: {run.command('plan', stack)}"]
    run.answer({"stack": stack, "path": adopted.path, "id": adopted.id}, map(Line, filter(None, lines)))


@click.command()
@options.stack
@options.path()
@click.pass_obj
def release(run: Invocation, stack: str, path: str) -> None:
    """Forget a resource, and leave its object in the cloud."""
    released = run.service.release(stack, path)
    lines = [Line(f"{it} is released: {physical_id or 'it has no id'}") for it, physical_id in released.items()]
    advice = Line("Take it out of the template too, or the next apply makes another.")
    run.answer({"stack": stack, "released": [{"path": it, "id": released[it]} for it in released]}, [*lines, advice])


COMMANDS = (mark, protect, move, import_, adopt, release)
