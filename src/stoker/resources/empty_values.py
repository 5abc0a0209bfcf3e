"""Finds the empty values that would widen access, and declares the kinds of them that several types share."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from stoker.model.values import Value, is_known
from stoker.resources.declaring import entries
from stoker.resources.schema import Property, Widening

At = tuple[str | int, ...]


class EmptyValue(Struct, frozen=True):
    at: At
    widening: Widening


def empty_values(
    declared: Mapping[str, Property], given: Mapping[str, Value], coerced: Mapping[str, Value], at: At = ()
) -> Iterator[EmptyValue]:
    """`given` has the properties as the template gives them. Neither they nor the coerced ones have secret marks."""
    for name, value in given.items():
        if name in declared:
            yield from _within(declared[name], value, coerced.get(name), coerced, (*at, name))


def _within(
    declared: Property, given: Value, coerced: Value, siblings: Mapping[str, Value], at: At
) -> Iterator[EmptyValue]:
    widening = declared.if_empty
    # An empty value whose coerced form is not known is invalid, and has been reported as that.
    if widening and _is_empty(given) and is_known(coerced) and not widening.unless(siblings):
        yield EmptyValue(at, widening)
    if declared.fields and isinstance(given, dict) and isinstance(coerced, dict):
        yield from empty_values(declared.fields, given, coerced, at)
    elif declared.item and declared.item.fields and isinstance(given, list) and isinstance(coerced, list):
        for index, (item, coerced_item) in enumerate(zip(given, coerced, strict=True)):
            yield from _within(declared.item, item, coerced_item, siblings, (*at, index))


def _is_empty(value: Value) -> bool:
    return value in (None, "", {}) or (isinstance(value, list) and all(item in (None, "") for item in value))


_SAY_WHICH = "Give true or false, or leave the property out."

NO_PORT_SECURITY = Widening(
    "switch port security off", _SAY_WHICH, unless=lambda beside: "port_security_enabled" not in beside
)
PUBLIC = Widening("open it to every project", _SAY_WHICH)
SWITCHED_ON = Widening("switch it on again", _SAY_WHICH, restricted=lambda old: old is False)


def switched_off(effect: str) -> Widening:
    """For a protection that is off unless it is asked for."""
    return Widening(effect, _SAY_WHICH, restricted=lambda old: old is True)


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
