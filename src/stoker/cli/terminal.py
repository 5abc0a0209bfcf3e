"""All writing to standard output and error. Control characters are spelled out, so no text can steer a terminal."""

import getpass
import io
import json
import os
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TextIO

import click

from stoker.report.text import Line, one_line, printable

_WIDEST_COLUMN = 60


class Stream:
    def __init__(self, file: TextIO | None) -> None:
        file = file or io.StringIO()
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="backslashreplace")
        self.file = file
        self.is_terminal = file.isatty()
        self.takes_escapes = self.is_terminal and os.environ.get("TERM") != "dumb"
        self._coloured = self.takes_escapes and not os.environ.get("NO_COLOR")

    def say(self, text: str, colour: str | None = None) -> None:
        self.lines([Line(text, colour)])

    def lines(self, lines: Iterable[Line]) -> None:
        self.write("".join(f"{self._paint(line)}\n" for line in lines))

    def document(self, document: Any) -> None:
        self.write(json.dumps(document, indent=2 if self.is_terminal else None) + "\n")

    def verbatim(self, text: str) -> None:
        """A file or a pipe gets the text exactly, since it may be a key or a script."""
        if self.is_terminal:
            self.lines(Line(line.expandtabs()) for line in text.split("\n"))
        else:
            self.write(text + "\n")

    def write(self, text: str) -> None:
        try:
            self.file.write(text)
            self.file.flush()
        except OSError as error:
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self.file.fileno())
            # A closed pipe must neither cut an operation short nor change the exit status.
            if not isinstance(error, BrokenPipeError):
                raise

    def _paint(self, line: Line) -> str:
        text = printable(line.text)
        return click.style(text, fg=line.colour) if line.colour and self._coloured else text


def ask_password(prompt: str) -> str | None:
    """None if standard input is no terminal, or nothing is typed. Call it from the main thread."""
    if not (sys.stdin and sys.stdin.isatty()):
        return None
    # An event loop's handler only cancels a task, which would leave the prompt waiting after Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        try:
            return getpass.getpass(printable(prompt))
        finally:
            signal.signal(signal.SIGINT, handler)
    except KeyboardInterrupt:
        signal.raise_signal(signal.SIGINT)
    except (EOFError, UnicodeError):
        pass
    sys.stderr.write("\n")  # The line with the prompt was not ended.
    return None


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def table(heads: Sequence[str], rows: Iterable[Sequence[str | None]]) -> Iterator[Line]:
    """Aligned columns. A cell is never cut, but a very long one does not widen the others."""
    cells = [[printable(one_line(cell or "")) for cell in row] for row in (heads, *rows)]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    for row in cells:
        yield Line("  ".join(map(str.ljust, row, widths)).rstrip())
