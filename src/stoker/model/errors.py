"""Errors as data: where, what, and the next step."""

from collections.abc import Iterable, Sequence
from enum import StrEnum, auto

from msgspec import Struct
from msgspec.structs import astuple, replace


class Location(Struct, frozen=True):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Cause(StrEnum):
    """The problems that Heat's clients tell apart from a plain fault in the input."""

    FORBIDDEN_TYPE = auto()
    UNAVAILABLE_TYPE = auto()
    LIMIT_EXCEEDED = auto()


class Problem(Struct, frozen=True, eq=False):
    """One thing that is wrong with the input, or worth a warning."""

    message: str
    location: Location | None = None
    hint: str = ""
    cause: Cause | None = None
    in_heat: str = ""
    """What Heat says of it, for the few faults that its clients know by their words."""
    path: str = ""
    """In a plan's refusal: the resource whose step would fail, if it is about one."""

    def within(self, prefix: str) -> "Problem":
        """Heat puts the way to a fault before its words."""
        return replace(self, in_heat=prefix + self.in_heat) if self.in_heat else self

    def __eq__(self, other: object) -> bool:
        """By what a user is told, so that one fault in many members is reported once."""
        return isinstance(other, Problem) and astuple(self)[:3] == astuple(other)[:3]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(astuple(self)[:3])

    def __str__(self) -> str:
        text = f"{self.location}: {self.message}" if self.location else self.message
        return f"{text}. {self.hint}" if self.hint else text


class Stop(StrEnum):
    """Why a step was ended from outside. The value is what the user is told, unless there is more to say."""

    INTERRUPTED = "interrupted"
    TIMED_OUT = "timed out"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded by a newer request"
    OPERATION_ENDING = "stopped, as the operation was ending"
    """Another step has failed, or the user has cancelled the operation."""
    WILL_RESUME = "will be resumed"
    """The step has not failed, so nothing is recorded. The next run takes it up from its intent."""

    def at(self, path: str, message: str = "") -> "Failure":
        return Failure(path, message or self.value, stop=self)


class Failure(Struct, frozen=True):
    """A step that failed: the leaf's path and the cloud's own message."""

    path: str
    message: str
    hint: str = ""
    step: str = ""
    """The verb of the step, if one had begun."""
    fault: str = ""
    """A name for the kind of failure, which some of Heat's clients match on."""
    stop: Stop | None = None
    """Set if the step did not fail by itself."""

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


class OutcomeUnknown(OperationFailed):
    """A server has the operation, or may have, and its client cannot tell how it ends."""


def listed(names: Sequence[str], most: int = 3) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def summary(reasons: Sequence[object], most: int = 3) -> str:
    more = len(reasons) - most
    shown = [*map(str, reasons[:most]), *[f"and {more} more"] * (more > 0)]
    return "; ".join([*(text.rstrip(".") for text in shown[:-1]), shown[-1]])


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
