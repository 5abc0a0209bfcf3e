"""Makes moves on a copy of a root's records. Nothing is stored."""

from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import kept_within, move_in_apply
from stoker.engine.state.status import shown_at
from stoker.model.clock import Clock
from stoker.model.history import Move
from stoker.store import Draft, Store


class MoveTrial:
    def __init__(self, store: Store, clock: Clock, ledger: Ledger) -> None:
        self.ledger = ledger.copy()
        self.ledger.journal = Draft(store, ledger.root)
        self._events = Events(self.ledger, clock)
        self.made: list[Move] = []

    def has(self, path: str) -> bool:
        return shown_at(self.ledger, path) is not None

    def has_kept(self, path: str) -> bool:
        return bool(kept_within(self.ledger, path))

    def move(self, it: Move) -> None:
        move_in_apply(self.ledger, self._events, it)
        self.made.append(it)
