"""The commands that look into the embedded cloud, and break it on purpose."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import click

from stoker.cli import completion, options
from stoker.cli.documents import pick
from stoker.cli.invocation import Invocation
from stoker.cli.options import FILE, NAME, option
from stoker.cli.terminal import table
from stoker.model.errors import InputError, Problem
from stoker.report.text import Line, counted

_FIELDS = ("kind", "id", "name", "status")


@click.group()
def sandbox() -> None:
    """Clone, list and break the embedded cloud's objects.

    These act on the sandbox beside the state, whatever --cloud says. REF is an id or a unique name.
    --region RegionTwo names its second region.
    """


@sandbox.command("list")
@click.argument("kind", required=False, type=NAME)
@click.pass_obj
def list_objects(run: Invocation, kind: str | None) -> None:
    """List the objects, or those of one KIND, such as server."""
    with _own_errors():
        there = run.local.sandbox.in_region(run.region or "")
        objects = [pick(each, *_FIELDS, "seeded") for each in there.objects(kind)]
    heads = [field.upper() for field in _FIELDS]
    run.answer({"objects": objects}, table(heads, ([each[field] for field in _FIELDS] for each in objects)))


@sandbox.command()
@option("--out", type=FILE, metavar="FILE", help="Write a sandbox of its own, for a test file's cloud.")
@click.pass_obj
def clone(run: Invocation, out: str | None) -> None:
    """Copy the flavors, images, shared networks, zones, volume types and quotas of --cloud."""
    with _own_errors():
        counts = run.local.clone(out)
    copied = ", ".join(counted(count, kind.replace("_", " ")) for kind, count in counts.items())
    run.answer({"copied": counts}, [Line(f"Copied {copied}.")])


def _add_breaker(verb: str, done: str, description: str) -> None:
    @sandbox.command(verb, help=description)
    @options.path("ref")
    @option(
        "--stack", type=NAME, shell_complete=completion.stacks, metavar="STACK", help="REF is a path in this stack."
    )
    @click.pass_obj
    def breaker(run: Invocation, ref: str, stack: str | None) -> None:
        from stoker.service.common.views import object_at

        ref, region = object_at(run.local.show(stack), ref) if stack else (ref, run.region or "")
        with _own_errors():
            victim = getattr(run.local.sandbox.in_region(region), verb)(ref)
        name = f" ({victim.name})" if victim.name else ""
        run.answer(pick(victim, "kind", "id", "name"), [Line(f"{done} {victim.kind} {victim.id}{name}.")])


_add_breaker("delete", "Deleted", "Delete an object behind Stoker's back.")
_add_breaker("stop", "Stopped", "Stop a server.")
_add_breaker("fail", "Broke", "Put a server or a volume in its error state.")


@contextmanager
def _own_errors() -> Iterator[None]:
    from stoker.sandbox import SandboxError

    try:
        yield
    except (SandboxError, UnicodeEncodeError) as error:
        raise InputError(Problem(str(error))) from error
