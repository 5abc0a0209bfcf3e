"""What an input knows about one of its files, besides the text. The notes are stored as one more file."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from stoker.model.redacted import Redacted

_SUFFIX = " <notes>"

Trail = tuple[str | int, ...]
"""The keys that lead to a value from the top of its file."""


class KeptValue(Redacted, frozen=True):
    """A template has `written` here, and the stack goes on with `value`, which is the same through another client."""

    trail: Trail
    written: str
    value: str


class Notes(Redacted, frozen=True, omit_defaults=True):
    binary: bool = False
    """The file is not UTF-8, so the input holds it in base64."""
    values: tuple[KeptValue, ...] = ()
    text: str | None = None
    """What `get_file` goes on giving: the same template, as it came through another client."""
    digest: str = ""
    """Of the text that the notes are about. They say nothing of a later text under the same key."""


NO_NOTES = Notes()


def is_notes(key: str) -> bool:
    return key.endswith(_SUFFIX)


def notes_on(key: str, files: Mapping[str, str]) -> Notes:
    if stored := files.get(key + _SUFFIX):
        with suppress(msgspec.DecodeError):  # A server's caller can send a file of any name.
            notes = msgspec.json.decode(stored, type=Notes)
            if notes.digest == _digest(files[key]):
                return notes
    return NO_NOTES


def set_notes(key: str, files: dict[str, str], notes: Notes) -> None:
    if notes.binary or notes.values or notes.text is not None:
        notes = msgspec.structs.replace(notes, digest=_digest(files[key]))
        files[key + _SUFFIX] = msgspec.json.encode(notes).decode()
    else:
        files.pop(key + _SUFFIX, None)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
