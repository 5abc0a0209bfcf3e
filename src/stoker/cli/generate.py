"""The command that writes a template from objects that were made by hand."""

import click
from msgspec import to_builtins

from stoker.cli.invocation import Invocation
from stoker.cli.options import FOLDER, NAME, option
from stoker.cli.problems import warning_lines, warning_texts
from stoker.report.text import Line, counted


@click.command()
@click.argument("ids", type=NAME, nargs=-1, metavar="[ID]...")
@option("--out", type=FOLDER, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--all", "everything", is_flag=True, help="Every object of the project that is in no stack.")
@click.option("--adopt-as", type=NAME, metavar="STACK", help="Then make a new stack of them.")
@click.pass_obj
def generate(run: Invocation, ids: tuple[str, ...], out: str, everything: bool, adopt_as: str | None) -> None:
    """Write a template from existing objects, and what they need.

    A name that only one object has serves as an ID. It changes nothing in the cloud.
    """
    made = run.service.generate(out, ids, everything=everything, adopt_as=adopt_as)
    width = max(len(it.path) for it in made.resources)
    lines = [Line(f"{it.path:{width}}  {it.type}  {it.id}") for it in made.resources]
    lines += [*warning_lines(made.warnings), Line(f"{made.template} has {counted(len(made.resources), 'resource')}.")]
    if adopt_as:
        lines.append(Line(f"They are now the stack {adopt_as}, whose destroy would delete them.", "green"))
    document = {"template": str(made.template), "stack": adopt_as, "resources": to_builtins(made.resources)}
    run.answer({**document, "warnings": warning_texts(made.warnings)}, lines)
