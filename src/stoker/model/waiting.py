"""Waits for several things: for whichever comes first, or for all."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def first_of(*awaitables: Awaitable[T]) -> T:
    """The others are cancelled. Of several that end together, the one that is named first counts."""
    waits = [asyncio.ensure_future(it) for it in awaitables]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        return next(wait for wait in waits if wait.done()).result()
    finally:
        for wait in waits:
            wait.cancel()


async def all_of(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """They all start at once. The first exception cancels the others."""
    try:
        async with asyncio.TaskGroup() as tasks:
            started = [tasks.create_task(work) for work in works]
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__
    return [task.result() for task in started]
