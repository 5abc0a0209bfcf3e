"""The command that runs the tests of templates."""

from collections.abc import Sequence
from pathlib import Path

import click

from stoker.cli import reports
from stoker.cli.documents import pick
from stoker.cli.invocation import Exit, Invocation
from stoker.cli.options import FILE, option
from stoker.report.text import Line


@click.command("test")
@click.argument("paths", nargs=-1, type=FILE, metavar="[PATH]...")
@option("--junit", "report", type=FILE, metavar="FILE", help="Write the results as JUnit's XML, for CI.")
@click.pass_obj
def run_test_files(run: Invocation, paths: Sequence[str], report: str | None) -> Exit:
    """Run *.test.yaml files on the sandbox.

    It needs no cloud and no state. A PATH is a file or a folder; by default it is the working folder.
    """
    from stoker.testing import run_tests
    from stoker.testing.junit import junit

    results, here = [], f"{Path.cwd()}/"
    for result in run_tests(paths or ["."]):
        results.append(result)
        verdict, colour = ("passed", "green") if result.passed else ("FAILED", "red")
        details = (Line(f"    {line}") for line in result.message.replace(here, "").splitlines())
        run.commentary.lines([Line(f"{verdict}  {result.file}: {result.name}", colour), *details])
    if report:
        reports.write(Path(report), junit(results), "<testsuites")
    failed = sum(not it.passed for it in results)
    total = Line(f"{len(results) - failed} passed, {failed} failed.", "red" if failed else "green")
    run.answer({"tests": [pick(it, "file", "name", "passed", "message") for it in results]}, [Line(""), total])
    return Exit.FAILED if failed else Exit.DONE
