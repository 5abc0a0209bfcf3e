"""Working with values of which any part may be secret or unknown."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from stoker.model.values import Secret, Unknown, Value, conceal, is_secret, reveal, unknowns


def peel(value: Value) -> tuple[Value, bool]:
    """The value without a secret mark on the outside, and whether it had one."""
    secret = isinstance(value, Secret)
    while isinstance(value, Secret):
        value = value.value
    return value, secret


def conceal_if(secret: bool, value: Value) -> Value:
    return conceal(value) if secret else value


def open_list(value: Value) -> Value:
    """Moves a list's secret mark on to its items. Anything else only loses its mark."""
    inner, secret = peel(value)
    return [conceal(item) for item in inner] if secret and isinstance(inner, list) else inner


def unknown_from(*, kept: Value = None, used: Value = None) -> Unknown | None:
    """The unknown result, if an input is unknown. What is `kept` is sure to be in the result; what is `used` is not."""
    sources = unknowns(kept)[::-1]
    if fresh := next((source for source in sources if source.differs), None):
        return fresh
    sources += unknowns(used)[::-1]
    if not sources:
        return None
    return replace(next((source for source in sources if source.path), sources[0]), differs=False)


def select(value: Value, keys: Sequence[Value]) -> Value:
    """Follows the path of a `get_attr`, and gives None where it leads nowhere."""
    return follow(value, keys, missing=None, numerals=False)


def follow(value: Value, keys: Sequence[Value], *, missing: Value, numerals: bool) -> Value:
    """With `numerals`, the text "1" also serves as an index."""
    secret = False
    for marked_key in keys:
        (value, secret_value), (key, secret_key) = peel(value), peel(marked_key)
        secret = secret or secret_value or secret_key
        if isinstance(value, Unknown) or isinstance(key, Unknown):
            return unknown_from(used=value if isinstance(value, Unknown) else key)
        if numerals and isinstance(key, str) and not isinstance(value, dict):
            with suppress(ValueError):
                key = int(key)
        try:
            value = value[key]
        except (LookupError, TypeError):
            return conceal_if(secret, missing)
    return conceal_if(secret, value)


def either(one: Value, other: Value, unknown: Unknown) -> Value:
    """What can be said of a value that is one of two: the parts that they have in common."""
    (one, one_secret), (other, other_secret) = peel(one), peel(other)
    common: Value = unknown
    if isinstance(one, dict) and isinstance(other, dict) and list(one) == list(other):
        common = {key: either(item, other[key], unknown) for key, item in one.items()}
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        common = [either(*pair, unknown) for pair in zip(one, other, strict=True)]
    elif type(one) is type(other) and not isinstance(one, Unknown | dict | list) and one == other:
        common = one
    return conceal_if(one_secret or other_secret, common)


def equal(one: Value, other: Value) -> bool | Unknown:
    """Python's equality, as Heat uses it, on revealed values."""
    if isinstance(one, Unknown) or isinstance(other, Unknown):
        return Members([one]).holds(other)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and every(equal(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and every(map(equal, one, other))
    return bool(one == other)


def every(answers: Iterable[bool | Unknown]) -> bool | Unknown:
    result: bool | Unknown = True
    for answer in answers:
        if answer is False:
            return False
        if result is True:
            result = answer
    return result


def negate(answer: bool | Unknown) -> bool | Unknown:
    return answer if isinstance(answer, Unknown) else not answer


class Members:
    """A set of values that answers in constant time."""

    def __init__(self, values: Iterable[Value] = ()) -> None:
        self._known: set[Hashable] = set()
        self._unknown: Unknown | None = None
        self._may_be_old: Unknown | None = None
        for value in values:
            self.add(value)

    def add(self, value: Value) -> None:
        unknown = unknown_from(kept=value)
        if unknown is None:
            self._known.add(_hashable(reveal(value)))
            return
        self._unknown = replace(unknown, differs=False)
        if not unknown.differs:
            self._may_be_old = unknown

    def holds(self, value: Value) -> bool | Unknown:
        unknown = unknown_from(kept=value)
        if unknown is None:
            return _hashable(reveal(value)) in self._known or self._may_be_old or False
        if self._known and not unknown.differs:
            return unknown
        return self._unknown or False


def _hashable(value: Value) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def marked_like(source: Value, result: Value) -> Value:
    """The result, which is secret if any part of its source is."""
    return conceal_if(is_secret(source), result)
