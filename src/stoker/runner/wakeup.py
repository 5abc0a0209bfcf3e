"""How a job learns that a request or a signal was stored for its root."""

import asyncio
from contextlib import suppress

from stoker.engine.state.ledger import Ledger
from stoker.model.guests import Deployment, Signal
from stoker.store import Store

POLL_SECONDS = 1
"""Another process on a SQLite state cannot notify the job, so news is also looked for this often."""


class Wakeup:
    """Any thread may notify it, or close it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, *, is_watched: bool = False) -> None:
        """With `is_watched`, somebody else looks for news on its behalf."""
        self.closing = False
        """The job is to stop, and leave its requests outstanding."""
        self._loop = loop
        self._is_watched = is_watched
        self._notified = asyncio.Event()

    def notify(self) -> None:
        with suppress(RuntimeError):  # The job has just ended, and its loop is closed.
            self._loop.call_soon_threadsafe(self._notified.set)

    def close(self) -> None:
        self.closing = True
        self.notify()

    async def wait(self, *, briefly: bool = False) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None if self._is_watched and not briefly else POLL_SECONDS):
                await self._notified.wait()
        self._notified.clear()


def load_signals(store: Store, ledger: Ledger) -> None:
    """Reads what guests have sent since the last time, and wakes the steps that wait for it."""
    with store.reading(ledger.root) as rows:
        seen = ledger.last_signal_serial
        signals, answers = rows.newer(Signal, seen), rows.newer(Deployment, seen)
    # The job may have begun the next action without having committed that yet.
    current = [it for it in answers if (held := ledger.deployments.get(it.key)) and held.config == it.config]
    received: list[Signal | Deployment] = [*signals, *current]
    for record in received:
        ledger.remember(record)
    if ledger.signal_waiters:
        ledger.signal_waiters.wake(str(record.copy) for record in received)
