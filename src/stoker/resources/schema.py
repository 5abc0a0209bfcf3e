"""How a type declares its properties and attributes."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any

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


@dataclass(frozen=True, slots=True)
class Property:
    shape: Shape
    description: str = ""
    _: KW_ONLY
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
    fields: Mapping[str, "Property"] | None = None
    """The keys that a map may have."""
    item: "Property | None" = None
    """What each item of a list is."""


@dataclass(frozen=True, slots=True)
class Attribute:
    description: str = ""
    _: KW_ONLY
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


@dataclass(frozen=True, slots=True)
class Flaw:
    """A fault in a resource's properties. `at` leads to it from the top, by the keys that the template uses."""

    at: tuple[str | int, ...]
    message: str
    hint: str = ""
    in_heat: str = field(default="", compare=False)
    """See `Problem`."""


def is_note(name: str) -> bool:
    """Whether `settle` put this among the properties, for the type's own decisions. It is never shown."""
    return name.startswith("(")
