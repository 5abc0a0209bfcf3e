"""The commands for whoever writes templates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

import stoker
from stoker.cli import options
from stoker.cli.invocation import Invocation
from stoker.cli.options import FILE, option
from stoker.cli.problems import warning_lines, warning_texts
from stoker.model.errors import InputError, Problem
from stoker.report.text import Line, counted

_VERSION_KEY = re.compile(
    rb"""(?:^(?:\xef\xbb\xbf)?|[{,]\s*)["']?(?:heat_template_version|(?:AWS|Heat)TemplateFormatVersion)["']?\s*:""",
    re.MULTILINE,
)


@click.command()
@click.argument("templates", nargs=-1, type=FILE, metavar="[FILE]...")
@options.source()
@option("--offline", is_flag=True, help="Ask no cloud, and let parameters be unset.")
@option("--skip-others", is_flag=True, help="Pass over a FILE that names no template version.")
@click.pass_obj
def validate(
    run: Invocation, templates: Sequence[str], source: stoker.Source | None, offline: bool, skip_others: bool
) -> None:
    """Find every error in a template, or in several."""
    source = source or stoker.Source()
    if not (templates or source.template):
        raise click.UsageError("Missing option '--template', or a FILE.")
    named = [*filter(None, [source.template]), *(it for it in templates if not (skip_others and _is_no_template(it)))]
    warnings: dict[Problem, None] = {}
    problems: list[Problem] = []
    for template in named:
        try:
            warnings |= dict.fromkeys(run.service.validate(replace(source, template=template), offline=offline))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    subject = "The template is" if len(named) == 1 else f"{counted(len(named), 'template')} are"
    verdict = f"{subject} valid, with {counted(len(warnings), 'warning')}." if warnings else f"{subject} valid."
    run.answer({"valid": True, "warnings": warning_texts(warnings)}, [*warning_lines(warnings), Line(verdict)])


def _is_no_template(file: str) -> bool:
    """Searches the text for a version key, so that a template with a YAML error is still validated."""
    try:
        return not _VERSION_KEY.search(Path(file).read_bytes())
    except OSError:  # Validation says why.
        return False


@click.command()
@click.pass_obj
def schema(run: Invocation) -> None:
    """Print a JSON Schema for HOT, for editors."""
    from stoker.reference.json_schema import hot_schema

    run.out.document(hot_schema())
