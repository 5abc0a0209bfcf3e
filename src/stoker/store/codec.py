"""Records to JSON and back. A field that has its default is left out.

msgspec's own JSON takes no lone surrogate, and would refuse to read a record whose value has an unforeseen type.
"""

import json
from collections.abc import Callable
from enum import Enum
from functools import cache, partial
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from msgspec import NODEFAULT, Struct
from msgspec.structs import astuple, fields

T = TypeVar("T")


def encode(record: object) -> bytes:
    return _ENCODER.encode(record).encode()


def decode(kind: type[T], text: bytes) -> T:
    return build(kind, parse(text))


def parse(text: bytes) -> Any:
    return _DECODER.raw_decode(text.decode())[0]


def flatten(record: Any) -> dict[str, Any]:
    kind: Any = type(record)
    paired = zip(record.__struct_fields__, astuple(record), defaults(kind), strict=True)
    return {name: value for name, value, default in paired if value != default}


_ENCODER = json.JSONEncoder(default=flatten, separators=(",", ":"), check_circular=False)
_DECODER = json.JSONDecoder()


@cache
def defaults(kind: Any) -> list[Any]:
    return [it.default if it.default_factory is NODEFAULT else it.default_factory() for it in fields(kind)]


def build(kind: type[T], plain: dict[str, Any]) -> T:
    for name, convert in _converters(kind):  # type: ignore[arg-type]  # Classes are hashable.
        if name in plain:
            plain[name] = convert(plain[name])
    return kind(**plain)


def _build_each(kind: type[T], plain: list[dict[str, Any]]) -> tuple[T, ...]:
    return tuple(build(kind, it) for it in plain)


@cache
def _converters(kind: Any) -> list[tuple[str, Callable[[Any], Any]]]:
    converters: list[tuple[str, Callable[[Any], Any]]] = []
    for field in fields(kind):
        declared: Any = field.type
        options = get_args(declared) if isinstance(declared, UnionType) else (declared,)
        inner = [it for it in (declared, *get_args(declared)) if isinstance(it, type) and issubclass(it, Struct)]
        if any(get_origin(it) is tuple for it in (declared, *get_args(declared))):
            converters.append((field.name, partial(_build_each, inner[0]) if inner else tuple))
        elif enums := [it for it in options if isinstance(it, type) and issubclass(it, Enum)]:
            converters.append((field.name, enums[0]))
        elif inner:
            converters.append((field.name, partial(build, inner[0])))
    return converters
