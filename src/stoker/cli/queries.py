"""The commands that only read the state."""

import click
from msgspec import to_builtins

from stoker.cli import documents, options
from stoker.cli.dot import dot_lines
from stoker.cli.invocation import Invocation
from stoker.cli.stack_text import output_error_lines, output_lines, stack_lines, type_lines, type_summary
from stoker.cli.terminal import table, timestamp
from stoker.model.errors import InputError, Problem, suggest


@click.command("list")
@click.pass_obj
def list_stacks(run: Invocation) -> None:
    """List the stacks."""
    stacks = run.service.stacks()
    rows = ((it.name, it.status, it.cloud, timestamp(it.updated), it.id, it.project or "-") for it in stacks)
    document = {"stacks": [documents.summary(stack) for stack in stacks]}
    run.answer(document, table(("NAME", "STATUS", "CLOUD", "UPDATED", "ID", "PROJECT"), rows))


@click.command()
@options.stack
@click.pass_obj
def show(run: Invocation, stack: str) -> None:
    """Show a stack's resources and outputs.

    Secret outputs are masked, unless --json is given.
    """
    view = run.service.show(stack)
    run.answer(documents.stack(view, reveal=True), stack_lines(view))


@click.command()
@options.stack
@click.pass_obj
def events(run: Invocation, stack: str) -> None:
    """List what has happened to a stack, nested stacks included."""
    found = [documents.event(event) for event in run.service.events(stack)]
    rows = ((event["time"], event["path"] or f"stack {stack}", event["status"], event["reason"]) for event in found)
    run.answer({"events": found}, table(("TIME", "PATH", "STATUS", "REASON"), rows))


@click.command()
@options.stack
@click.argument("key", required=False)
@click.pass_obj
def output(run: Invocation, stack: str, key: str | None) -> None:
    """Print a stack's outputs, secrets included.

    With a KEY, a string is printed bare and anything else as JSON.
    """
    shown = run.service.show(stack)
    outputs = dict(shown.outputs)
    run.err.lines(output_error_lines({name: why for name, why in shown.output_errors.items() if key in (None, name)}))
    if key is None:
        run.answer(outputs, output_lines(outputs))
    elif key not in outputs:
        raise InputError(Problem(f"stack '{stack}' has no output '{key}'", hint=suggest(key, outputs)))
    elif isinstance(outputs[key], str) and not run.json:
        run.out.verbatim(outputs[key])
    else:
        run.out.document(outputs[key])


@click.command()
@click.argument("name", required=False, type=options.NAME, metavar="[TYPE]")
@click.pass_obj
def types(run: Invocation, name: str | None) -> None:
    """List the resource types, or describe one."""
    views = run.service.types(name)
    if name:
        run.answer(to_builtins(views[0]), type_lines(views[0]))
    else:
        rows = ((view.name, type_summary(view)) for view in views)
        run.answer({"types": [to_builtins(view) for view in views]}, table(("TYPE", "DESCRIPTION"), rows))


@click.command()
@options.stack
@click.pass_obj
def graph(run: Invocation, stack: str) -> None:
    """Print a stack's dependencies as Graphviz DOT."""
    view = run.service.show(stack)
    document = documents.graph(view)
    run.answer(document, dot_lines(view.name, document))


COMMANDS = (list_stacks, show, events, output, types, graph)
