"""Finds the empty or ignored values that would widen access, and declares the kinds that several types share."""

from collections.abc import Iterator, Mapping
from enum import StrEnum

from msgspec import Struct

from stoker.model.values import Value, is_known
from stoker.resources.declaring import entries
from stoker.resources.schema import Property, Widening

At = tuple[str | int, ...]


class Cause(StrEnum):
    """Each completes "property 'x' ..."."""

    EMPTY = "is empty"
    IGNORED = "is ignored"
    FALSE = "is false because its template was passed an empty value"
    """Every false value is found. The engine can tell where one came from."""


class Gap(Struct, frozen=True):
    """A value that seems to restrict access, and does not."""

    at: At
    widening: Widening
    cause: Cause


def gaps(
    declared: Mapping[str, Property], given: Mapping[str, Value], coerced: Mapping[str, Value], at: At = ()
) -> Iterator[Gap]:
    """`given` has the properties as the template gives them. Neither they nor the coerced ones have secret marks."""
    for name, value in given.items():
        if name in declared:
            yield from _within(declared[name], value, coerced.get(name), coerced, (*at, name))


def _within(declared: Property, given: Value, coerced: Value, siblings: Mapping[str, Value], at: At) -> Iterator[Gap]:
    widening = declared.if_empty
    # An empty value whose coerced form is not known is invalid, and has been reported as that.
    if widening and _is_empty(given) and is_known(coerced) and not widening.unless(siblings):
        yield Gap(at, widening, Cause.EMPTY)
    elif widening and widening.as_false and coerced is False and not _is_empty(given):
        yield Gap(at, widening, Cause.FALSE)
    if declared.if_ignored and not _is_empty(given) and not declared.if_ignored.unless(siblings):
        yield Gap(at, declared.if_ignored, Cause.IGNORED)
    if declared.fields and isinstance(given, dict) and isinstance(coerced, dict):
        yield from gaps(declared.fields, given, coerced, at)
    elif declared.item and declared.item.fields and isinstance(given, list) and isinstance(coerced, list):
        for index, (item, coerced_item) in enumerate(zip(given, coerced, strict=True)):
            yield from _within(declared.item, item, coerced_item, siblings, (*at, index))


def _is_empty(value: Value) -> bool:
    return value in (None, "", {}) or (isinstance(value, list) and all(item in (None, "") for item in value))


TRUE_OR_FALSE = "Give true or false, or leave the property out."

NO_PORT_SECURITY = Widening(
    "switch port security off",
    TRUE_OR_FALSE,
    unless=lambda beside: "port_security_enabled" not in beside,
    as_false=True,
)
PUBLIC = Widening("open it to every project", TRUE_OR_FALSE)
SWITCHED_ON = Widening("switch it on again", TRUE_OR_FALSE, restricted=lambda old: old is False)


def switched_off(effect: str) -> Widening:
    """For a protection that is off unless it is asked for."""
    return Widening(effect, TRUE_OR_FALSE, restricted=lambda old: old is True, as_false=True)


def default_group(*alternatives: str) -> Widening:
    """For a list of security groups. The alternatives are other properties that name some."""

    def has_groups_from_elsewhere(beside: Mapping[str, Value]) -> bool:
        networks = entries(beside.get("networks"))
        return any(map(beside.get, alternatives)) or (bool(networks) and all("port" in it for it in networks))

    return Widening(
        "put it in the project's default security group",
        "Give the groups that it has. Any change to them replaces it, and what is on its own disk is lost.",
        unless=has_groups_from_elsewhere,
        restricted=bool,
    )
