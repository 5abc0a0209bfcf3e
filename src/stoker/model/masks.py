"""The mask is how a secret is shown. A caller may send it back to mean "keep the value"."""

from stoker.model.errors import Location, Problem
from stoker.model.values import MASK, Value, parts


def is_mask(value: Value) -> bool:
    """One that was saved to a file has a line end."""
    return isinstance(value, str) and value.strip() == MASK


def contains_mask(value: Value) -> bool:
    return any(map(is_mask, parts(value)))


def nothing_to_keep(subject: str, where: Location | None) -> Problem:
    """For a mask that was sent back in place of a secret."""
    message = f"{subject} is {MASK}, which is how a secret was shown, and the stack has no value there to keep"
    return Problem(message, where, "Give the real value.")
