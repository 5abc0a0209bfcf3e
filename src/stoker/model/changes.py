"""What a plan says of one resource."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

LINK = " <- "
"""Joins a reason to its own cause."""


class Action(StrEnum):
    KEEP = "keep"
    UPDATE = "update"
    CREATE = "create"
    REPLACE = "replace"
    DELETE = "delete"


class Disruption(StrEnum):
    """What a workload suffers."""

    NONE = "none"
    RESTART = "restart"
    DATA_LOSS = "data-loss"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {disruption: rank for rank, disruption in enumerate(Disruption)}


def worst(*disruptions: Disruption) -> Disruption:
    return max(disruptions, key=_RANKS.__getitem__, default=Disruption.NONE)


class Order(StrEnum):
    """Whether an old copy outlives the making of its successor."""

    NEW_FIRST = "new first"
    DELETE_FIRST = "delete first"
    DELETE_FIRST_IF_FULL = "delete first if no host is free"


class Difference(Struct, frozen=True):
    """One property's change, as JSON that is safe to show. Null means not set."""

    property: str
    old: Any
    new: Any
    replaces: bool = False


class Roll(Struct, frozen=True):
    """How a group's members change: by name, one batch after another."""

    batches: tuple[tuple[str, ...], ...]
    pause: float
    """Seconds between two batches."""
    min_in_service: int


class Change(Struct, frozen=True):
    path: str
    type: str
    action: Action
    certain: bool = True
    """If not, a value is still unknown and this is the worst case."""
    disruption: Disruption = Disruption.NONE
    diff: tuple[Difference, ...] = ()
    reasons: tuple[str, ...] = ()
    order: Order = Order.NEW_FIRST
    holder: bool = False
    open: bool = False
    """A count or a condition is unknown, so the apply settles what exists here and below."""
    roll: Roll | None = None
    temporary: bool = False
    """It is, or is part of, a spare member, which is deleted again at the end."""
