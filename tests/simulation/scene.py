"""All that one run takes place in: time, the store, the cloud and the processes, and the record of what occurs."""

import hashlib
from collections import Counter
from contextlib import contextmanager
from random import Random

from stoker.sandbox import Sandbox
from tests.simulation.broken import Broken
from tests.simulation.faults import Faults
from tests.simulation.guests import Guests
from tests.simulation.losses import OWNER, Oracle
from tests.simulation.shown_plans import ShownPlans
from tests.simulation.timeline import Process, Timeline
from tests.simulation.wire import Network

_TRUSTED_SECONDS = 1


class Scene:
    def __init__(self, state, seed):
        state.empty()
        self.store, self.folder = state.store, state.folder
        self.random = Random(seed)
        self.timeline = Timeline(self.random)
        duration, self.soft_deletes = self.random.choice([0.01, 0.03, 0.1]), self.random.random() < 0.3
        self.sandbox = Sandbox(
            now=self.timeline.now, seed=seed, duration=duration, soft_delete=self.soft_deletes, user=OWNER
        )
        self.oracle = Oracle(self)
        self.outside = Process(self.timeline, "outside")
        """Runs the cloud, the guests, the users and a server's door. It meets no fault."""
        self.faults = Faults(self)
        self.network = Network(self)
        self.guests = Guests(self)
        self.shown_plans = ShownPlans(self)
        self.occurred = Counter()
        self.history = []
        self.traced = []
        self._processes = [self.outside]
        self._runner = self.outside
        self._overtaken = None, 0

    def spawn(self, name):
        self._processes.append(process := Process(self.timeline, f"{name} {len(self._processes)}"))
        return process

    def own_random(self):
        return Random(self.random.getrandbits(64))

    def play(self, coroutine):
        try:
            self.timeline.run(self.outside.create_task(coroutine))
        finally:
            for process in self._processes:
                process.kill()
            self.timeline.drain()
            self.sandbox.close()

    @contextmanager
    def operation(self):
        """Faults are set on what this gives, and end with it."""
        self.oracle.begin()
        self.faults = faults = Faults(self)
        yield faults
        self.faults = Faults(self)
        self.shown_plans.judge_new_writes()

    def crash(self):
        self.tell(f"{self._runner.name} is killed")
        self._runner.kill()

    def take_over(self, process):
        self.trace(f"{process.name} takes the root")
        # In a cluster its lost lease would stop it. Here it goes on until it next checks the epoch.
        self._overtaken = None if self._runner.is_paused else self._runner, self.timeline.elapsed + _TRUSTED_SECONDS
        self._runner = process

    def acts(self, process, what):
        """Only the last process to have taken the root may commit, or write to the cloud."""
        self.trace(f"{process.name} {what}")
        awake, until = self._overtaken
        is_excused = process is awake and what.startswith("sends") and self.timeline.elapsed <= until
        if process is not self._runner and not is_excused:
            self.timeline.escaped.append(Broken(f"{process.name} {what}, though {self._runner.name} has the root"))

    def occur(self, group, kind, detail=""):
        self.occurred[group, kind] += 1
        if detail:
            self.tell(f"{group}: {kind}: {detail}")

    def tell(self, text):
        self.trace(text)
        self.history.append(self.traced[-1])

    def trace(self, text):
        text = text.replace(f"{self.folder}/", "")  # Messages name templates by their path, which differs for each run.
        self.traced.append(f"{self.timeline.elapsed:9.3f}  {text}")

    def digest(self):
        return hashlib.sha256("\n".join(self.traced).encode()).hexdigest()[:16]
