"""A clock and an event loop in which waiting takes no real time."""

import asyncio
import selectors
from collections.abc import Callable
from typing import Any

_TICK = 1e-6
"""`now` is a large number, which a shorter sleep would leave unchanged."""


class VirtualClock:
    """It moves only when every task of its loop is waiting."""

    def __init__(self, start: float) -> None:
        self._start = start
        self.elapsed = 0.0

    def now(self) -> float:
        return self._start + self.elapsed

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds and seconds + _TICK)

    def new_loop(self) -> asyncio.AbstractEventLoop:
        return _Loop(self)


class _Selector(selectors.DefaultSelector):
    def __init__(self, clock: VirtualClock) -> None:
        super().__init__()
        self._clock = clock

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        ready = super().select(None if timeout is None else 0)
        if timeout and not ready:
            self._clock.elapsed += timeout
        return ready


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, clock: VirtualClock) -> None:
        self._virtual = clock
        super().__init__(_Selector(clock))

    def time(self) -> float:
        return self._virtual.elapsed

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        """The work is done at once, or the clock would run on while a thread does it."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future
