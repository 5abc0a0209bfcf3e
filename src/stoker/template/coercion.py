"""How a given value becomes a parameter of each type. Each function raises `Misuse` with what the value must be."""

import math
import sys
from collections.abc import Callable

from stoker.model.limits import Limits
from stoker.model.shared import SHARED, once
from stoker.model.values import Unknown, Value, conceal, parts, reveal, shared_if_large
from stoker.template.budget import Budget, Overspent
from stoker.template.expressions import Misuse
from stoker.template.functions.arguments import expect
from stoker.template.functions.text import NotJson, parse_json
from stoker.template.partial import conceal_if, marked_like, peel, unknown_from

LIST = "comma_delimited_list"

_TRUTHS = dict.fromkeys(("1", "t", "true", "on", "y", "yes"), True) | dict.fromkeys(
    ("0", "f", "false", "off", "n", "no"), False
)


def coerce(type_name: str, value: Value, limits: Limits, *, from_property: bool = False) -> Value:
    """With `from_property`, the value first passes Heat's rules for the properties of a template resource."""
    if type(value) in SHARED:
        return value if type_name == "json" else once(_coerced, value, sys.intern(type_name), limits, from_property)
    inner, secret = peel(value)
    try:
        if type_name == LIST:
            Budget(limits).spend(nodes=sum(part.count(",") for part in parts(inner) if isinstance(part, str)))
        if from_property and not isinstance(inner, Unknown):
            inner = _from_property(type_name, inner)
        if type_name == "json" and inner and isinstance(inner, str):
            inner = parse_json(inner, Budget(limits))
    except NotJson as error:
        raise Misuse(f"must be valid JSON: {error.cause}") from None
    except Overspent as error:
        raise Misuse(f"is past the limit {error.limit} ({getattr(limits, error.limit):,})") from None
    return inner if isinstance(inner, Unknown) else conceal_if(secret, TYPES[type_name](inner))


def _coerced(shared: Value, type_name: str, limits: Limits, from_property: bool) -> Value:
    coerced = coerce(type_name, shared.copy(), limits, from_property=from_property)
    return shared if coerced == shared else shared_if_large(coerced)


def _string(value: Value) -> Value:
    return unknown_from(kept=value) or marked_like(value, str(reveal(value)))


def number(value: Value) -> Value:
    if isinstance(value, int):
        return value
    for convert in (int, float) if isinstance(value, str) else (float,):
        try:
            if math.isfinite(converted := convert(value)):
                return converted
        except (TypeError, ValueError, OverflowError):
            continue
    raise Misuse("must be a number")


def _boolean(value: Value) -> bool:
    truth = _TRUTHS.get(str(value).strip().lower())
    if truth is None:
        raise Misuse("must be true or false")
    return truth


def _list(value: Value) -> Value:
    if isinstance(value, list):
        return [_string(item) for item in value]
    expect(value, str, "must be a list, or text with commas")
    return value.split(",") if value else []


TYPES: dict[str, Callable[[Value], Value]] = {
    "string": _string,
    "number": number,
    "boolean": _boolean,
    LIST: _list,
    "json": lambda parsed: parsed,
}


def _from_property(type_name: str, value: Value) -> Value:
    if value is None:
        # Null is the type's empty value, not the parameter's default.
        return {"string": "", "number": 0, "boolean": False, LIST: [], "json": {}}[type_name]
    if type_name == "string":
        expect(value, (str, int), "must be a string")
    elif type_name == "json":
        expect(value, (dict, list, str), "must be a map, a list or JSON text")
    elif type_name == "boolean" and str(value).lower() not in ("true", "false"):
        raise Misuse("must be true or false")
    elif type_name == LIST and isinstance(value, list) and value:
        return _rejoined(value)
    return value


def _rejoined(items: list[Value]) -> Value:
    """Heat joins the items with commas, and the child splits them again."""
    if isinstance(peel(items[0])[0], dict):
        items = [text for index, item in enumerate(items) for text in _flattened(index, item)]
    pieces = []
    for item in items:
        text = expect(item, (str, type(None)), "must be a list of strings, so each item must be a string") or ""
        pieces += [text] if isinstance(text, Unknown) else [marked_like(item, piece) for piece in text.split(",")]
    return [] if reveal(pieces) == [""] else pieces


def _flattened(index: int, item: Value) -> list[Value]:
    entries = expect(item, dict, "starts with a map, so each item must be a map")
    if isinstance(entries, Unknown):
        return [entries]
    texts = [
        unknown_from(kept=value) or marked_like(value, f".member.{index}.{key}={reveal(value)}")
        for key, value in entries.items()
    ]
    return texts if entries is item else list(map(conceal, texts))
