"""A cache of async results, in which concurrent callers for one key share one computation."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")


class _Question(Struct, Generic[T]):
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    answer: tuple[T] | None = None
    error: Exception | None = None


class Once(Generic[T]):
    """Caches results, and errors of the `lasting` kinds. Any other error goes only to the callers that were waiting.

    The first caller does the work itself, so nothing is left running if it is cancelled: the next one takes over.
    """

    def __init__(self, *lasting: type[Exception]) -> None:
        self._lasting = lasting
        self._questions: dict[Hashable, _Question[T]] = {}

    def forget(self, key: Hashable) -> None:
        self._questions.pop(key, None)

    async def get(self, key: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        question = self._questions.get(key) or self._questions.setdefault(key, _Question())
        if question.answer:
            return question.answer[0]
        async with question.lock:
            if question.error:
                raise question.error.with_traceback(None)
            try:
                question.answer = question.answer or (await ask(),)
            except Exception as error:
                question.error = error
                if not isinstance(error, self._lasting):
                    self.forget(key)
                raise
            return question.answer[0]
