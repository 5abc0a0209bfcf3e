"""Which of a root's requests share the next round."""

from collections.abc import Sequence, Set

from stoker.engine.state.group_members import waiting_member
from stoker.engine.state.ledger import Ledger
from stoker.model.clock import Clock
from stoker.model.paths import is_within, lineage, parent
from stoker.model.records import Verb
from stoker.model.requests import Request
from stoker.runner.wanted_state import in_order

_LEAD_SECONDS = 30
"""A nearly finished nested update runs alone for up to this long, so that a slow one cannot delay it.

It may itself wait for a guest, so it then shares the rounds again for at least as long.
"""


class RequestOrder:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._first_until: dict[str, float] = {}

    def next(self, ledger: Ledger) -> list[Request]:
        """Every request that converges, unless some go first; or else the oldest action."""
        requests = in_order(ledger)
        converging = [request for request in requests if request.converges]
        if heals := [request for request in converging if request.approval is not None]:
            return heals  # The others have not been taken up.
        first = [it for it in converging if self._since_lead(it) < 0 and not _overlaps(it, converging)]
        return first or _ahead_of_a_roll(ledger, converging) or converging or requests[:1]

    def hurry(self, served: Sequence[Request], closed: Set[str]) -> bool:
        """Has the requests whose own stacks are done go first, if others are not. Returns whether there are any."""
        done = [request for request in served if request.path in closed]
        due = [it.key for it in done if self._since_lead(it) >= _LEAD_SECONDS and not _overlaps(it, served)]
        if not due or len(done) == len(served):
            return False
        self._first_until |= dict.fromkeys(due, self._clock.now() + _LEAD_SECONDS)
        return True

    def is_lead_over(self, ledger: Ledger, served: Sequence[Request]) -> bool:
        """Whether these went first, and a request that was put off for them is due."""
        keys = {request.key for request in served}
        went_first = keys <= self._first_until.keys()
        return went_first and any(it.converges and it.key not in keys for it in self.next(ledger))

    def _since_lead(self, request: Request) -> float:
        return self._clock.now() - self._first_until.get(request.key, 0)


def above(request: Request) -> tuple[str, ...]:
    """The paths of the stacks above its own."""
    return ("", *lineage(parent(request.path)))


def _ahead_of_a_roll(ledger: Ledger, requests: Sequence[Request]) -> list[Request]:
    """The updates of members whose batch has not begun. In one walk with the roll, they would get its new files."""
    serials = {request.path: request.serial for request in requests}

    def comes_after_one_above(request: Request) -> bool:
        others = [serials[path] for path in above(request) if path in serials]
        return bool(others) and max(others) < request.serial

    waiting = (it for it in requests if it.verb is not Verb.DELETE and waiting_member(ledger, it.stack))
    return list(filter(comes_after_one_above, waiting))


def _overlaps(request: Request, requests: Sequence[Request]) -> bool:
    others = (other.path for other in requests if other.key != request.key)
    return any(is_within(request.path, path) or is_within(path, request.path) for path in others)
