"""Writes a plan's reports."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stoker.cli.invocation import Invocation
from stoker.cli.problems import warning_texts
from stoker.model.errors import InputError, Location, Problem
from stoker.report.text import Line

if TYPE_CHECKING:
    from stoker import Plan

STANDARD_OUTPUT = "-"


def check_files(run: Invocation, *files: str | None) -> None:
    """Refuses a bad file name before the plan is made, since that may take a while."""
    named = [file for file in files if file]
    if len(set(named)) < len(named) or (run.json and STANDARD_OUTPUT in named):
        raise click.UsageError("Give --out, --html, --markdown and --json each a place of its own.")


def write_reports(
    run: Invocation, plan: Plan, *, html: str | None, markdown: str | None, rehearsal: Sequence[Line] = ()
) -> None:
    if not (html or markdown):
        return
    from stoker.report.markdown import markdown as as_markdown
    from stoker.report.page import page
    from stoker.report.review import MARK, review

    reviewed = review(plan, warning_texts(plan.warnings), rehearsal=rehearsal)
    for file, render in ((html, page), (markdown, as_markdown)):
        if file == STANDARD_OUTPUT:
            run.out.write(render(reviewed))
        elif file:
            write(Path(file), render(reviewed), MARK)
            run.err.say(f"The report is in {file}.")


def write(file: Path, text: str, mark: str) -> None:
    """It overwrites only a file that has the mark near its top."""
    try:
        if file.is_file() and file.stat().st_size:
            with file.open("rb") as earlier:
                if mark.encode() not in earlier.read(100):
                    message = "this file exists, and is not a report"
                    raise InputError(Problem(message, Location(str(file)), "Name another, or remove it."))
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        hint = "Name a file in a folder that can be written to."
        raise InputError(Problem(f"cannot write the report: {error.strerror}", Location(str(file)), hint)) from None
