"""Reads a YAML file of Stoker's own, such as a moves file or a test file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stoker.inputs.files import read_text
from stoker.model.errors import InputError
from stoker.model.limits import Limits
from stoker.template.document import document
from stoker.template.position import Position, Report


@contextmanager
def strict_file(file: str | Path, limits: Limits) -> Iterator[tuple[Position, Report]]:
    """Its top, and a report for the block's problems. At the end it raises `InputError` with all of them.

    A warning counts too, since a key that is repeated would hide a move or a test.
    """
    key, text = read_text(file, limits)
    report = Report()
    with document(key, text, limits, report) as (top, _):
        yield top, report
    if report.problems or report.warnings:
        raise InputError(*report.problems, *report.warnings)
