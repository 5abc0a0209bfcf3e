"""How one file names another. A file's key is its URL, its absolute path, or the bare name that it was offered as."""

import base64
import posixpath
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote, urljoin

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.errors import Location, Problem
from stoker.model.records import Input
from stoker.template.position import Position

_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_FILE_URL = re.compile(r"file:(?://localhost(?=/)|//)?", re.IGNORECASE)
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{76}\n)*+(?:(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?\n)?")
_GZIP_AND_UTF16 = (b"\x1f\x8b\x08", b"\xff\xfe", b"\xfe\xff")
_WIDE = re.compile(r"(?:[^\0]\0){4}|(?:\0[^\0]){4}")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_TAKING_TEMPLATES = ("AWS::CloudFormation::Stack", "OS::Heat::Stack")


class Mention(Struct, frozen=True):
    """A file, as another one names it."""

    name: str
    base: str
    """What the name is relative to: a file's key, or a folder's with a final slash."""
    location: Location
    is_template: bool = True
    trail: tuple[str | int, ...] = ()
    """In a template, the keys that lead to the name."""

    @property
    def key(self) -> str:
        return file_key(self.name, self.base)


class Incomplete(Input, frozen=True):
    """An input that lacks files. No plan accepts it, but one still finds its other errors."""

    unreadable: Mapping[str, list[Problem]] = {}
    """By the name as it is written."""


def is_template_name(type_name: str) -> bool:
    return type_name.endswith((".yaml", ".template"))


def is_url(name: str) -> bool:
    return bool(_URL.match(name) or _FILE_URL.match(name))


def is_remote(key: str) -> bool:
    return bool(_URL.match(key)) and not _FILE_URL.match(key)


def file_key(name: str, base: str) -> str:
    if match := _FILE_URL.match(name):
        return posixpath.normpath("/" + unquote(name[match.end() :]).lstrip("/"))
    if is_remote(name):
        return name
    if not is_remote(base):
        return posixpath.normpath(posixpath.join(posixpath.dirname(base), name))
    try:
        return urljoin(base, name)
    except ValueError:
        return base.rpartition("/")[0] + "/" + name


def is_unmarked_utf16(text: str) -> bool:
    """Without a byte-order mark, UTF-16 of plain ASCII is valid UTF-8, in which every other character is a null."""
    return bool(_WIDE.match(text))


def script_flaw(text: str) -> str | None:
    """What an editor has done to a file, which hides from a guest how to run it."""
    if text.startswith("\ufeff"):
        return "starts with a byte-order mark"
    if is_unmarked_utf16(text):
        return "is UTF-16 with no byte-order mark"
    return "is a script with Windows line ends" if re.match(r"#![^\r\n]*\r", text) else None


def is_base64(text: str) -> bool:
    """In lines, as clients send a file that is not UTF-8."""
    return bool(_BASE64.fullmatch(text))


def seems_encoded(text: str) -> bool:
    """Whether a client has made this base64 from a script that is compressed, or in another encoding than UTF-8.

    A file may also hold base64 of its own, such as a random key. So any other bytes are given the benefit of the doubt.
    """
    if not text or not is_base64(text):
        return False
    content = base64.decodebytes(text.encode())
    if content.decode(errors="ignore").encode() == content:
        return False
    if is_unmarked_utf16(content.decode("latin-1")):
        return True
    has_lines = content.startswith(b"#") or (b" " in content and b"\n" in content)
    return content.startswith(_GZIP_AND_UTF16) or (has_lines and not _CONTROL.search(content))


def mentions(position: Position) -> Iterator[Mention]:
    """The files that a template names. Like Heat's client, this looks everywhere, so it sees into groups."""
    return _mentions(replace(position, spelling=None), {"type", position.spelt("type")}, set())


def _mentions(position: Position, type_keys: set[str], seen: set[int]) -> Iterator[Mention]:
    data = position.data
    seen.add(id(data))
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        if isinstance(item, (dict, list)) and id(item) not in seen:
            yield from _mentions(position.at(key), type_keys, seen)
        elif isinstance(item, str) and (key == "get_file" or (key in type_keys and is_template_name(item))):
            yield Mention(item, position.file, position.at(key).location, key in type_keys, (*position.trail, key))
        elif key in type_keys and item in _TAKING_TEMPLATES:
            yield from _given_templates(item, position.at("Properties" if key == "Type" else "properties"))


def _given_templates(type_name: object, properties: Position) -> Iterator[Mention]:
    """For the types that take their nested stack's template as a property."""
    if type_name == "AWS::CloudFormation::Stack" and isinstance((url := properties.at("TemplateURL")).data, str):
        yield Mention(url.data, url.file, url.location, trail=url.trail)
    has_text = isinstance(properties.data, dict) and isinstance(properties.get("template"), dict)
    if type_name == "OS::Heat::Stack" and has_text:
        yield from (replace(it, is_template=True) for it in _mentions(properties.at("template"), set(), set()))
