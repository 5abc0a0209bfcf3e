"""Deletes the kept copies whose time is over. The plan that kept them has announced that, and passed the guards."""

from collections.abc import Set

from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.delete_order import DeleteOrder
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.plan.execution_plan import Removals
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.world import World
from stoker.model.changes import Action
from stoker.model.errors import Failure

_RETRY_SECONDS = 3600
"""For a copy that would not delete, or that something holds past its time."""


class Expiry:
    def __init__(self, world: World, ledger: Ledger, events: Events, keys: Set[str]) -> None:
        self._world = world
        self._ledger = ledger
        self._copies = [ledger.copies[key] for key in sorted(keys)]
        self._old = OldCopies(ledger, Removals(doomed=frozenset(keys)))
        self.writes = CloudWrites(world, ledger, events, gate=LossGate(world, ledger, keys, old=self._old))

    async def run(self) -> list[Failure]:
        """No record shows that a port is in the way of a subnet, so it tries again for as long as that helps."""
        order, left = DeleteOrder(self._ledger, self._old), self._copies
        now = self._world.clock.now()
        try:
            while True:
                failures = await order.delete(left, self._remove)
                tried, left = left, [copy for copy in left if copy.key in self._ledger.copies]
                if len(left) in (0, len(tried)):
                    return failures
        finally:
            schedule_expiry(self._ledger, not_before=now)

    def done(self) -> dict[str, Action]:
        return {copy.path: Action.DELETE for copy in self._copies if copy.key not in self._ledger.copies}

    async def _remove(self, key: str) -> None:
        if self._old.is_retained(self._ledger.copies[key]):
            self.writes.release(key)
        else:
            await self.writes.delete(key, self._old.outlives_cleanup, "it was kept, and its time is over")


def schedule_expiry(ledger: Ledger, not_before: float = 0) -> None:
    dates = (copy.kept.until for copy in ledger.kept() if copy.kept)
    due = min((it if it > not_before else not_before + _RETRY_SECONDS for it in dates), default=None)
    if due != ledger.root.kept_until:
        ledger.amend_root(kept_until=due)
