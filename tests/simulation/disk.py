"""The real store, as one simulated process reaches it."""

import sqlite3
from contextlib import closing

from stoker.model.records import Progress, Verb
from stoker.store import Store, StoreError, tables
from tests.simulation.faults import AFTER_COMMIT, BEFORE_COMMIT


class State:
    """One store for many runs, since making a store costs more than a run does."""

    def __init__(self, folder):
        self.folder = folder
        self.store = Store(folder / "state.db", folder / "key")
        self.store.prepare()

    def empty(self):
        with closing(sqlite3.connect(self.folder / "state.db")) as database, database:
            for table in ("roots", "events", *tables.OF_A_ROOT):
                database.execute(f"DELETE FROM {table}")

    def close(self):
        self.store.close()


class Disk:
    """The process may die on either side of a commit, and can do nothing once it has."""

    def __init__(self, scene, process):
        self._scene = scene
        self._process = process

    def __getattr__(self, name):
        self._require_life()
        return getattr(self._scene.store, name)

    def take(self, root, wanted=None, batch=None):
        self._reach(BEFORE_COMMIT)
        root = self._scene.store.take(root, wanted, batch)
        if batch:
            self._scene.oracle.note_commit(batch)
        self._scene.take_over(self._process)
        self._reach(AFTER_COMMIT)
        return root

    def write(self, holder, batch):
        self._reach(BEFORE_COMMIT)
        self._scene.store.write(holder, batch)
        self._scene.acts(self._process, f"commits {[(kind.__name__, key[:6]) for kind, key in batch.records]}")
        for event in batch.events:
            self._scene.trace(f"    {event.path or '(a stack)'} {event.status} {event.reason}")
            if event.progress is Progress.FAILED and event.verb is Verb.CREATE:
                self._scene.network.unreported.discard(event.id)
        self._scene.oracle.note_commit(batch)
        self._reach(AFTER_COMMIT)

    def _reach(self, point):
        self._require_life()
        self._scene.faults.reach(self._process, point)
        self._require_life()

    def _require_life(self):
        if not self._process.is_alive:
            raise StoreError("the process is dead")
