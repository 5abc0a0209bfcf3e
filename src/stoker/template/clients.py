"""Tells what a client has done to a template on the way from what its author has edited.

python-heatclient and openstacksdk strip a template, parse it, turn each file name in it into a URL, and send it as
JSON, even if it is only the text of a `get_file`. The command reads the file as it is. Where a new input differs from
the stack's own only in these ways, its notes tell the stack to go on with the values that it has.
"""

import json
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from stoker.model.errors import InputError
from stoker.model.lazy import lazy
from stoker.model.limits import Limits
from stoker.model.records import Input
from stoker.model.values import identical
from stoker.template.document import block_scalars, is_json
from stoker.template.files import Mention, is_url, mentions
from stoker.template.notes import NO_NOTES, KeptValue, Trail, is_notes, notes_on, set_notes
from stoker.template.parse_cache import ParseCache
from stoker.template.position import Position

_VERSION_KEYS = ("heat_template_version", "TemplateFormatVersion")
_NAMING_KEYS = ("type", "get_file")


def is_from_client(input: Input) -> bool:
    """Whether a server received it, or Heat did. Their root template has no name, only a label in angle brackets."""
    return input.template.startswith("<")


def with_kept_values(new: Input, earlier: Iterable[Input], limits: Limits) -> Input:
    """`earlier` has the inputs that the stack's objects may have been made from, the latest first."""
    befores = [_Templates(it, limits) for it in earlier]
    if not befores:
        return new
    templates, files = _Templates(new, limits), dict(new.files)
    for key, file in templates.files.items():
        olds = [old for it in befores if (old := it.counterpart(file))]
        if any(old.notes is not NO_NOTES or not old.is_like(file) for old in olds):
            text = _kept_text(file, olds) if templates.is_passed_on_as_text(file) else None
            set_notes(key, files, replace(NO_NOTES, values=tuple(_kept_values(file, olds)), text=text))
    return new if files == new.files else replace(new, files=files)


class _File:
    def __init__(self, key: str, input: Input, shelf: ParseCache) -> None:
        self.key = key
        self.text = input.files[key]
        self.notes = notes_on(key, input.files)
        self.kept = {it.trail: it.value for it in self.notes.values}
        self.is_root = key == input.template
        self.is_from_client = is_from_client(input)
        self._shelf = shelf

    def is_like(self, other: "_File") -> bool:
        """Whether clients have done the same to both, so that any difference between them is an edit."""
        if self.text == other.text:
            return True
        if (self.is_from_client, self.is_json) != (other.is_from_client, other.is_json):
            return False
        return not self.is_stripped or self.last == other.last

    @property
    def is_stripped(self) -> bool:
        """Whether a client may have taken the white space off its last value."""
        return self.is_from_client and self.is_json

    @lazy
    def is_json(self) -> bool:
        return is_json(self.text.removeprefix("\ufeff"))

    @lazy
    def top(self) -> Position:
        with suppress(InputError):  # A plan says so, if the file is used.
            return self._shelf.template(self.key, self.text).position
        return Position(self.key, data={})

    @lazy
    def mentions(self) -> list[Mention]:
        return list(mentions(self.top))

    @lazy
    def blocks(self) -> frozenset[str]:
        return frozenset() if self.is_json else block_scalars(self.text)

    @lazy
    def last(self) -> Trail:
        """The value that ends the file. With merges or a repeated key, that need not be the last of its map."""
        position = self.top
        while position.data and isinstance(position.data, dict | list):
            keys = list(position.data if isinstance(position.data, dict) else range(len(position.data)))
            lines: Any = position.lines[id(position.data)]
            position = replace(position, spelling=None).at(max(reversed(keys), key=lines.__getitem__))
        return position.trail

    def at(self, trail: Sequence[Any]) -> Any:
        data = self.top.data
        try:
            for key in trail:
                data = data[key] if isinstance(data, dict | list) else None
        except (LookupError, TypeError):
            return None
        return data


class _Templates:
    """The files of an input that a client would take for templates."""

    def __init__(self, input: Input, limits: Limits) -> None:
        self._input = input
        shelf = ParseCache(limits)
        self.files = {
            key: _File(key, input, shelf)
            for key, text in input.files.items()
            if not is_notes(key) and any(word in text for word in _VERSION_KEYS)
        }

    def counterpart(self, file: _File) -> _File | None:
        """The same file in this input. It may have been read from another folder, so the end of its path decides."""
        if file.is_root:
            return self.files.get(self._input.template)
        return self.files.get(file.key) or next(filter(None, map(self._by_ending.get, _endings(file.key))), None)

    def is_passed_on_as_text(self, file: _File) -> bool:
        """A text from which a nested stack's template is computed must name its files as this input does."""
        readers = self._readers.get(file.key, ())
        is_computed = any(it.is_template and it.trail[-3:-1] != ("properties", "template") for it in readers)
        return bool(readers) and not (is_computed and file.mentions)

    @lazy
    def _by_ending(self) -> dict[str, _File]:
        shortest_last = sorted(self.files, key=len, reverse=True)
        return {ending: self.files[key] for key in shortest_last for ending in _endings(key)}

    @lazy
    def _readers(self) -> dict[str, list[Mention]]:
        readers: dict[str, list[Mention]] = {}
        for mention in (it for file in self.files.values() for it in file.mentions if it.trail[-1] == "get_file"):
            readers.setdefault(mention.key if mention.key in self.files else mention.name, []).append(mention)
        return readers


def _endings(key: str) -> list[str]:
    """The longest first."""
    parts = unquote(key).split("/")[-20:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _kept_values(new: _File, olds: Sequence[_File]) -> Iterator[KeptValue]:
    found: dict[Trail, str] = {}
    for old in olds:
        for trail, old_trail in _places(new, old):
            if trail not in found and (value := _value_in_use(new, trail, old, old_trail)) is not None:
                found[trail] = value
    return (KeptValue(trail, new.at(trail), value) for trail, value in found.items() if value != new.at(trail))


def _places(new: _File, old: _File) -> Iterator[tuple[Trail, Trail]]:
    """Where a client may have changed a value: the place in the new file, and that in the old one."""
    for mention in new.mentions:
        is_own_type = len(mention.trail) == 3 and mention.trail[0] == "resources"
        is_call = mention.trail[-1] == "get_file" and len(new.at(mention.trail[:-1])) == 1
        if mention.trail[-1] in _NAMING_KEYS and not is_own_type and not is_call:  # Those names are in no value.
            yield mention.trail, mention.trail
    yield new.last, new.last
    for trail in (old.last, *(it for it in old.kept if it and it[-1] not in _NAMING_KEYS)):
        yield trail, trail
        if trail[:1] in (("resources",), ("Resources",)) and new.at(trail[:2]) is None:  # It may have been renamed.
            names = new.at(trail[:1]) if isinstance(new.at(trail[:1]), dict) else ()
            yield from (((trail[0], it, *trail[2:]), trail) for it in names if old.at((trail[0], it)) is None)


def _value_in_use(new: _File, trail: Trail, old: _File, old_trail: Trail) -> str | None:
    """What the stack has for this value, unless the author has edited it."""
    written, was = new.at(trail), old.at(old_trail)
    if not isinstance(written, str) or not isinstance(was, str):
        return None
    in_use = old.kept.get(old_trail, was)
    is_whole = not new.is_json or (trail != new.last and written != was)
    if old.is_json and is_whole and in_use != was == in_use.rstrip():
        return None  # The stack has the block as it was written, so the two can be compared exactly.
    return in_use if _is_same_text(new, trail, old, old_trail) else None


def _is_same_text(new: _File, trail: Trail, old: _File, old_trail: Trail) -> bool:
    written: str = new.at(trail)
    was: str = old.at(old_trail)
    if written == was:
        return True
    if trail[-1] in _NAMING_KEYS:
        return _is_url_of(written, was) or _is_url_of(was, written)
    is_last, was_last = trail == new.last, old_trail == old.last
    if new.is_stripped and old.is_stripped:  # The block has come to the end of the file, or has left it.
        stripped, whole = (written, was) if is_last else (was, written)
        return is_last != was_last and whole.endswith("\n") and stripped == whole.rstrip()
    if not (is_last or was_last) or new.is_json == old.is_json:
        return False
    stripped, whole, yaml_file = (written, was, old) if new.is_json else (was, written, new)
    return stripped == whole.rstrip() and whole in yaml_file.blocks


def _is_url_of(url: str, name: str) -> bool:
    ending = "/".join(part for part in posixpath.normpath(name).split("/") if part not in ("", ".."))
    return is_url(url) and not is_url(name) and unquote(url).endswith("/" + unquote(ending))


def _kept_text(new: _File, olds: Sequence[_File]) -> str | None:
    is_sent = _is_sent(new.text)
    for old in olds:
        in_use = old.text if old.notes.text is None else old.notes.text
        if new.text == in_use:
            return None
        is_other_form = is_sent != _is_sent(in_use) and is_sent != _is_sent(old.text)
        if new.text == old.text or (is_other_form and new.top.data and _is_same_data(new, old, ())):
            return in_use
    return None


def _is_same_data(new: _File, old: _File, trail: Trail) -> bool:
    one, other = new.at(trail), old.at(trail)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same_data(new, old, (*trail, key)) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_is_same_data(new, old, (*trail, key)) for key in range(len(one)))
    if isinstance(one, str) and isinstance(other, str):
        return _is_same_text(new, trail, old, trail)
    return identical(one, other)


def _is_sent(text: str) -> bool:
    """Whether it is JSON as the clients write it out."""
    return is_json(text) and json.dumps(json.loads(text)) == text
