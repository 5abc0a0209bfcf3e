"""`yaql`. The library is slow to import, so that waits for the first query."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

from stoker.model.values import Unknown, Value, is_secret, reveal
from stoker.template.budget import Budget
from stoker.template.expressions import Misuse
from stoker.template.functions.arguments import expect, expect_real
from stoker.template.functions.text import parse_json
from stoker.template.partial import conceal_if, unknown_from
from stoker.template.risky import run_risky

_HEAT_LIMITS = {"yaql.limitIterators": 200, "yaql.memoryQuota": 10_000}
_PARSING = threading.Lock()


class _Failed(Misuse):
    hint = "Check the expression, and the data that it is given."


def query(arguments: Value, budget: Budget) -> Value:
    expression = expect(arguments["expression"], str, "the expression must be a string")
    if isinstance(expression, Unknown):
        return unknown_from(used=expression)
    expect_real(arguments)
    secret = is_secret(arguments)
    if unknown := unknown_from(used=arguments):
        run_risky(_check, expression, secret)
        return unknown
    text = run_risky(_evaluate, expression, reveal(arguments.get("data", {})), secret)
    return conceal_if(secret, parse_json(text, budget))


def _check(expression: str, secret: bool) -> None:
    with _as_misuse(secret):
        _parse(expression)


def _evaluate(expression: str, data: Value, secret: bool) -> str:
    with _as_misuse(secret):
        result = _parse(expression).evaluate({"data": data}, load_yaql()[1].create_child_context())
        return json.dumps(result, default=_plain)


@contextmanager
def _as_misuse(secret: bool) -> Iterator[None]:
    """A query can raise anything that the Python behind its functions can."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        detail = "" if secret else f": {str(error)[:200]}"
        raise _Failed(f"the expression failed with {type(error).__name__}{detail}") from None


@cache
def load_yaql() -> tuple[Any, Any]:
    """Its parser, and the context of every query."""
    import yaql

    # Without `yaqlized`, nothing in the language reaches into a Python object.
    return yaql.YaqlFactory().create(_HEAT_LIMITS), yaql.create_context(yaqlized=False)


@lru_cache(maxsize=256)
def _parse(expression: str) -> Any:
    with _PARSING:
        return load_yaql()[0](expression)


def _plain(value: object) -> Value:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%S.%f")
    raise TypeError("its result is not JSON")
