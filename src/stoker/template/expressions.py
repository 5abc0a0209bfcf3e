"""Expressions: values in which a function call may stand at any depth."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from msgspec import Struct

from stoker.model.errors import Location, Problem
from stoker.model.redacted import Redacted
from stoker.model.values import Unknown, Value
from stoker.template.budget import Budget

Expression: TypeAlias = Any
"""A `Call`, a `Fault`, a `MapOf`, a `ListOf`, or else a value, which evaluates to itself without being searched."""

FAULTY = Unknown("", "a faulty expression")
"""Stands for what has been reported already, so that one mistake causes no others."""


class Misuse(Exception):
    """A function cannot work on its arguments. The text follows the function's name, and quotes no value."""

    hint = ""
    """What to do, if that is not to write the call differently."""


class Items(Struct, frozen=True):
    """The arguments are written out as a list."""

    least: int
    most: float


class Keys(Struct, frozen=True):
    """The arguments are written out as a map."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    closed: bool = True
    """If not, Heat ignores other keys."""


class Function(Struct, frozen=True, eq=False):
    usage: str
    form: Items | Keys | None = None
    """None if the argument is one expression."""
    compute: Callable[[Value, Budget], Value] | None = None
    """None if it needs the stack, and so is carried out by the evaluation."""


class Call(Redacted, frozen=True, eq=False):
    name: str
    function: Function
    arguments: Expression
    location: Location

    def problem(self, message: str, hint: str = "") -> Problem:
        return Problem(f"{self.name}: {message}", self.location, hint or f"Write {self.name}: {self.function.usage}")


class Fault(Struct, frozen=True):
    """A mistake in a part that a condition may switch off. As in Heat, it is an error only if it is reached."""

    problem: Problem


class MapOf(dict[str, Expression]):
    """A map with a call somewhere inside."""


class ListOf(list[Expression]):
    """A list with a call somewhere inside."""


COMPUTED = frozenset({Call, Fault, MapOf, ListOf})


def calls(expression: Expression) -> Iterator[Call]:
    """Every call in the expression, whatever the conditions say."""
    if isinstance(expression, Call):
        yield expression
        yield from calls(expression.arguments)
    elif isinstance(expression, MapOf | ListOf):
        for part in expression.values() if isinstance(expression, dict) else expression:
            yield from calls(part)
