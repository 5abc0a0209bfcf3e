"""How a runner learns that a door has stored something for its root, and takes it in."""

import asyncio
from contextlib import suppress

from stoker.engine.state.ledger import Ledger
from stoker.model.guests import Deployment, Signal
from stoker.store import Transaction

POLL_SECONDS = 1
"""Another process on a SQLite state cannot ring."""


class Wakeup:
    """Any thread may ring it, or close it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, poll_seconds: float = POLL_SECONDS) -> None:
        self.closing = False
        """The job is to stop, and leave its requests outstanding."""
        self._loop = loop
        self._poll_seconds = poll_seconds
        self._sound = asyncio.Event()

    def ring(self) -> None:
        with suppress(RuntimeError):  # The runner has just ended, and its loop is closed.
            self._loop.call_soon_threadsafe(self._sound.set)

    def close(self) -> None:
        self.closing = True
        self.ring()

    async def wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._poll_seconds):
                await self._sound.wait()
        self._sound.clear()


def load_signals(rows: Transaction, ledger: Ledger) -> None:
    """Holds what guests have sent since the last time, and wakes the steps that wait for it."""
    signals, answers = rows.newer(Signal, ledger.heard), rows.newer(Deployment, ledger.heard)
    # The runner may have gone on to the next action, and the store not know it yet.
    current = [it for it in answers if (held := ledger.deployments.get(it.key)) and held.config == it.config]
    mail: list[Signal | Deployment] = [*signals, *current]
    for record in mail:
        ledger.remember(record)
    if ledger.signal_waiters:
        ledger.signal_waiters.wake(str(record.copy) for record in mail)
