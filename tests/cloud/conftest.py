import asyncio
import heapq
from itertools import count

import pytest

from stoker.cloud import NETWORKS, SERVERS, Cloud, SandboxTransport
from stoker.sandbox import Sandbox


class Bench:
    """A sandbox and a cloud on it, with a clock that jumps ahead whenever every task is asleep."""

    def __init__(self, **settings):
        self._time, self._sleepers, self._order = 0.0, [], count()
        self.sandbox = Sandbox(now=self.now, **settings)
        self.cloud = Cloud(SandboxTransport(self.sandbox, self), self)
        self.runner = asyncio.Runner()

    def now(self):
        return self._time

    async def sleep(self, seconds):
        alarm = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (self._time + seconds, next(self._order), alarm))
        await alarm

    def run(self, work):
        return self.run_all([work])[0]

    def run_all(self, works, **options):
        async def drive():
            outcome = asyncio.gather(*works, **options)
            while not outcome.done():
                for _ in range(20):
                    await asyncio.sleep(0)
                if self._sleepers and not outcome.done():
                    self._wake()
            return outcome.result()

        return self.runner.run(drive())

    def _wake(self):
        due = self._sleepers[0][0]
        while self._sleepers and self._sleepers[0][0] == due:
            *_, alarm = heapq.heappop(self._sleepers)
            if not alarm.done():
                self._time = due
                alarm.set_result(None)

    def networks(self, *names):
        return self.run_all([self.cloud.create(NETWORKS, {"name": name}) for name in names])

    def servers(self, *names):
        image = self.run(self.cloud.resolve("glance.image", "cirros"))
        fields = {"flavorRef": "1", "imageRef": image, "networks": "none"}
        made = [
            self.cloud.post("compute", SERVERS.path, {"server": {"name": name, **fields}}, version="2.37")
            for name in names
        ]
        return [reply["server"]["id"] for reply in self.run_all(made)]

    def calls(self):
        """Those made since this was last asked."""
        made = [f"{call.method} {call.path}" for call in self.sandbox.calls]
        self.sandbox.calls.clear()
        return made


@pytest.fixture
def make_bench():
    benches = []

    def make(**settings):
        benches.append(Bench(**settings))
        return benches[-1]

    yield make
    for bench in benches:
        bench.runner.close()
        bench.sandbox.close()


@pytest.fixture
def bench(make_bench):
    return make_bench()
