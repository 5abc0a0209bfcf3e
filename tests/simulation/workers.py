"""Runs a server's jobs. A worker that dies is started again, and one that is paused is given up for dead."""

import asyncio
from contextlib import ExitStack

from stoker.api.heat_dialect import HeatDialect
from stoker.model.limits import Limits
from stoker.runner.dependencies import Dependencies
from stoker.runner.job import run_job
from stoker.runner.lock_file import LockFile
from stoker.runner.root_lock import RootLocks, lock_root
from stoker.runner.wakeup import Wakeup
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
    """One process of the server. Its job holds the root's lock, as `RunningJob` does."""

    def __init__(self, scene):
        self.process = scene.spawn("worker")
        self.wakeup = Wakeup(self.process)
        self._job = None
        self._is_given_up = False
        self._deps = dependencies_of(scene, self.process)
        self._locks = LockFile(scene.folder / "locks")
        self._held = ExitStack()
        self._timeline = scene.timeline

    @property
    def is_busy(self):
        return bool(self._job and not self._job.done())

    @property
    def is_well(self):
        return self.process.is_alive and not self.process.is_paused

    def wake(self, root):
        self.wakeup.notify()
        if self.process.is_alive and not (self.is_busy or self.wakeup.closing):
            self._job = self.process.create_task(self._serve(root))

    def give_up(self):
        """It loses the lock without knowing, as in a cluster when its lease runs out."""
        self._is_given_up = True
        self._held.close()

    async def _serve(self, root):
        store = self._deps.store
        try:
            with store.reading(root) as rows:
                if not rows.has_server_request():
                    return
            with self._held:
                self._held.enter_context(lock_root(store, self._locks, root, self.wakeup.notify))
                await run_job(self._deps, root, self.wakeup)
        except Exception as error:
            if self.process.is_alive and not (self._is_given_up and isinstance(error, StoreError)):
                self._timeline.escaped.append(error)


class Workers:
    def __init__(self, scene):
        self._scene = scene
        self._given_up = []
        self.start()

    def start(self):
        self._start_worker()
        self._supervisor = self._scene.outside.create_task(self._supervise())

    async def stop(self, *, kills):
        """Whatever was accepted stays outstanding until the next `start`."""
        self._supervisor.cancel()
        self._current.process.kill() if kills else self._current.wakeup.close()
        while self._current.is_busy:
            await asyncio.sleep(0.1)

    def wake(self, root):
        self._current.wake(root)

    async def idle(self):
        """Nobody asks again: whatever was accepted must be concluded by then."""
        while not self._current.is_well or any(it.is_busy for it in (self._current, *self._given_up)):
            await asyncio.sleep(0.1)
        require(not self._scene.store.requested(Projects.ALL), "a request is outstanding, and no job serves it")

    def _start_worker(self):
        self._current = _Worker(self._scene)
        for root in self._scene.store.requested(Projects.ALL):
            self._current.wake(root)

    async def _supervise(self):
        scene = self._scene
        while True:
            while self._current.is_well:
                await asyncio.sleep(0.1)
            old = self._current
            await asyncio.sleep(_TAKE_OVER_SECONDS if old.process.is_paused else scene.random.uniform(0.1, 1))
            if old.process.is_paused:
                old.give_up()
                self._given_up.append(old)
                scene.outside.call_later(scene.random.uniform(0.01, 1), old.process.wake)
            self._start_worker()
