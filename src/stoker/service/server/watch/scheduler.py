"""Claims the watched stacks that are due, and runs a step of the watcher on each. Every process of a server does so."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud.fair_calls import CallSlots
from stoker.model.errors import StokerError
from stoker.model.records import Root
from stoker.model.watching import Watch
from stoker.runner.server.job_loop import JobLoop
from stoker.runner.server.periodic import Periodic
from stoker.service.command.watch import Step
from stoker.service.server.core.context import ServerContext
from stoker.service.server.watch.calls import SlotsByService
from stoker.service.server.watch.step import ClaimedStack, ClaimLost
from stoker.store import Projects, watches

_POLL_SECONDS = 0.5
_CLAIM_SECONDS = 15
"""How long the stacks that a dead process had claimed go unwatched."""
_RETRY_SECONDS = 60
_AT_ONCE = 4
_SLOW_SECONDS = 0.5
"""A step that has run this long no longer counts against `_AT_ONCE`, so it holds up no other."""

_log = logging.getLogger("stoker")


class _Running(Struct):
    loop: JobLoop
    began: float
    task: "asyncio.Task[object] | None" = None


class WatchScheduler:
    def __init__(
        self, context: ServerContext, is_served: Callable[[Root], bool], on_step: Callable[[Step], None]
    ) -> None:
        fair = partial(SlotsByService, CallSlots())
        self._context = replace(context, deps=replace(context.deps, wrap_transport=fair))
        self._store, self._clock = context.deps.store, context.deps.clock
        self._is_served = is_served
        self._on_step = on_step
        self._holder = uuid.uuid4().hex
        self._running: dict[str, _Running] = {}
        self._foreign: set[str] = set()
        """The stacks of another cloud, which are left to its server."""
        self._step_ended, self._stopping = Event(), Event()
        timed = {self._start_due: _POLL_SECONDS, self._resume: 1, self._renew: _CLAIM_SECONDS / 3}
        self._timers = [
            Periodic(work, seconds, title="the watcher", thread_name="stoker-watcher")
            for work, seconds in timed.items()  # Apart, so that none holds up another.
        ]

    def start(self) -> None:
        for timer in self._timers:
            timer.start()

    def stop(self) -> None:
        """Cancels the steps, and leaves their stacks to another process, or to the next start."""
        self._stopping.set()
        self._step_ended.set()
        for timer in self._timers:
            timer.stop()
        running = dict(self._running)
        for step in running.values():
            if step.task:
                with suppress(RuntimeError):  # It has just ended.
                    step.loop.call_soon_threadsafe(step.task.cancel)
        self._postpone(running, 0)

    def _start_due(self) -> None:
        with suppress(StokerError):  # The state is away.
            due = watches.due(self._store, self._clock.now())
            due = [it for it in due if it not in self._running and it not in self._foreign]
            while due and (room := self._wait_for_room()):
                now, asked, due = self._clock.now(), due[:room], due[room:]
                for root_id in watches.claim(self._store, asked, self._holder, now, now + _CLAIM_SECONDS):
                    self._start(root_id)

    def _wait_for_room(self) -> int:
        """How many more steps may begin. None once it is stopping."""
        while not self._stopping.is_set():
            self._step_ended.clear()
            recent = time.monotonic() - _SLOW_SECONDS
            if room := _AT_ONCE - sum(it.began > recent for it in list(self._running.values())):
                return room
            self._step_ended.wait(_SLOW_SECONDS / 5)
        return 0

    def _start(self, root_id: str) -> None:
        def on_end() -> None:
            del self._running[root_id]
            self._step_ended.set()

        self._running[root_id] = step = _Running(JobLoop(), time.monotonic())
        try:
            step.loop.start(self._run(root_id, step), on_end)
        except RuntimeError:  # There is no thread to be had. The claim lapses.
            on_end()
            raise

    async def _run(self, root_id: str, step: _Running) -> None:
        step.task = asyncio.current_task()
        try:
            with suppress(ClaimLost, asyncio.CancelledError), self._context.limit_expressions():
                await self._advance(root_id)
        except Exception as error:
            if not self._stopping.is_set():
                is_fault = not isinstance(error, StokerError)
                _log.error(
                    "stack %s: the watcher has failed, and will try again: %s", root_id, error, exc_info=is_fault
                )
                self._postpone([root_id], _RETRY_SECONDS)

    async def _advance(self, root_id: str) -> None:
        if self._stopping.is_set() or not (root := self._store.root_of(Projects.ALL, root_id)):
            return
        if not self._is_served(root):
            self._foreign.add(root_id)
            self._postpone([root_id], 0)
            return
        with self._store.reading(root) as rows:
            watch = rows.record(Watch, root_id)
        if watch:
            await ClaimedStack(self._context, root, watch, self._holder, self._on_step).advance()

    def _resume(self) -> None:
        for step in list(self._running.values()):
            step.loop.resume_if_due()

    def _renew(self) -> None:
        self._postpone(list(self._running), _CLAIM_SECONDS)

    def _postpone(self, roots: Collection[str], seconds: float) -> None:
        if roots:
            with suppress(StokerError):  # The state is away, and the claims lapse.
                watches.postpone(self._store, roots, self._holder, self._clock.now() + seconds)
