"""Checks of evaluated arguments, which let an unknown pass for anything."""

from stoker.model.placeholders import unknown_names
from stoker.model.values import Unknown, Value, is_secret
from stoker.template.expressions import Misuse
from stoker.template.partial import open_list, peel
from stoker.template.position import kind_of


def expect(value: Value, kinds: type | tuple[type, ...], rule: str) -> Value:
    """The value without its outer secret mark. The rule reads like "the delimiter must be a string"."""
    inner, _ = peel(value)
    if not isinstance(inner, kinds) and not isinstance(inner, Unknown):
        raise Misuse(f"{rule}, not {kind_of(inner)}")
    return inner


def expect_list(value: Value, subject: str) -> Value:
    """The items, each with its own secret mark. Null is an empty list."""
    expect(value, (list, type(None)), f"{subject} must be a list")
    return open_list(value) or []


def expect_map(value: Value, subject: str) -> Value:
    """The map without its outer secret mark. Null is an empty map."""
    return expect(value, (dict, type(None)), f"{subject} must be a map") or {}


def expect_real(value: Value) -> None:
    """For a function whose result would be wrong, and would not show it, if it were given a placeholder."""
    if is_secret(value) and (names := unknown_names(value, in_trials=False)):
        raise Misuse(f"it needs the hidden parameter '{min(names)}', which Heat did not reveal at the import")
