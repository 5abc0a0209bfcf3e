"""Runs a server's jobs. A worker that dies is started again, and one that is paused is given up for dead."""

import asyncio
from contextlib import suppress

from stoker.api.heat_dialect import HeatDialect
from stoker.model.limits import Limits
from stoker.runner.dependencies import Dependencies
from stoker.runner.job import run_job
from stoker.runner.root_lock import RootLocks
from stoker.store import Projects, StoreError
from tests.simulation.broken import require
from tests.simulation.disk import Disk
from tests.simulation.door import PUBLIC_URL
from tests.simulation.wire import WiredIdentity

_TAKE_OVER_SECONDS = 3


def dependencies_of(scene, process):
    store = scene.store if process is scene.outside else Disk(scene, process)
    return Dependencies(
        store,
        RootLocks(store, scene.folder / "locks"),
        WiredIdentity(scene, process),
        scene.timeline,
        scene.own_random(),
        Limits(),
        PUBLIC_URL,
        dialect=HeatDialect(),
    )


class _Worker:
    """It is its own job's wakeup."""

    closing = False

    def __init__(self, scene):
        self.process = scene.spawn("worker")
        self.job = None
        self.is_given_up = False
        self._deps = dependencies_of(scene, self.process)
        self._timeline = scene.timeline
        self._sound = asyncio.Event()

    @property
    def is_busy(self):
        return bool(self.job and not self.job.done())

    def wake(self, root):
        self._sound.set()
        if self.process.is_alive and not self.is_busy:
            self.job = self.process.create_task(self._serve(root))

    async def wait(self):
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._sound.wait()
        self._sound.clear()

    async def _serve(self, root):
        try:
            await run_job(self._deps, root, self)
        except Exception as error:
            if self.process.is_alive and not (self.is_given_up and isinstance(error, StoreError)):
                self._timeline.escaped.append(error)


class Workers:
    def __init__(self, scene):
        self._scene = scene
        self._current = _Worker(scene)
        self._given_up = []
        scene.outside.create_task(self._supervise())

    def wake(self, root):
        self._current.wake(root)

    async def idle(self):
        """Nobody asks again: whatever was accepted must be concluded by then."""
        while not self._is_well() or any(it.is_busy for it in (self._current, *self._given_up)):
            await asyncio.sleep(0.1)
        require(not self._scene.store.requested(Projects.ALL), "a request is outstanding, and no job serves it")

    def _is_well(self):
        return self._current.process.is_alive and not self._current.process.is_paused

    async def _supervise(self):
        scene = self._scene
        while True:
            while self._is_well():
                await asyncio.sleep(0.1)
            old = self._current
            await asyncio.sleep(_TAKE_OVER_SECONDS if old.process.is_paused else scene.random.uniform(0.1, 1))
            if old.process.is_paused:
                old.is_given_up = True
                self._given_up.append(old)
                scene.outside.call_later(scene.random.uniform(0.01, 1), old.process.wake)
            self._current = _Worker(scene)
            for root in scene.store.requested(Projects.ALL):
                self._current.wake(root)
