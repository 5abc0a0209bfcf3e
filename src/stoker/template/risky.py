"""Where the expressions run that have no bound of their own: `yaql` and `allowed_pattern`."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Runner: TypeAlias = Callable[[Callable[..., Any], str, tuple[Any, ...]], Any]


class Stopped(Exception):
    """The expression was not run to its end."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


def _directly(function: Callable[..., T], expression: str, arguments: tuple[Any, ...]) -> T:
    return function(expression, *arguments)


RUNNER: ContextVar[Runner] = ContextVar("runner", default=_directly)


def run_risky(function: Callable[..., T], expression: str, *arguments: Any) -> T:
    """It may be in another process, so the function is a module's own, and it takes and gives plain data."""
    result: T = RUNNER.get()(function, expression, arguments)
    return result
