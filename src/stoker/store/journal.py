"""Grouped commits: one fsync serves every resource that is waiting for one."""

import asyncio
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from stoker.model.history import HistoryEntry
from stoker.model.records import Copy, Event, Record, Root
from stoker.store.database import StoreError
from stoker.store.store import Store
from stoker.store.transaction import Batch

_LINGER_SECONDS = 0.1
_LEASE_SECONDS = 1
"""How long the epoch is taken on trust. No runner is given up for dead that soon."""


class Journal:
    """Writes reach the store in order. One that nobody waits for is committed within a moment."""

    def __init__(self, store: Store, holder: Root, after_commit: Callable[[], None] = lambda: None) -> None:
        self.store = store
        self._after_commit = after_commit
        self._holder = holder
        self._batch = Batch()
        self._writer: ThreadPoolExecutor | None = None
        """It ends when there is nothing to write, since a job may wait for an hour."""
        self._writing: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._error: BaseException | None = None
        self._lease_end = -math.inf

    def put_root(self, root: Root) -> None:
        self._open_batch().root = root

    def put(self, record: Record) -> None:
        self._open_batch().put(record)

    def put_copy(self, copy: Copy, terms: Sequence[str] | None) -> None:
        """`terms` is None unless it is at rest."""
        (batch := self._open_batch()).put(copy)
        if terms is None:
            batch.terms.pop(copy.key, None)
        else:
            batch.terms[copy.key] = terms

    def drop(self, record: Record) -> None:
        self._open_batch().drop(type(record), record.key)

    def add(self, event: Event) -> None:
        self._open_batch().events.append(event)

    def add_to_history(self, entry: HistoryEntry) -> None:
        self._open_batch().history.append(entry)

    def note_check(self, time: float) -> None:
        self._open_batch().checked = time

    def report_when_committed(self, report: Callable[[], None]) -> None:
        """It may be called on another thread, and must neither block nor raise."""
        self._open_batch().reports.append(report)

    def check(self) -> None:
        """Raises if a commit has failed, or another runner has the root. Then nothing may be written to the cloud."""
        now = asyncio.get_running_loop().time()
        if not self._error and now > self._lease_end:  # This process may have been paused since its last commit.
            with self.store.reading(self._holder) as rows:
                if rows.root()[0].epoch != self._holder.epoch:
                    self._error = rows.overtaken()
            self._lease_end = now + _LEASE_SECONDS
        self._raise_any_error()

    async def commit(self) -> None:
        """Returns when everything written so far is on disk."""
        mine = self._batch
        while mine and mine is self._batch and not self._error:
            if self._writing:
                await asyncio.wait([self._writing])
            else:
                await asyncio.sleep(0)  # Lets the other steps that are ready now join this commit.
                self._flush()
        if self._writing:
            await asyncio.wait([self._writing])
        self._raise_any_error()

    async def close(self) -> None:
        try:
            await self.commit()
        finally:
            if self._writer:
                self._writer.shutdown()

    def _raise_any_error(self) -> None:
        if self._error:
            raise self._error if isinstance(self._error, StoreError) else StoreError(repr(self._error))

    def _open_batch(self) -> Batch:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._flush)
        return self._batch

    def _flush(self) -> None:
        if self._writing or self._error or not self._batch:
            return
        if self._timer:
            self._timer.cancel()
        batch, self._batch, self._timer = self._batch, Batch(), None
        self._writer = self._writer or ThreadPoolExecutor(1, "stoker-store")
        self._writing = asyncio.get_running_loop().run_in_executor(self._writer, self.store.write, self._holder, batch)
        self._writing.add_done_callback(self._written)

    def _written(self, writing: asyncio.Future[None]) -> None:
        self._writing, self._error = None, writing.exception() or self._error
        self._after_commit()
        if self._batch:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._flush)
        elif self._writer:
            self._writer.shutdown(wait=False)
            self._writer = None


class Draft(Journal):
    """It only gathers, for a change that is stored whole or not at all."""

    @property
    def batch(self) -> Batch:
        return self._batch

    def check(self) -> None:
        pass

    async def commit(self) -> None:
        pass

    def _open_batch(self) -> Batch:
        return self._batch
