"""A user's metadata as Swift's headers."""

import re
from collections.abc import Iterator, Mapping

from stoker.model.values import Value, is_known
from stoker.resources.schema import Flaw
from stoker.resources.swift.calls import Headers

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\n-\x1f\x7f]")
_REFERRER = re.compile(r"\.r(?:ef|eferr?er)?:(-?)(?:\*(?=.))?")


def prefixed(prefix: str, metadata: Mapping[str, Value]) -> Headers:
    """Swift reads an underscore in a name as a dash, or drops the header."""
    return {prefix + key.lower().replace("_", "-"): as_text(value) for key, value in metadata.items()}


def as_text(value: Value) -> str:
    return "" if value is None else str(value).strip()


def name_flaws(at: tuple[str | int, ...], name: Value) -> Iterator[Flaw]:
    if isinstance(name, str) and not _NAME.fullmatch(name):
        yield Flaw(at, f"'{name}' cannot be the name of a header", "Use ASCII letters, digits and dashes.")


def value_flaws(at: tuple[str | int, ...], value: Value) -> Iterator[Flaw]:
    if isinstance(value, dict | list) or (is_known(value) and _CONTROL.search(as_text(value))):
        yield Flaw(at, f"'{at[-1]}' is sent as a header, so it must be one line of text")


def holds(name: str, asked: str, live: str) -> bool:
    """Swift respells an ACL."""
    return _plain(asked) == _plain(live) if name in ("x-container-read", "x-container-write") else asked == live


def _plain(acl: str) -> list[str]:
    return [_REFERRER.sub(r".r:\1", entry) for entry in "".join(acl.split()).split(",") if entry]
