"""Waits for whichever of several things comes first."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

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
