"""What a shell offers at the Tab key. It reads the state or asks the server, and never asks for a password."""

import re
from collections.abc import Iterable
from contextlib import suppress

import click
from click.shell_completion import get_completion_class

import stoker
from stoker.cli.invocation import Invocation
from stoker.model.errors import StokerError

_PLAIN = re.compile(r"[\w./@%+-]+")
"""A shell inserts a completion unquoted, so only names of these characters are offered."""


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, stacks and paths.

    For bash, put this in ~/.bashrc: eval "$(stoker completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(ctx.find_root().command, {}, "stoker", "_STOKER_COMPLETE").source()
    ctx.obj.out.document({"script": script}) if ctx.obj.json else ctx.obj.out.write(f"{script}\n")


def stacks(ctx: click.Context, _: click.Parameter, prefix: str) -> list[str]:
    with suppress(StokerError), _service(ctx) as service:
        return _candidates((stack.name for stack in service.stacks()), prefix)
    return []


def paths(ctx: click.Context, _: click.Parameter, prefix: str) -> list[str]:
    """One level at a time. A sole match is offered with its contents, so that the shell adds no space after it."""
    with suppress(StokerError), _service(ctx) as service:
        found = _candidates((it.path for it in service.show(ctx.params.get("stack") or "").resources), prefix)
        level = [path for path in found if "/" not in path[len(prefix) :]]
        return level if len(level) != 1 else [path for path in found if path[len(prefix) :].count("/") <= 1]
    return []


def _service(ctx: click.Context) -> "stoker.Stoker":
    run = ctx.ensure_object(Invocation)
    return (
        stoker.Stoker(run.cloud, server=run.server, region=run.region)
        if run.server_in_use
        else stoker.Stoker(state=run.state)
    )


def _candidates(words: Iterable[str], prefix: str) -> list[str]:
    return [word for word in words if word.startswith(prefix) and _PLAIN.fullmatch(word)]
