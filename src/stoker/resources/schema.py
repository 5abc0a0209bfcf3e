"""How a type declares its properties and attributes."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from typing import Any

from msgspec import Struct

from stoker.model.changes import Disruption
from stoker.template.constraints import Constraint


class Shape(StrEnum):
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    LIST = "list"
    MAP = "map"
    ANY = "any"


class Update(StrEnum):
    IN_PLACE = "in place"
    REPLACE = "replace"
    REFUSE = "refuse"


class Widening(Struct, frozen=True):
    """What an empty value of a property would open up. Such a value is refused."""

    effect: str
    """It completes "which would ..."."""
    hint: str
    unless: Callable[[Mapping[str, Any]], Any] = lambda _: False
    """Whether the coerced properties at the same level make it harmless."""
    may_be_written: bool = False
    """An empty value that the template spells out is meant. Only one that a function gives is refused."""
    restricted: Callable[[Any], bool] | None = None
    """For a property that templates often leave empty: whether the value that an object has is a restriction.

    An empty value is then refused only if a function gives it, and it lifts that restriction.
    """
    item_restricts: Callable[[Any], bool] | None = None
    """For a list that is as good as empty without certain items: whether an item is one, or may turn out to be.

    The item is coerced, or as a template has it.
    """
    as_false: bool = False
    """False has this effect too, and a null that is passed to a nested template's boolean parameter becomes false."""


class _Shaped(Struct, frozen=True):
    shape: Shape
    description: str = ""


class Property(_Shaped, frozen=True, kw_only=True):
    required: bool = False
    default: Any = None
    update: Update = Update.REPLACE
    disruption: Disruption = Disruption.NONE
    """Of an update in place."""
    constraints: tuple[Constraint, ...] = ()
    refers: str | None = None
    """The kind of look-up, such as `neutron.network`, that turns this name into an id. Empty text refers to nothing."""
    formerly: tuple[str, ...] = ()
    """Old spellings."""
    secret: bool = False
    empty_counts: bool = False
    """Null or empty asks for "none", where leaving it out lets the cloud choose."""
    if_empty: Widening | None = None
    if_ignored: Widening | None = None
    """For a field of a list's items that counts only beside certain others, which its `unless` looks for."""
    fields: Mapping[str, "Property"] | None = None
    """The keys that a map may have."""
    item: "Property | None" = None
    """What each item of a list is."""


class _Described(Struct, frozen=True):
    description: str = ""


class Attribute(_Described, frozen=True, kw_only=True):
    depends: tuple[str, ...] | None = ()
    """The properties that decide it; None for all. It is secret if one of them is, and only their update changes it."""
    secret: bool = False
    fresh: bool = False
    """A new copy is certain to have a new value."""
    live: bool = False
    """Other resources change it, so the root's outputs read it again at the end of an operation."""
    on_demand: bool = False
    """It costs calls of its own, so it is fetched when something first reads it."""

    def depends_on(self, properties: Iterable[str]) -> bool:
        return any(self.depends is None or name in self.depends for name in properties)


class Flaw(Struct, frozen=True):
    """A fault in a resource's properties. `at` leads to it from the top, by the keys that the template uses."""

    at: tuple[str | int, ...]
    message: str
    hint: str = ""
    in_heat: str = ""
    """See `Problem`."""


def is_note(name: str) -> bool:
    """Whether `settle` put this among the properties, for the type's own decisions. It is never shown."""
    return name.startswith("(")
