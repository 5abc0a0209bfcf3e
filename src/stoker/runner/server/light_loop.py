"""An event loop that costs little to open and to close, since a server has one for each request and each job."""

import asyncio
from collections.abc import Coroutine
from threading import Event
from typing import Any, TypeVar
from weakref import WeakSet

T = TypeVar("T")


class LightLoop(asyncio.BaseEventLoop):
    """It has no sockets, since calls to the cloud and commits run in threads.

    The names with an underscore that it does not use itself are those that `BaseEventLoop` leaves to a subclass.
    """

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self._news = Event()
        self._tasks: WeakSet[asyncio.Task[Any]] = WeakSet()
        """`asyncio.run` would look for them among the tasks of every loop, of which there may be thousands."""

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        self._tasks.add(task := super().create_task(coro, **options))
        return task

    def shut_down(self) -> None:
        """Cancels what is left, waits for its threads, and closes the loop."""
        try:
            self.run_until_complete(self._end_all())
        finally:
            self.close()

    def select(self, timeout: float | None) -> list[Any]:
        """In place of a selector's. `timeout` is the time until the next timer."""
        if timeout != 0:
            self._news.wait(timeout)
        self._news.clear()
        return []

    async def _end_all(self) -> None:
        left = [task for task in self._tasks if task is not asyncio.current_task() and task.cancel()]
        if left:
            await asyncio.wait(left)
        await self.shutdown_asyncgens()
        await self.shutdown_default_executor()

    def _process_events(self, events: list[Any]) -> None:
        """There are none."""

    def _write_to_self(self) -> None:
        """Another thread has given it something to do."""
        self._news.set()


def run_on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    loop = LightLoop()
    try:
        return loop.run_until_complete(work)
    finally:
        loop.shut_down()
