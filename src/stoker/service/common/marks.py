"""Sets and clears marks. A mark orders the next heal or apply to replace a resource."""

from collections.abc import Sequence

from stoker.engine.state.events import copy_event
from stoker.engine.state.ledger import Ledger
from stoker.model.records import Copy, Mark, Progress, Verb
from stoker.store import Batch


def copies_to_mark(ledger: Ledger, shown: Copy) -> list[Copy]:
    """The shown copy comes first. If that is an unfinished replacement, the one in use is marked too."""
    others = (copy for copy in ledger.copies_of(shown.stack, shown.name) if copy.key != shown.key)
    return [shown, *(copy for copy in others if copy.current or copy.key in ledger.marks)]


def set_mark(batch: Batch, copies: Sequence[Copy], now: float, reason: str) -> None:
    for copy in copies:
        batch.put(Mark(copy.key, reason))
    batch.events.append(copy_event(now, copies[0], Verb.CHECK, Progress.FAILED, reason))


def clear_mark(batch: Batch, copies: Sequence[Copy], now: float, reason: str) -> None:
    """What a check has found on them stays."""
    for copy in copies:
        batch.drop(Mark, copy.key)
    batch.events.append(copy_event(now, copies[0], Verb.CHECK, Progress.COMPLETE, reason))
