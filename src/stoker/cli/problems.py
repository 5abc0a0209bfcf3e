"""Errors and warnings, as text and as JSON."""

import os
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from stoker.cli.invocation import Invocation
from stoker.model.errors import Failure, InputError, Location, OperationFailed, Problem, StokerError
from stoker.report.text import Line, one_line


def report(run: Invocation, error: BaseException, advice: Iterable[Line] = (), **more: Any) -> None:
    """Explains the error on standard error. With --json it is also the document, together with `more`."""
    if os.environ.get("STOKER_DEBUG"):
        run.err.lines(map(Line, "".join(traceback.format_exception(error)).splitlines()))
    if isinstance(error, OperationFailed):
        run.err.lines(_failure_lines(error.failures))
        errors = [{key: it for key, it in to_builtins(failure).items() if key != "stop"} for failure in error.failures]
    else:
        problems = [_with_relative_file(problem) for problem in _problems(error)]
        run.err.lines(_lines(problems, "error", "red"))
        errors = [_document(problem) for problem in problems]
    run.err.lines(advice)
    run.answer({**more, "errors": errors}, ())


def warning_lines(warnings: Iterable[Problem]) -> Iterator[Line]:
    return _lines(map(_with_relative_file, warnings), "warning", "yellow")


def warning_texts(warnings: Iterable[Problem]) -> list[str]:
    return [str(_with_relative_file(warning)) for warning in warnings]


def _problems(error: BaseException) -> tuple[Problem, ...]:
    if isinstance(error, InputError):
        return error.problems
    if isinstance(error, StokerError):
        return (Problem(str(error)),)
    if isinstance(error, KeyboardInterrupt):
        return (Problem("interrupted"),)
    cause = one_line(str(error))[:300]
    return (Problem(f"unexpected {type(error).__name__}: {cause}", hint="Set STOKER_DEBUG=1 to see the traceback."),)


def _with_relative_file(problem: Problem) -> Problem:
    """The problem with its file named from the working folder, if it is below that."""
    if problem.location is None or not (file := Path(problem.location.file)).is_relative_to(Path.cwd()):
        return problem
    return replace(problem, location=Location(str(file.relative_to(Path.cwd())), problem.location.line))


def _lines(problems: Iterable[Problem], label: str, colour: str) -> Iterator[Line]:
    for problem in problems:
        place = f"{problem.location}: " if problem.location else ""
        yield Line(f"{label}: {place}{one_line(problem.message)}", colour)
        yield from _hint(problem.hint)


def _failure_lines(failures: Iterable[Failure]) -> Iterator[Line]:
    for failure in failures:
        yield Line(one_line(str(failure)), "red")
        yield from _hint(failure.hint)


def _hint(hint: str) -> Iterator[Line]:
    if hint:
        yield Line(f"  {one_line(hint)}")


def _document(problem: Problem) -> dict[str, Any]:
    place = to_builtins(problem.location) if problem.location else {"file": None, "line": None}
    return {"message": problem.message, **place, "hint": problem.hint}
