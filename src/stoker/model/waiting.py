"""Waits for several things: for whichever comes first, or for all."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


class CutShort(Exception):
    """The work was cancelled before it was done."""


async def first_of(*awaitables: Awaitable[T]) -> T:
    """The others are cancelled. Of several that end together, the one that is named first counts."""
    waits = [asyncio.ensure_future(it) for it in awaitables]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        return next(wait for wait in waits if wait.done()).result()
    finally:
        for wait in waits:
            wait.cancel()


async def run_until(work: Awaitable[T], end: Awaitable[object]) -> T:
    """Runs the work, unless `end` comes first. Then it cancels the work, waits for it, and raises `CutShort`.

    What `end` returns becomes the argument of the work's `CancelledError`. For a deadline, let `end` sleep on the
    injected clock, which `asyncio.timeout` would not use.
    """
    working, ending = asyncio.ensure_future(work), asyncio.ensure_future(end)
    reason = None
    try:
        await asyncio.wait([working, ending], return_when=asyncio.FIRST_COMPLETED)
        reason = ending.result() if ending.done() else None
    finally:
        ending.cancel()
        if working.cancel(reason):
            await asyncio.wait([working])
    if working.cancelled():
        raise CutShort(reason)
    return working.result()


async def all_of(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """They all start at once. The first exception cancels the others."""
    try:
        async with asyncio.TaskGroup() as tasks:
            started = [tasks.create_task(work) for work in works]
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__
    return [task.result() for task in started]
