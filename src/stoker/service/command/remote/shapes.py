"""What a server says of an operation that it runs for a command."""

from msgspec import Struct

from stoker.model.errors import Failure
from stoker.model.records import Event


class Accepted(Struct, frozen=True):
    stack: str
    """Its id."""
    operation: str
    """Its id."""
    after: int
    """The number of the stack's last event before it."""


class Ending(Struct, frozen=True):
    status: str
    failures: tuple[Failure, ...] = ()
    """Empty if it has completed."""
    rolled_back: bool = False


class News(Struct, frozen=True):
    events: tuple[Event, ...]
    after: int
    """What to ask with next."""
    ending: Ending | None = None
    """It comes with the last events."""
    has_more: bool = False
    """More events are waiting already."""
