"""Errors as data: where, what, and the next step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Cause(Enum):
    """The problems that Heat's clients tell apart from a plain fault in the input."""

    FORBIDDEN_TYPE = auto()
    UNAVAILABLE_TYPE = auto()


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing that is wrong with the input, or worth a warning."""

    message: str
    location: Location | None = None
    hint: str = ""
    cause: Cause | None = field(default=None, compare=False, repr=False)
    in_heat: str = field(default="", compare=False, repr=False)
    """What Heat says of it, for the few faults that its clients know by their words."""

    def within(self, prefix: str) -> "Problem":
        """Heat puts the way to a fault before its words."""
        return replace(self, in_heat=prefix + self.in_heat) if self.in_heat else self

    def __str__(self) -> str:
        text = f"{self.location}: {self.message}" if self.location else self.message
        return f"{text}. {self.hint}" if self.hint else text


@dataclass(frozen=True, slots=True)
class Failure:
    """A step that failed: the leaf's path and the cloud's own message."""

    path: str
    message: str
    hint: str = ""
    step: str = field(default="", compare=False)
    """The verb of the step, if one had begun."""
    fault: str = field(default="", compare=False)
    """A name for the kind of failure, which some of Heat's clients match on."""

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class StokerError(Exception):
    """The base of every error that Stoker raises on purpose."""


class InputError(StokerError):
    """The input is bad, or the plan is refused. Nothing was touched."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


class OperationFailed(StokerError):
    """An operation began and did not complete."""

    def __init__(self, *failures: Failure, rolled_back: bool = False) -> None:
        self.failures = failures
        self.rolled_back = rolled_back
        super().__init__("\n".join(map(str, failures)))


def listed(names: Sequence[str], most: int = 3) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def suggest(word: object, choices: Iterable[str]) -> str:
    """A hint that names the choice nearest to a mistyped word, or else lists a few."""
    import difflib

    names = sorted(choices)
    by_lower = {name.lower(): name for name in names}
    if near := difflib.get_close_matches(str(word).lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[near[0]]}'?"
    if not names:
        return ""
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
