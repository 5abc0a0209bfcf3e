"""Where each part of a file stands, and what is wrong there."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.errors import Location, Problem, suggest
from stoker.model.redacted import Redacted

Lines: TypeAlias = dict[int, dict[str, int] | list[int]]
"""The line of each entry of a map or a list, by the container's `id`."""

# A suggestion costs a scan of every name, so a file with thousands of mistakes gets only so many.
_MOST_SUGGESTIONS = 25


class Unquoted(int):
    """The line of a value that YAML has not read as the text that was typed. Only these few lines carry more."""

    typed = ""


class Position(Redacted, frozen=True, eq=False):
    file: str
    line: int | None = None
    data: Any = None
    """What is written here."""
    lines: Lines = {}
    spelling: Mapping[str, str] | None = None
    """Where the keys of this very map are the language's own: how HOT's are spelt in it."""
    trail: tuple[Any, ...] = ()
    """The keys that lead here from the top of the file."""

    @property
    def location(self) -> Location:
        return Location(self.file, self.line and int(self.line))

    @property
    def typed(self) -> str:
        """What stands in the file, if the value is a number, a boolean or null that would be spelt otherwise."""
        return self.line.typed if isinstance(self.line, Unquoted) else ""

    def spelt(self, word: str) -> str:
        return self.spelling.get(word, word) if self.spelling else word

    def get(self, word: str) -> Any:
        return self.data.get(self.spelt(word))

    def at(self, *keys: Any) -> "Position":
        """The deepest position that is known along the keys."""
        line, data = self.line, self.data
        if self.spelling and keys:
            keys = (self.spelt(keys[0]), *keys[1:])
        for key in keys:
            try:
                line, data = self.lines[id(data)][key], data[key]
            except (LookupError, TypeError):
                break
        return Position(self.file, line, data, self.lines, trail=self.trail + keys)


class Report(Struct):
    """What parsing has found so far. It goes on past a fault, so that all errors come at once."""

    problems: list[Problem] = []
    warnings: list[Problem] = []
    has_unquoted: bool = False
    """Whether any position in the file has a `typed`."""

    def error(self, position: Position, message: str, hint: str = "") -> None:
        self.problems.append(Problem(message, position.location, hint))

    def warn(self, position: Position, message: str, hint: str = "") -> None:
        self.warnings.append(Problem(message, position.location, hint))

    def suggest(self, word: object, choices: Iterable[str]) -> str:
        return suggest(word, choices) if len(self.problems) + len(self.warnings) < _MOST_SUGGESTIONS else ""

    def is_map(self, position: Position, subject: str, hint: str = "") -> bool:
        if not isinstance(position.data, dict):
            self.error(position, f"{subject} must be a map, not {kind_of(position.data)}", hint)
        return isinstance(position.data, dict)

    def section(self, parent: Position, key: str) -> dict[str, Any]:
        """A map that may be absent or empty."""
        found = parent.get(key)
        return found if found and self.is_map(parent.at(key), f"'{parent.spelt(key)}'") else {}

    def check_keys(
        self, position: Position, allowed: Collection[str], subject: str, explain: Callable[[str], str] = lambda _: ""
    ) -> None:
        for key, at, hint in self.strays(position, allowed, explain):
            self.error(at, f"unknown key '{key}' in {subject}", hint)

    def strays(
        self, position: Position, allowed: Collection[str], explain: Callable[[str], str]
    ) -> Iterator[tuple[str, Position, str]]:
        """The keys that are not allowed, each with a hint."""
        for key in position.data:
            if key not in allowed:
                yield key, replace(position, spelling=None).at(key), explain(key) or self.suggest(key, allowed)


_KINDS = {type(None): "null", bool: "a boolean", int: "a number", float: "a number", str: "a string", list: "a list"}


def kind_of(value: object) -> str:
    """What a message says in place of a value, which may be secret."""
    return next((name for kind, name in _KINDS.items() if isinstance(value, kind)), "a map")
