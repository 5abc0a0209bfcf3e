"""Runs plain SQL, which SQLite and PostgreSQL both take, within one transaction."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Protocol, TypeAlias

Row: TypeAlias = Sequence[Any]

_LONGEST_NAME = 255
_ROWS_A_STATEMENT = 250
"""Each statement gives up the interpreter's lock, and a busy walk is slow to hand that back."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def __iter__(self) -> Iterator[Row]: ...


class Connection:
    """A `?` stands for each value. Values are never part of a statement's text."""

    def __init__(self, execute: Callable[[str, tuple[Any, ...]], Cursor]) -> None:
        self.execute = execute
        """Takes values as they are stored. `run` first turns odd text into its digest."""

    def run(self, statement: str, *values: object) -> Cursor:
        texts = [it for it in values if isinstance(it, str)]
        joined = "".join(texts)  # Of thousands, and nearly always all are plain.
        if (
            joined.isascii()
            and "\0" not in joined
            and "#" not in joined
            and max(map(len, texts), default=0) <= _LONGEST_NAME
        ):
            return self.execute(statement, values)
        return self.execute(statement, tuple([stored_text(it) if isinstance(it, str) else it for it in values]))

    def rows(self, query: str, *values: object) -> list[Row]:
        return list(self.run(query, *values))

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.run(query, *values)]

    def run_on(self, statement: str, rows: Sequence[Row], *values: object) -> None:
        """`{rows}` stands for the rows, after the other values."""
        for _ in self._in_parts(statement, rows, values):
            pass

    def rows_for(self, query: str, items: Iterable[object], *values: object) -> list[Row]:
        """Likewise for a list of single values."""
        return [row for cursor in self._in_parts(query, [(it,) for it in items], values) for row in cursor]

    def _in_parts(self, statement: str, rows: Sequence[Row], values: Row) -> Iterator[Cursor]:
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            some = rows[start : start + _ROWS_A_STATEMENT]
            row = marks(some[0]) if len(some[0]) > 1 else "?"
            yield self.run(statement.format(rows=", ".join([row] * len(some))), *values, *chain.from_iterable(some))


def marks(values: Sequence[object]) -> str:
    return f"({', '.join('?' * len(values))})"


def stored_text(text: str) -> str:
    """Rows are only found by text. Odd text is kept as a digest: PostgreSQL takes no NUL, and indexes nothing long."""
    if len(text) <= _LONGEST_NAME and text.isascii() and "\0" not in text and text[:1] != "#":
        return text
    return "#" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
