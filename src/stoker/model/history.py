"""What a stack's history says of one operation."""

from collections import Counter
from collections.abc import Mapping
from contextvars import ContextVar
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.changes import Action
from stoker.model.errors import Failure

REQUEST_ID: ContextVar[str] = ContextVar("request_id", default="")
"""That of the API call which is being answered."""

_MOST_PATHS = 50


class Move(Struct, frozen=True):
    old: str
    new: str

    def reversed(self) -> "Move":
        return Move(self.new, self.old)


class HistoryEntry(Struct, frozen=True, kw_only=True):
    id: str
    """The operation's, by which its events name it."""
    time: float
    verb: str
    """Such as `UPDATE`, `HEAL` or `MOVE`."""
    user: str = ""
    """The local user who ran the command, or the Keystone user who called the server."""
    cloud_user: str = ""
    """The id of the Keystone user. A command that had no need to log in has none."""
    request_id: str = ""
    message: str = ""
    path: str = ""
    """The nested stack or the resource that it was about. Empty for the whole stack."""
    input: str | None = None
    """The id of the input that it brought, or ran on."""
    revision: int | None = None
    """That input's number. The store fills it in."""
    moves: tuple[Move, ...] = ()
    changes: Mapping[str, str] = {}
    """By path, for the first few resources: what was done."""
    counts: Mapping[str, int] = {}
    """How many resources had each action."""
    status: str = ""
    reason: str = ""
    ended: float | None = None
    reached: int | None = None
    """If it has applied its input: the root's epoch then."""
    is_partial: bool = False
    """It has left some changes owed."""
    failures: tuple[Failure, ...] = ()
    """Kept only for a command that a server has run it for."""

    def with_changes(self, done: Mapping[str, Action]) -> "HistoryEntry":
        changes = dict(islice({**self.changes, **done}.items(), _MOST_PATHS))
        return replace(self, changes=changes, counts=dict(Counter(self.counts) + Counter(done.values())))
