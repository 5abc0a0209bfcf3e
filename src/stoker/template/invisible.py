"""Finds calls that an invisible character, such as a no-break space from a web page, has made into plain data."""

import re
import unicodedata
from collections.abc import Container, Iterator

from stoker.model.errors import Problem
from stoker.template.position import Position

_INVISIBLE = re.compile("[\xa0\xad\u034f\u1680\u180e\u2000-\u200f\u202a-\u202f\u205f-\u206f\u3000\u3164\ufeff]")
_ESCAPED = re.compile(r"\\u(?:00a|034f|1680|180e|20[0256]|3000|3164|feff)", re.IGNORECASE)
_CALL = re.compile(r"\{? *((?:Fn::)?\w+) *(:|$)")


def spoilt_calls(top: Position, text: str, functions: Container[str]) -> list[Problem]:
    """Clients send JSON, in which such a character is escaped."""
    is_possible = (not text.isascii() and _INVISIBLE.search(text)) or _ESCAPED.search(text)
    return list(_spoilt_calls(top, functions, set())) if is_possible else []


def _spoilt_calls(position: Position, functions: Container[str], seen: set[int]) -> Iterator[Problem]:
    data = position.data
    seen.add(id(data))
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        at = Position(position.file, position.line, data, position.lines).at(key)
        if isinstance(key, str):
            yield from _check(key, at, functions, is_key=True)
        if isinstance(item, str) and "\n" not in item:
            yield from _check(item, at, functions, is_key=False)
        elif isinstance(item, dict | list) and id(item) not in seen:
            yield from _spoilt_calls(at, functions, seen)


def _check(text: str, position: Position, functions: Container[str], *, is_key: bool) -> Iterator[Problem]:
    """With such a character after its colon, YAML reads the whole call as one string."""
    if not (found := _INVISIBLE.search(text)) or not (call := _CALL.match(_INVISIBLE.sub("", text))):
        return
    if call[1] in functions and (is_key or call[2]) and found.start() <= call.end():
        character = f"U+{ord(found[0]):04X}, a {unicodedata.name(found[0]).lower()}"
        message = f"{call[1]} is plain data, not a function: an invisible character ({character}) is next to it"
        yield Problem(message, position.location, "Type that line again, with plain spaces.")
