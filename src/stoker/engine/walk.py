"""Runs the steps of a graph that grows as it is walked, each as soon as what it waits for is done."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import TypeAlias

Key: TypeAlias = Hashable
Step: TypeAlias = Callable[[], Awaitable[bool]]
"""Returns whether it succeeded. What waits for a failed step never starts."""


class Walk:
    def __init__(self) -> None:
        self.edges: dict[Key, list[Key]] = {}
        self._steps: dict[Key, Step | None] = {}
        self._lacking: dict[Key, set[Key]] = {}
        self._waiters: defaultdict[Key, list[Key]] = defaultdict(list)
        self._done: set[Key] = set()
        self._ready: list[Key] = []
        self.stopped = False

    def add(self, key: Key, after: Iterable[Key], step: Step | None = None) -> None:
        """Adds a vertex. It may wait for one that is added later; without a step it only joins its edges."""
        self.edges[key] = list(after)
        self._steps[key] = step
        if lacking := set(self.edges[key]) - self._done:
            self._lacking[key] = lacking
            for other in self.edges[key]:
                self._waiters[other].append(key)
        else:
            self._ready.append(key)

    def stop(self) -> None:
        """Starts no more steps. Running ones finish."""
        self.stopped = True

    def blocked(self) -> dict[Key, list[Key]]:
        """What each vertex that has not started still waits for."""
        return {key: [other for other in self.edges[key] if other in lacks] for key, lacks in self._lacking.items()}

    def release(self, key: Key, other: Key) -> None:
        """Lets a vertex go on without another."""
        if (lacking := self._lacking.get(key)) is not None:
            lacking.discard(other)
            if not lacking:
                del self._lacking[key]
                self._ready.append(key)

    async def run(self) -> None:
        """Returns when nothing is running and nothing can start. An exception from a step cancels the others."""
        try:
            async with asyncio.TaskGroup() as tasks:
                self._start_ready(tasks)
        except ExceptionGroup as group:
            raise group.exceptions[0] from group.exceptions[0].__cause__

    def _start_ready(self, tasks: asyncio.TaskGroup) -> None:
        while self._ready and not self.stopped:
            ready, self._ready = self._ready, []
            for key in ready:
                if step := self._steps.pop(key):
                    tasks.create_task(self._take(key, step, tasks))
                else:
                    self._complete(key)

    async def _take(self, key: Key, step: Step, tasks: asyncio.TaskGroup) -> None:
        try:
            succeeded = await step()
        except BaseException:
            self.stop()
            raise
        if succeeded:
            self._complete(key)
            self._start_ready(tasks)

    def _complete(self, key: Key) -> None:
        self._done.add(key)
        for waiter in self._waiters.pop(key, ()):
            self.release(waiter, key)
