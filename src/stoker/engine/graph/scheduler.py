"""Runs the steps of a graph that grows as it is walked, each as soon as what it waits for is done."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import TypeAlias

Key: TypeAlias = Hashable
Step: TypeAlias = Callable[[], Awaitable[bool]]
"""Returns whether it succeeded. What waits for a failed step never starts."""

_STEPS_PER_TASK = 100
"""A task ends after this many steps, so that the event loop can run timers, commits and a request to stop."""


class Scheduler:
    """Most steps never block, and a task costs as much as a step. So one task runs many steps in a row."""

    def __init__(self) -> None:
        self.edges: dict[Key, list[Key]] = {}
        self._steps: dict[Key, Step | None] = {}
        self._lacking: dict[Key, set[Key]] = {}
        self._waiters: defaultdict[Key, list[Key]] = defaultdict(list)
        self._done: set[Key] = set()
        self._ready: list[Key] = []
        self._started: deque[tuple[Key, Step]] = deque()
        self._busy = self._idle = 0
        self.stopped = False

    def add(self, key: Key, after: Iterable[Key], step: Step | None = None) -> None:
        """Adds a vertex. It may wait for one that is added later; without a step it only joins its edges."""
        self.edges[key] = after = list(after)
        self._steps[key] = step
        if lacking := set(after) - self._done:
            self._lacking[key] = lacking
            for other in lacking:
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
        """Removes one edge, so that `key` no longer waits for `other`."""
        if (lacking := self._lacking.get(key)) is not None:
            lacking.discard(other)
            if not lacking:
                del self._lacking[key]
                self._ready.append(key)

    async def run(self) -> None:
        """Returns when nothing is running and nothing can start. An exception from a step cancels the others."""
        try:
            async with asyncio.TaskGroup() as tasks:
                self._start_ready()
                self._add_idle_tasks(tasks)
        except ExceptionGroup as group:
            raise group.exceptions[0] from group.exceptions[0].__cause__

    def _start_ready(self) -> None:
        while self._ready and not self.stopped:
            ready, self._ready = self._ready, []
            for key in ready:
                if step := self._steps.pop(key):
                    self._started.append((key, step))
                else:
                    self._complete(key)

    def _add_idle_tasks(self, tasks: asyncio.TaskGroup) -> None:
        """Keeps idle tasks ready in case a step blocks. Their number grows with the number of blocked steps."""
        while self._idle <= self._busy and self._idle < len(self._started):
            self._idle += 1
            tasks.create_task(self._take_steps(tasks))

    async def _take_steps(self, tasks: asyncio.TaskGroup) -> None:
        self._idle -= 1
        for _ in range(_STEPS_PER_TASK):
            if not self._started:
                return
            key, step = self._started.popleft()
            self._add_idle_tasks(tasks)
            self._busy += 1
            try:
                succeeded = await step()
            except BaseException:
                self.stop()
                self._started.clear()
                raise
            self._busy -= 1
            if succeeded:
                self._complete(key)
                self._start_ready()
        self._add_idle_tasks(tasks)

    def _complete(self, key: Key) -> None:
        self._done.add(key)
        for waiter in self._waiters.pop(key, ()):
            self.release(waiter, key)
