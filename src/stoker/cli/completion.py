"""What a shell offers at the Tab key. It reads the state, and never a cloud."""

import re
from collections.abc import Iterable
from contextlib import suppress

import click
from click.shell_completion import get_completion_class

import stoker
from stoker.cli.invocation import Invocation
from stoker.model.errors import StokerError

_PLAIN = re.compile(r"[\w./@%+-]+")
"""A shell puts an offer on the command line as it is, so no other may be made."""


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


def stacks(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
    with suppress(StokerError), _service(ctx) as service:
        return _offers((stack.name for stack in service.stacks()), begun)
    return []


def paths(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
    """One level at a time. A holder that alone fits comes with its contents, so that the shell adds no space."""
    with suppress(StokerError), _service(ctx) as service:
        found = _offers((it.path for it in service.show(ctx.params.get("stack") or "").resources), begun)
        level = [path for path in found if "/" not in path[len(begun) :]]
        return level if len(level) != 1 else [path for path in found if path[len(begun) :].count("/") <= 1]
    return []


def _service(ctx: click.Context) -> "stoker.Stoker":
    return stoker.Stoker(state=ctx.ensure_object(Invocation).state)


def _offers(words: Iterable[str], begun: str) -> list[str]:
    return [word for word in words if word.startswith(begun) and _PLAIN.fullmatch(word)]
