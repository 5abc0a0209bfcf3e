"""Turns YAML or JSON text into plain JSON data that knows its lines. No message here quotes a value."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from stoker.model.errors import InputError, Location, Problem
from stoker.model.limits import Limits
from stoker.template.budget import Budget, Cost, Overspent, TooLarge, Unparsed
from stoker.template.position import Lines, Position, Report, Unquoted

_TAG = "tag:yaml.org,2002:"
_STRING = f"{_TAG}str"
_MERGE = object()
_LONGEST_NUMBER = 1000
_QUOTE_IT = "Put it in quotes if it is text."
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}\n]|[^][{}\s,:]+')
_RESOLVER = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()


@contextmanager
def document(file: str, text: str, limits: Limits, report: Report) -> Iterator[tuple[Position, Cost]]:
    """Its top, and what it expands to. An `InputError` in the text, or in the block, also tells that cost."""
    builder = _Builder(file, limits, report)
    try:
        _read(builder, file, text, limits)
        yield builder.top(), builder.budget.cost
    except TooLarge:
        raise
    except InputError as error:
        raise Unparsed(error, builder.budget.cost) from None


def _read(builder: "_Builder", file: str, text: str, limits: Limits) -> None:
    """As in Heat, the text is tried as JSON first, then as YAML 1.1."""
    try:
        if len(text) > limits.max_file_bytes or len(text.encode()) > limits.max_file_bytes:
            raise InputError(limits.exceeded("max_file_bytes", "the file", Location(file)))
    except UnicodeError:
        raise InputError(Problem("the file is not UTF-8 text", Location(file), "Save it as UTF-8.")) from None
    text = text.removeprefix("\ufeff")
    try:
        if is_json(text):
            builder.read_json(text)
        else:
            builder.read_yaml(text)
    except Overspent as error:
        raise TooLarge(limits.exceeded(error.limit, "the document", builder.location)) from None
    except yaml.YAMLError as error:
        raise InputError(_syntax_problem(file, text, limits, error)) from None


def key_text(key: Any) -> str:
    """Heat's templates travel as JSON, which spells every key as a string."""
    return key if isinstance(key, str) else json.dumps(key)


def block_scalars(text: str) -> frozenset[str]:
    """The values that valid YAML writes with `|` or `>`."""
    events = yaml.parse(text.removeprefix("\ufeff"), yaml.CSafeLoader)
    return frozenset(it.value for it in events if isinstance(it, yaml.ScalarEvent) and it.style in ("|", ">"))


def is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith("{") and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False


def _syntax_problem(file: str, text: str, limits: Limits, error: yaml.YAMLError) -> Problem:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.encode().count(b"\n", 0, error.position) + 1
        return Problem(f"not valid YAML: {error.reason}", Location(file, line), "Remove that character.")
    assert isinstance(error, yaml.MarkedYAMLError)
    assert error.problem_mark
    line = error.problem_mark.line + 1
    if "nesting depth" in str(error.problem):
        # The scanner reads ahead, so it can meet its own limit before ours.
        return limits.exceeded("max_yaml_depth", "the document", Location(file, line))
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    return Problem(message, Location(file, line), _syntax_hint(text.split("\n")[:line]))


def _syntax_hint(lines: list[str]) -> str:
    """`lines` ends with the one that the parser stopped at, which may be past the cause."""
    if re.match(r" *\t", lines[-1]):
        return "Indent with spaces, not tabs."
    if lines[-1].startswith("```"):
        return "Remove the Markdown fence."
    for number, line in enumerate(lines, start=1):
        if re.match(r" *(- *)*([\w.:-]+:)?\xa0", line):
            return f"Line {number} has a no-break space. Type a plain space there."
    return "Check the indentation, quotes and brackets there."


class _Builder:
    """Builds from a stream of events, so that it can stop at a limit before the rest is read."""

    def __init__(self, file: str, limits: Limits, report: Report) -> None:
        self._file = file
        self._report = report
        self.budget = Budget(limits)
        self._line = 1
        self._lines: Lines = {}
        self._anchors: dict[str, Any] = {}
        self._plain: dict[str, Any] = {}
        self._respelt: dict[str, Any] = {}
        """The plain scalars, such as `0644`, whose values are not spelt as they were typed."""
        self._anchored: dict[str, Unquoted] = {}
        # The open container's entries (for a map, keys and values in turn), and the line of each.
        self._items: list[Any] = []
        self._item_lines: list[int] = []
        self._outer: list[tuple[list[Any], list[int], bool, str | None]] = []

    @property
    def location(self) -> Location:
        return Location(self._file, int(self._line))

    def top(self) -> Position:
        if len(self._items) > 1:
            self._line = self._item_lines[1]
            raise self._fault("the file holds more than one YAML document", "Remove the second '---'.")
        if not self._items:
            return Position(self._file)
        return Position(self._file, self._item_lines[0], self._items[0], self._lines)

    def read_json(self, text: str) -> None:
        for match in _JSON_TOKEN.finditer(text):
            token = match[0]
            if token == "\n":
                self._line += 1
            elif token in "{[":
                self._open(token == "{", None)
            elif token in "]}":
                self._close()
            elif token[0] == '"' and "\\" not in token:
                self._add(token[1:-1])
            else:
                value = self._checked(json.loads(token))
                if type(value) is float and str(value) != token:
                    self._note_typed(token)
                self._add(value)
                self._line = int(self._line)

    def read_yaml(self, text: str) -> None:
        events: Iterator[Any] = iter(yaml.CSafeLoader(text).get_event, None)
        for event in events:
            kind = type(event)
            self._line = event.start_mark.line + 1
            if kind is yaml.ScalarEvent:
                self._add(self._scalar(event))
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
                    raise self._unknown_tag()
                self._open(kind is yaml.MappingStartEvent, event.anchor)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close()
            elif kind is yaml.AliasEvent:
                self._add(self._alias(event.anchor))

    def _add(self, value: Any) -> None:
        self._items.append(value)
        self._item_lines.append(self._line)

    def _open(self, is_map: bool, anchor: str | None) -> None:
        if len(self._outer) >= self.budget.limits.max_yaml_depth:
            raise Overspent("max_yaml_depth")
        if anchor:
            self._anchors.pop(anchor, None)
            self._anchored.pop(anchor, None)
        self._item_lines.append(self._line)
        self._outer.append((self._items, self._item_lines, is_map, anchor))
        self._items, self._item_lines = [], []

    def _close(self) -> None:
        items, lines = self._items, self._item_lines
        self._items, self._item_lines, is_map, anchor = self._outer.pop()
        value: Any = items
        if is_map:
            value = self._map(items[::2], items[1::2], lines[::2])
        else:
            self._lines[id(value)] = lines
        self.budget.spend(nodes=len(value))
        self._items.append(value)
        if anchor:
            self._anchors[anchor] = value

    def _map(self, keys: list[Any], values: list[Any], lines: list[int]) -> dict[str, Any]:
        if set(map(type, keys)) == {str} and len(built := dict(zip(keys, values, strict=True))) == len(keys):
            self._lines[id(built)] = dict(zip(keys, lines, strict=True))
            return built
        return self._irregular_map(keys, values, lines)

    def _irregular_map(self, keys: list[Any], values: list[Any], lines: list[int]) -> dict[str, Any]:
        """A map with merges, repeated keys, or keys that are not strings."""
        merged: dict[str, tuple[Any, int]] = {}
        own: dict[str, tuple[Any, int]] = {}
        for key, value, self._line in zip(keys, values, lines, strict=True):
            if key is _MERGE:
                merged |= self._merged(value)
                continue
            if isinstance(key, dict | list):
                raise self._fault("a key must be a string, not a map or a list", "Put text with {{ }} in quotes.")
            if (name := key_text(key)) in own:
                self._warn_of_duplicate(name, own[name][1])
            own[name] = value, self._line
        merged |= own
        built = {name: value for name, (value, _) in merged.items()}
        self._lines[id(built)] = {name: line for name, (_, line) in merged.items()}
        return built

    def _merged(self, sources: Any) -> Iterator[tuple[str, tuple[Any, int]]]:
        for source in reversed(sources) if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._fault("'<<' takes a map or a list of maps")
            lines = self._lines[id(source)]
            yield from ((name, (value, lines[name])) for name, value in source.items())

    def _warn_of_duplicate(self, name: str, first_line: int) -> None:
        private = self._is_in_parameter()
        message = f"duplicate key{'' if private else f' {name!r}'}: it overrides the one on line {first_line}"
        self._report.warnings.append(Problem(message, self.location, "Remove the earlier one."))

    def _warn_of_key(self, typed: str, name: str) -> None:
        subject, spelt = ("a key", "a number or a boolean") if self._is_in_parameter() else (f"the key '{typed}'", name)
        hint = "Put it in quotes if you mean the text as it is typed. For a stack that exists, that is a change."
        self._report.warnings.append(
            Problem(f"{subject} has no quotes, so YAML reads it as {spelt}", self.location, hint)
        )

    def _is_in_parameter(self) -> bool:
        """The keys inside a parameter's value may be secret."""
        holders = [items for items, *_ in self._outer[1:]] + [self._items]
        return len(holders) > 1 and holders[0][-1:] in (["parameters"], ["parameter_defaults"])

    def _is_in_map(self) -> bool:
        return bool(self._outer) and self._outer[-1][2]

    def _is_at_key(self) -> bool:
        return self._is_in_map() and len(self._items) % 2 == 0

    def _note_typed(self, typed: str) -> Unquoted:
        """Of the value that is about to be added. The line of a map's entry is that of its key."""
        self._report.has_unquoted = True
        is_entry = self._is_in_map() and not self._is_at_key()
        line = Unquoted(self._item_lines[-1] if is_entry else self._line)
        line.typed = typed
        if is_entry:
            self._item_lines[-1] = line
        elif not self._is_in_map():
            self._line = line
        return line

    def _alias(self, anchor: str) -> Any:
        if anchor in self._anchors:
            if (first := self._anchored.get(anchor)) and self._anchors[anchor] is None:
                first.typed = ""  # It was meant as an anchor.
            elif first:
                self._note_typed(first.typed)
            self.budget.spend_on(self._anchors[anchor], depth=len(self._outer))
            return self._anchors[anchor]
        if any(anchor == opened for *_, opened in self._outer):
            raise self._fault("an alias refers to a value that contains it", "Break the cycle.")
        raise self._fault("an alias refers to no anchor above it", _QUOTE_IT)

    def _scalar(self, event: yaml.ScalarEvent) -> Any:
        value: Any = event.value
        if event.anchor:
            return self._anchored_scalar(event, event.anchor)
        if event.implicit[0]:
            if value in self._plain:
                value = self._plain[value]
            elif value == "<<" and self._is_at_key():
                return _MERGE
            elif value in self._respelt:
                value = self._noted(value)
            elif (tag := _RESOLVER.resolve(yaml.ScalarNode, value, (True, False))) == _STRING:
                self._plain[value] = value
            elif value != "<<":
                value = self._resolved(tag, value)
        elif event.tag:
            value = self._construct(event.tag, value)
        return value

    def _anchored_scalar(self, event: yaml.ScalarEvent, anchor: str) -> Any:
        """A password such as `&word` is an anchor on nothing."""
        event.anchor = None
        value = self._anchors[anchor] = self._scalar(event)
        self._anchored.pop(anchor, None)
        if event.implicit[0] and (not event.value or event.value in self._respelt):
            self._anchored[anchor] = self._note_typed(event.value or f"&{anchor}")
        return value

    def _resolved(self, tag: str, typed: str) -> Any:
        value = self._construct(tag, typed)
        if value is None or str(value) == typed:
            self._plain[typed] = value
            return value
        self._respelt[typed] = value
        return self._noted(typed)

    def _noted(self, typed: str) -> Any:
        value = self._respelt[typed]
        if not self._is_at_key():
            self._note_typed(typed)
        elif key_text(value) != typed.lower():
            self._warn_of_key(typed, key_text(value))
        return value

    def _construct(self, tag: str, text: str) -> Any:
        name = tag.removeprefix(_TAG)
        if name in ("str", "timestamp", "value", "!"):
            return text
        if name not in ("null", "bool", "int", "float"):
            raise self._unknown_tag()
        if len(text) > _LONGEST_NUMBER:
            raise self._fault("this number is too long", _QUOTE_IT)
        try:
            return self._checked(_CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text)))
        except (ValueError, LookupError, OverflowError):
            raise self._fault(f"this is not a valid {name}", _QUOTE_IT) from None

    def _checked(self, value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            raise self._fault("a number must be finite", _QUOTE_IT)
        if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
            raise self._fault("a string holds half of a surrogate pair", "Correct its \\u escapes.")
        return value

    def _unknown_tag(self) -> InputError:
        return self._fault("this YAML tag is not supported", "Write a function as {get_param: x}; quote text with '!'.")

    def _fault(self, message: str, hint: str = "") -> InputError:
        return InputError(Problem(message, self.location, hint))
