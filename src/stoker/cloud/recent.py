"""A cache that threads share."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock
from typing import Generic, TypeVar

from stoker.cloud.threads import settle

T = TypeVar("T")


class Recent(Generic[T]):
    """Keeps the newest answers while they are fresh, and no errors. Those who ask at the same time share one call."""

    def __init__(self, size: int, is_fresh: Callable[[T], bool]) -> None:
        self._size = size
        self._is_fresh = is_fresh
        self._lock = Lock()
        self._answers: dict[str, T] = {}
        self._asking: dict[str, Future[T]] = {}

    def find(self, key: str) -> T | None:
        """It never blocks."""
        answer = self._answers.get(key)
        return answer if answer is not None and self._is_fresh(answer) else None

    def forget(self, key: str) -> None:
        with self._lock:
            self._answers.pop(key, None)

    def get(self, key: str, ask: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            if (answer := self.find(key)) is not None:
                return answer
            shared = self._asking.setdefault(key, mine)
        if shared is mine:
            settle(mine, lambda: self._ask(key, ask))
        return shared.result()

    def _ask(self, key: str, ask: Callable[[], T]) -> T:
        try:
            answer = ask()
            with self._lock:
                self._answers.pop(key, None)
                self._answers[key] = answer
                if len(self._answers) > self._size:
                    del self._answers[next(iter(self._answers))]
            return answer
        finally:
            del self._asking[key]
