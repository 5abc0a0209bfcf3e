"""`stoker import`: one stack from Heat, or all of them."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from stoker.cli import documents, options
from stoker.cli.invocation import Exit, Invocation
from stoker.cli.options import NAME, option
from stoker.cli.problems import warning_lines, warning_texts
from stoker.model.errors import InputError, Problem
from stoker.report.text import Line, counted

if TYPE_CHECKING:
    from stoker import Source
    from stoker.model.imports import ImportedStack

_LEAVE_IT = "Do not update or delete {} there: that would change or delete these resources."


@click.command("import")
@click.argument("stack", type=NAME, required=False)
@option("--from-heat", type=NAME, metavar="HEAT_STACK", help="Its name or id in Heat.")
@option("--all", "every", is_flag=True, help="Every stack of the project, each under its own name.")
@option("--all-projects", is_flag=True, help="With --all, as an administrator: those of every project.")
@option("--project", "projects", type=NAME, multiple=True, help="With --all, as an administrator: this project's.")
@option("--only", type=NAME, multiple=True, metavar="HEAT_STACK", help="With --all: only this stack.")
@option("--dry-run", is_flag=True, help="With --all: say what would move and what would not, and change nothing.")
@option("--retire", is_flag=True, help="Then remove the stack from Heat, and keep its objects.")
@options.source()
@click.pass_obj
def import_(
    run: Invocation,
    /,
    stack: str | None,
    from_heat: str | None,
    every: bool,
    retire: bool,
    source: Source | None,
    **chosen: Any,
) -> Exit:
    """Take over a live stack from Heat, or all of them.

    Hidden parameters are recovered where that is possible. You can also give them, with --parameter, --parameter-file
    or -e. Heat's stack is left as it is, unless --retire is given, now or in a later run.
    """
    if every and not (stack or from_heat):
        return _import_all(run, source, retire=retire, **chosen)
    if every or not (stack and from_heat):
        raise InputError(Problem("say what to import", hint="Give STACK --from-heat HEAT_STACK, or else --all."))
    if any(chosen.values()):
        message = "--all-projects, --project, --only and --dry-run go with --all"
        raise InputError(Problem(message, hint=f"For one stack, give --all --only {from_heat}."))
    _import_one(run, stack, from_heat, source, retire=retire)
    return Exit.DONE


def _import_one(run: Invocation, stack: str, from_heat: str, source: Source | None, *, retire: bool) -> None:
    warnings = run.service.import_from_heat(stack, from_heat, source, retire=retire)
    view = run.service.show(stack)
    lines = [Line(f"Stack {stack} is imported, with {counted(len(view.resources), 'resource')}.", "green")]
    advice = []
    if retire:
        lines.append(Line("Heat's stack is retired, with its nested stacks.", "green"))
    else:
        advice = [
            f"Heat still has its stack. {_LEAVE_IT.format('it')}",
            f"To retire it and keep them: {run.command('import', stack, '--from-heat', from_heat, '--retire')}",
        ]
    document = {**documents.stack(view), "warnings": warning_texts(warnings), "advice": advice, "retired": retire}
    run.answer(document, [*lines, *warning_lines(warnings), *map(Line, advice)])


def _import_all(run: Invocation, source: Source | None, **chosen: Any) -> Exit:
    results = run.service.import_all(source, **chosen, on_stack=lambda it: run.commentary.lines(_lines(it)))
    counts, is_dry = Counter(map(_outcome, results)), chosen["dry_run"]
    totals = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or "Heat has none there"
    lines = [Line(f"{counted(len(results), 'stack')}: {totals}.{' Nothing was changed.' * is_dry}")]
    if not is_dry and any(it.outcome != "refused" and not it.retired for it in results):
        lines.append(Line(f"Heat still has stacks that are imported. {_LEAVE_IT.format('them')}"))
        lines += [Line("To retire them, run this again with --retire.")] * (not chosen["retire"])
    run.answer({"dry_run": is_dry, "stacks": list(map(_document, results))}, lines)
    if not any(it.problems for it in results):
        return Exit.DONE
    return Exit.FOUND if is_dry else Exit.FAILED


def _outcome(result: ImportedStack) -> str:
    if result.retired:
        return f"{result.outcome} and retired"
    return f"{result.outcome} but not retired" if result.problems and result.outcome != "refused" else result.outcome


def _lines(result: ImportedStack) -> list[Line]:
    heading = Line(f"{result.project}/{result.name}: {_outcome(result)}", "red" if result.problems else "green")
    notes = [*map(str, result.problems), *(f"warning: {it}" for it in result.warnings)]
    return [heading, *(Line(f"  {it}") for it in notes)]


def _document(result: ImportedStack) -> dict[str, Any]:
    plain = {name: getattr(result, name) for name in ("name", "id", "project", "owner", "outcome", "retired")}
    return {**plain, "problems": warning_texts(result.problems), "warnings": warning_texts(result.warnings)}
