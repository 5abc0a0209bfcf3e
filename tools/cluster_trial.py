"""Has a cluster create and delete many stacks amid kills, restarts of PostgreSQL, network cuts and new keys.

Usage: python -m tools.cluster_trial [STACKS]. What the stacks have made is counted in the sandbox, not in the state.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from typing import Any

import psycopg
import requests

from stoker.sandbox import Sandbox
from tools import postgres
from tools.relay import Relay

CLIENTS = 20
UNITS = 3
KILL_SECONDS = 5
FEWEST_CUT_OFF = 3
CUT_SECONDS = 30
"""Longer than a lease, and than a transaction may be idle."""
PATIENCE_SECONDS = 900

# The other locks are those for replacing stalled jobs, and for migrating the queue.
_LOCKS_OF_STACKS = """
    SELECT client_port, classid, objid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid::bigint NOT IN (x'737461'::bigint, x'71'::bigint)
"""


class Process:
    """A `stoker serve` or `stoker worker`."""

    def __init__(self, words: list[str], env: dict[str, str], log: Path) -> None:
        self._log = log
        self._announced: dict[str, Any] = {}
        with log.open("w") as file:
            command = [sys.executable, "-m", "stoker", *words, "--json"]
            self.popen = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=file)

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def url(self) -> str:
        return self.ready()._announced["url"]

    def ready(self) -> "Process":
        self._announced = self._announced or json.loads(self.popen.stdout.readline())
        return self

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()
        self.popen.stdout.close()


class Cluster:
    """Processes that share a state and a sandbox. Close it."""

    def __init__(self, folder: Path, state: str) -> None:
        self.processes: list[Process] = []
        self._folder = folder
        self._sandbox = folder / "sandbox-state.db"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("STOKER_", "OS_"))} | {
            "STOKER_CLOUD": "sandbox",
            "STOKER_STATE": state,
            "STOKER_KEY_FILE": str(folder / "state.db.key"),
            "STOKER_SANDBOX": str(self._sandbox),
        }

    def server(self, address: str = "127.0.0.1:0") -> Process:
        return self._start("serve", "--listen", address)

    def worker(self, *options: str) -> Process:
        return self._start("worker", *options)

    def command(self, *words: str) -> dict[str, Any]:
        done = subprocess.run([sys.executable, "-m", "stoker", *words, "--json"], env=self.env, stdout=subprocess.PIPE)
        if done.returncode:
            raise RuntimeError(f"stoker {' '.join(words)}: {done.stdout.decode()}")
        return json.loads(done.stdout)

    def rotate_key(self) -> int:
        """Returns the number of records. Only processes that start from now on have the new key."""
        rotated = self.command("state", "rotate-key", "--to", f"{self.env['STOKER_KEY_FILE']}.next")
        self.env["STOKER_KEY_FILE"] = rotated["key_file"]
        return rotated["records"]

    def objects(self) -> Counter[tuple[str, str]]:
        """What has been made in the sandbox, by kind and name."""
        with closing(Sandbox(self._sandbox)) as sandbox:
            return Counter((it.kind, it.name) for it in sandbox.objects() if not it.seeded)

    def close(self) -> None:
        for process in self.processes:
            process.kill()

    def _start(self, *words: str) -> Process:
        self.processes.append(Process(list(words), self.env, self._folder / f"{len(self.processes)}.log"))
        return self.processes[-1]


class Client:
    """Works on one stack. It goes from server to server, and asks again after a 503 or a lost connection."""

    def __init__(self, name: str, servers: list[str], is_over: Event) -> None:
        self.name = name
        self.unavailable = 0
        self._servers, self._is_over = servers, is_over
        self._path = ""

    def create(self) -> None:
        # After a 503, the name may be taken by this client's own request.
        self._ask("POST", "", (201, 409), stack_name=self.name, **templates(self.name))
        self._path = f"/{self.name}/{self._ask('GET', f'/{self.name}', (200,)).json()['stack']['id']}"

    def delete(self) -> None:
        self._ask("DELETE", self._path, (204, 404))

    def outcome(self) -> str:
        while (status := self._ask("GET", self._path, (200,)).json()["stack"]["stack_status"]).endswith("PROGRESS"):
            time.sleep(1)
        return status

    def _ask(self, method: str, path: str, expected: tuple[int, ...], **body: Any) -> requests.Response:
        while not self._is_over.is_set():
            self._servers = [*self._servers[1:], self._servers[0]]
            url = f"{self._servers[0]}/v1/sandbox/stacks{path}"
            with suppress(requests.ConnectionError):  # The server is being restarted.
                reply = requests.request(method, url, json=body or None, timeout=PATIENCE_SECONDS)
                if reply.status_code in expected:
                    return reply
                if reply.status_code != 503:
                    raise RuntimeError(f"{method} {url}: {reply.status_code} {reply.text}")
                self.unavailable += 1
            time.sleep(0.5)
        raise RuntimeError("the trial is over")


def templates(name: str) -> dict[str, Any]:
    def hot(**resources: tuple[str, dict[str, Any]]) -> str:
        declared = {key: {"type": kind, "properties": properties} for key, (kind, properties) in resources.items()}
        return json.dumps({"heat_template_version": "2021-04-16", "resources": declared})

    host = {"name": name, "image": "cirros", "flavor": "m1.tiny", "networks": [{"port": {"get_resource": "nic"}}]}
    unit = hot(
        nic=("OS::Neutron::Port", {"name": name, "network": "private"}),
        disk=("OS::Cinder::Volume", {"name": name, "size": 1}),
        host=("OS::Nova::Server", host),
    )
    group = {"count": UNITS, "resource_def": {"type": "unit.yaml"}}
    return {"template": hot(units=("OS::Heat::ResourceGroup", group)), "files": {"unit.yaml": unit}}


class Trial:
    """Two servers, two workers that are killed in turn, and a third that reaches PostgreSQL through the relay."""

    def __init__(self, cluster: Cluster, database: postgres.Postgres, relay: Relay, stacks: int) -> None:
        self._cluster, self._database, self._relay = cluster, database, relay
        self._servers = [cluster.server(), cluster.server()]
        self._start_workers()
        self._is_over, urls = Event(), [it.url for it in self._servers]
        self._clients = [Client(f"stack-{number}", urls, self._is_over) for number in range(stacks)]
        self._counts = Counter[str]()

    def run(self) -> bool:
        kinds = ("port", "volume", "server")
        wanted = Counter({(kind, client.name): UNITS for client in self._clients for kind in kinds})
        try:
            created = self._phase(Client.create, "CREATE_COMPLETE", wanted, self._relay.drop_packets)
            deleted = self._phase(Client.delete, "DELETE_COMPLETE", Counter(), self._relay.swallow_bytes)
        finally:
            self._is_over.set()
        logs = "".join(process.log for process in self._cluster.processes)
        ends = Counter(re.findall(r"stack \S+ \S+ CREATE_COMPLETE", logs))
        self._counts["creates logged twice"] = ends.total() - len(ends)
        self._counts["jobs taken over"] = logs.count("its worker is gone")
        self._counts["answers of 503"] = sum(client.unavailable for client in self._clients)
        print(json.dumps(self._counts))
        return created and deleted

    def _phase(
        self, ask: Callable[[Client], None], goal: str, wanted: Counter[tuple[str, str]], cut: Callable[[], None]
    ) -> bool:
        began = time.monotonic()
        outcomes, of_the_cut = self._amid_faults(ask, cut)
        seconds, found = round(time.monotonic() - began), self._cluster.objects()
        counts = {"objects": found.total(), "missing": (wanted - found).total(), "extra": (found - wanted).total()}
        counts["records verified"] = self._cluster.command("state", "verify")["records"]
        print(json.dumps({**outcomes, **counts, "seconds": seconds, **of_the_cut}), flush=True)
        return outcomes.keys() == {goal} and found == wanted

    def _amid_faults(
        self, ask: Callable[[Client], None], cut: Callable[[], None]
    ) -> tuple[Counter[str], dict[str, int]]:
        """Every stack is asked for before any is waited for. The other faults come while the requests come in."""
        faults = [
            (1 / 5, lambda: self._outage("restarts", self._database.stop)),
            (2 / 5, lambda: self._outage("crashes", self._database.kill)),
            (3 / 5, self._rotate_key),
        ]
        threads, began = ThreadPoolExecutor(CLIENTS), time.monotonic()
        asked = [threads.submit(ask, client) for client in self._clients]
        ended = [threads.submit(_outcome, *each) for each in zip(self._clients, asked, strict=True)]
        next_kill, cutting = began + KILL_SECONDS, None
        while not (all(it.done() for it in ended) and (cutting is None or cutting.done())):
            time.sleep(0.1)
            if time.monotonic() > began + PATIENCE_SECONDS:
                raise TimeoutError
            if faults and sum(it.done() for it in asked) >= faults[0][0] * len(asked):
                self._wait_for_workers()
                faults.pop(0)[1]()
            elif not (faults or cutting) and len(self._stacks_beyond_the_relay()) >= FEWEST_CUT_OFF:
                cutting = ThreadPoolExecutor(1).submit(self._cut_off, cut)
            elif time.monotonic() > next_kill:
                self._wait_for_workers()
                self._workers.pop(0).kill()
                self._workers.append(self._cluster.worker())
                self._counts["workers killed"] += 1
                next_kill = time.monotonic() + KILL_SECONDS
        if cutting is None:
            raise RuntimeError("the worker beyond the relay had too few stacks to be cut off. Try more stacks.")
        return Counter(it.result() for it in ended), cutting.result()

    def _outage(self, what: str, end: Callable[[], None]) -> None:
        end()
        self._database.start()
        self._counts[f"{what} of PostgreSQL"] += 1

    def _rotate_key(self) -> None:
        """As docs/how-to/operations.md has it, by an operator who is slow to restart the processes."""
        self._counts["records sealed again"] += self._cluster.rotate_key()
        time.sleep(KILL_SECONDS)
        stale = [*self._servers, *self._workers, self._distant]
        for process in stale:
            process.popen.terminate()
        if any(statuses := [process.popen.wait(2 * CUT_SECONDS) for process in stale]):
            raise RuntimeError(f"the processes that had the old key exited with {statuses}")
        self._start_workers()
        self._servers = [self._cluster.server(it.url.removeprefix("http://")) for it in self._servers]
        self._counts["keys rotated"] += 1

    def _cut_off(self, cut: Callable[[], None]) -> dict[str, int]:
        """Raises unless the worker loses its stacks during the cut, and takes jobs again afterwards."""
        starts, began = self._distant.log.count("taking jobs"), time.monotonic()
        cut()
        held = self._stacks_beyond_the_relay()
        freed = _seconds_until(lambda: not held & self._locks(), CUT_SECONDS, "the cut-off worker kept its stacks")
        time.sleep(max(0, began + CUT_SECONDS - time.monotonic()))
        self._relay.mend()
        back = _seconds_until(
            lambda: self._distant.log.count("taking jobs") > starts, 4 * CUT_SECONDS, "it did not come back"
        )
        return {"stacks cut off": len(held), "seconds until free": freed, "seconds until back": back}

    def _stacks_beyond_the_relay(self) -> set[tuple[int, int, int]]:
        ports = self._relay.own_ports
        return {lock for lock in self._locks() if lock[0] in ports}

    def _locks(self) -> set[tuple[int, int, int]]:
        """Those of stacks, each as its holder's port and its key."""
        with psycopg.connect(self._cluster.env["STOKER_STATE"], autocommit=True) as connection:
            return set(connection.execute(_LOCKS_OF_STACKS))

    def _start_workers(self) -> None:
        relayed = self._cluster.env["STOKER_STATE"].replace(f":{self._database.port}/", f":{self._relay.port}/")
        self._distant = self._cluster.worker("--state", relayed).ready()  # First, so that it gets the waiting jobs.
        self._workers = [self._cluster.worker(), self._cluster.worker()]

    def _wait_for_workers(self) -> None:
        """A process that finds no PostgreSQL at its start does not start."""
        for worker in (*self._workers, self._distant):
            worker.ready()


def _seconds_until(is_so: Callable[[], bool], most: int, otherwise: str) -> int:
    began = time.monotonic()
    while not is_so():
        if time.monotonic() > began + most:
            raise TimeoutError(otherwise)
        time.sleep(0.5)
    return round(time.monotonic() - began)


def _outcome(client: Client, asked: Future[None]) -> str:
    asked.result()
    return client.outcome()


def main(stacks: str = "200") -> int:
    folder = Path(tempfile.mkdtemp(prefix="stoker-cluster-"))
    print(f"The logs and the sandbox are in {folder}", flush=True)
    with (
        postgres.temporary() as database,
        closing(Relay(database.port)) as relay,
        closing(Cluster(folder, database.new_database())) as cluster,
    ):
        is_clean = Trial(cluster, database, relay, int(stacks)).run()
    print("Every request completed, with no leak and no duplicate." if is_clean else "The trial failed.")
    return int(not is_clean)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) < 3 else __doc__)
