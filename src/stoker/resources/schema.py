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
    """Declares that an empty value of a property would widen access, and so must be refused."""

    effect: str
    """What would happen. It completes the sentence "... is empty, which would ..."."""
    hint: str
    unless: Callable[[Mapping[str, Any]], Any] = lambda _: False
    """Gets the coerced properties at the same level, and says whether they make the empty value harmless."""
    may_be_written: bool = False
    """An empty value that is written in the template is allowed. Only one that a function returns is refused."""
    restricted: Callable[[Any], bool] | None = None
    """For a property that templates often leave empty: whether an object's present value restricts access.

    An empty value is then refused only if a function gives it, and it lifts that restriction.
    """
    item_restricts: Callable[[Any], bool] | None = None
    """For a list in which only some items restrict access: whether this item does, or may once it is known.

    The item is coerced, or as a template has it.
    """
    as_false: bool = False
    """False widens access too. That matters because a nested template's boolean parameter turns a null into false."""


class _Shaped(Struct, frozen=True):
    shape: Shape
    description: str = ""


class Property(_Shaped, frozen=True, kw_only=True):
    required: bool = False
    default: Any = None
    update: Update = Update.REPLACE
    disruption: Disruption = Disruption.NONE
    """What a workload suffers when it is updated in place."""
    constraints: tuple[Constraint, ...] = ()
    refers: str | None = None
    """The kind of look-up, such as `neutron.network`, that turns this name into an id. Empty text refers to nothing."""
    formerly: tuple[str, ...] = ()
    """Old spellings."""
    secret: bool = False
    empty_counts: bool = False
    """Null or empty means "none", whereas leaving the property out lets the cloud choose."""
    if_empty: Widening | None = None
    if_ignored: Widening | None = None
    """For a field of a list's items that is ignored unless certain others are set. `unless` looks for those."""
    fields: Mapping[str, "Property"] | None = None
    """The keys that a map may have."""
    item: "Property | None" = None
    """What each item of a list is."""


class _Described(Struct, frozen=True):
    description: str = ""


class Attribute(_Described, frozen=True, kw_only=True):
    depends: tuple[str, ...] | None = ()
    """The properties that determine it; None for all.

    The attribute is secret if one of them is, and only an update of one of them changes it.
    """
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
    """Heat's wording, if its clients match on it. See `Problem`."""


def is_note(name: str) -> bool:
    """Whether this is no real property, but a value that `settle` added for the type's own use. It is never shown."""
    return name.startswith("(")
