"""Rules that a value must obey, shared by parameters and by the properties of resource types."""

import re
from typing import Any

from msgspec import Struct

from stoker.template.formats import FORMATS
from stoker.template.partial import Members


class Constraint(Struct, frozen=True, kw_only=True):
    description: str = ""
    """The author's own words for the rule."""

    def violation(self, value: Any) -> str | None:
        """What a plain, known value must be, if it is not. The text never quotes the value, which may be secret."""
        raise NotImplementedError


class Range(Constraint, frozen=True):
    min: float | None = None
    max: float | None = None

    def violation(self, value: Any) -> str | None:
        bounds = _broken_bounds(value, self.min, self.max)
        return bounds and f"must be {bounds}"


class Length(Constraint, frozen=True):
    min: int | None = None
    max: int | None = None

    def violation(self, value: Any) -> str | None:
        bounds = _broken_bounds(len(value), self.min, self.max)
        return bounds and f"must have a length of {bounds}"


class Modulo(Constraint, frozen=True):
    step: int
    offset: int = 0

    def violation(self, value: Any) -> str | None:
        if value % self.step == self.offset:
            return None
        return f"must be {self.offset} plus a multiple of {self.step}"


class AllowedValues(Constraint, frozen=True):
    """A list obeys it if each of its items does."""

    values: tuple[Any, ...]

    def violation(self, value: Any) -> str | None:
        if isinstance(value, str) and value in self.values:
            return None
        allowed = Members(self.values)
        if all(allowed.holds(item) for item in (value if isinstance(value, list) else [value])):
            return None
        return f"must be one of: {', '.join(map(repr, self.values))}"


class AllowedPattern(Constraint, frozen=True):
    pattern: str

    def violation(self, value: Any) -> str | None:
        # Not `fullmatch`: as in Heat, the first match must reach the end, with no second try.
        match = re.match(self.pattern, value)
        return None if match and match.end() == len(value) else f"must match the pattern {self.pattern}"


class Format(Constraint, frozen=True):
    """One of the custom constraints that need no cloud, by its name in `FORMATS`."""

    name: str

    def violation(self, value: Any) -> str | None:
        meaning, accepts = FORMATS[self.name]
        try:
            return None if accepts(value) else f"must be {meaning}"
        except (ValueError, TypeError, AttributeError, RecursionError):
            return f"must be {meaning}"


def _broken_bounds(number: float, low: float | None, high: float | None) -> str | None:
    if (low is None or number >= low) and (high is None or number <= high):
        return None
    if low is None:
        return f"at most {high}"
    if high is None:
        return f"at least {low}"
    return f"exactly {low}" if low == high else f"between {low} and {high}"
