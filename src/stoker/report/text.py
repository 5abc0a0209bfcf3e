"""Lines of text, with control and invisible characters spelled out."""

import json
from typing import Any, NamedTuple


class Line(NamedTuple):
    text: str
    colour: str | None = None


def printable(text: str) -> str:
    """The text with its control and invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
