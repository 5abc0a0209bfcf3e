"""Records to JSON and back. A field that has its default is left out."""

import json
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache, partial
from typing import Any, TypeVar, get_args, get_origin

T = TypeVar("T")


def encode(record: object) -> bytes:
    return _ENCODER.encode(record).encode()


def decode(kind: type[T], text: bytes) -> T:
    return _build(kind, json.loads(text))


def _flatten(record: Any) -> dict[str, Any]:
    defaults = _defaults(record.__class__)
    return {name: value for name, default in defaults if (value := getattr(record, name)) != default}


_ENCODER = json.JSONEncoder(default=_flatten, separators=(",", ":"), check_circular=False)


@cache
def _defaults(kind: Any) -> list[tuple[str, Any]]:
    return [(f.name, f.default if f.default_factory is MISSING else f.default_factory()) for f in fields(kind)]


def _build(kind: type[T], plain: dict[str, Any]) -> T:
    for name, convert in _converters(kind):  # type: ignore[arg-type]  # Classes are hashable.
        if name in plain:
            plain[name] = convert(plain[name])
    return kind(**plain)


def _build_each(kind: type[T], plain: list[dict[str, Any]]) -> tuple[T, ...]:
    return tuple(_build(kind, it) for it in plain)


@cache
def _converters(kind: Any) -> list[tuple[str, Callable[[Any], Any]]]:
    converters: list[tuple[str, Callable[[Any], Any]]] = []
    for field in fields(kind):
        declared = field.type
        inner = [it for it in (declared, *get_args(declared)) if isinstance(it, type) and is_dataclass(it)]
        if tuple in map(get_origin, (declared, *get_args(declared))):
            converters.append((field.name, partial(_build_each, inner[0]) if inner else tuple))
        elif isinstance(declared, type) and issubclass(declared, Enum):
            converters.append((field.name, declared))
        elif inner:
            converters.append((field.name, partial(_build, inner[0])))
    return converters
