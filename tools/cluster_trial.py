"""Has a cluster create and delete many stacks while its workers are killed and PostgreSQL is restarted.

Usage: python -m tools.cluster_trial [STACKS]. What the stacks have made is counted in the sandbox, not in the state.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import requests

from stoker.sandbox import Sandbox
from tools import postgres

CLIENTS = 20
UNITS = 3
KILL_SECONDS = 5
PATIENCE_SECONDS = 900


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

    def server(self) -> Process:
        return self._start("serve", "--listen", "127.0.0.1:0")

    def worker(self) -> Process:
        return self._start("worker")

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
    """Works on one stack. It goes from server to server, and asks again after a 503."""

    def __init__(self, name: str, servers: list[str]) -> None:
        self.name = name
        self.unavailable = 0
        self._servers = servers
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
        while True:
            self._servers = [*self._servers[1:], self._servers[0]]
            url = f"{self._servers[0]}/v1/sandbox/stacks{path}"
            reply = requests.request(method, url, json=body or None, timeout=PATIENCE_SECONDS)
            if reply.status_code in expected:
                return reply
            if reply.status_code != 503:
                raise RuntimeError(f"{method} {url}: {reply.status_code} {reply.text}")
            self.unavailable += 1
            time.sleep(0.5)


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
    def __init__(self, cluster: Cluster, database: postgres.Postgres, stacks: int) -> None:
        self._cluster, self._database = cluster, database
        servers, self._workers = [cluster.server(), cluster.server()], [cluster.worker(), cluster.worker()]
        self._clients = [Client(f"stack-{number}", [it.url for it in servers]) for number in range(stacks)]
        self._counts = Counter[str]()

    def run(self) -> bool:
        kinds = ("port", "volume", "server")
        wanted = Counter({(kind, client.name): UNITS for client in self._clients for kind in kinds})
        created = self._phase(Client.create, "CREATE_COMPLETE", wanted)
        deleted = self._phase(Client.delete, "DELETE_COMPLETE", Counter())
        logs = "".join(process.log for process in self._cluster.processes)
        self._counts["jobs taken over"] = logs.count("its worker is gone")
        self._counts["answers of 503"] = sum(client.unavailable for client in self._clients)
        print(json.dumps(self._counts))
        return created and deleted

    def _phase(self, ask: Callable[[Client], None], goal: str, wanted: Counter[tuple[str, str]]) -> bool:
        began = time.monotonic()
        outcomes = self._amid_faults(ask)
        seconds, found = round(time.monotonic() - began), self._cluster.objects()
        counts = {"objects": found.total(), "missing": (wanted - found).total(), "extra": (found - wanted).total()}
        print(json.dumps({**outcomes, **counts, "seconds": seconds}), flush=True)
        return outcomes.keys() == {goal} and found == wanted

    def _amid_faults(self, ask: Callable[[Client], None]) -> Counter[str]:
        """Every stack is asked for before any is waited for. PostgreSQL goes away twice while the requests come in."""
        outages = [(1 / 3, "restarts", self._database.stop), (2 / 3, "crashes", self._database.kill)]
        threads, began = ThreadPoolExecutor(CLIENTS), time.monotonic()
        asked = [threads.submit(ask, client) for client in self._clients]
        ended = [threads.submit(_outcome, *each) for each in zip(self._clients, asked, strict=True)]
        next_kill = began + KILL_SECONDS
        while not all(it.done() for it in ended):
            time.sleep(0.1)
            if time.monotonic() > began + PATIENCE_SECONDS:
                raise TimeoutError
            if outages and sum(it.done() for it in asked) >= outages[0][0] * len(asked):
                _, what, end = outages.pop(0)
                self._wait_for_workers()
                end()
                self._database.start()
                self._counts[f"{what} of PostgreSQL"] += 1
            if time.monotonic() > next_kill:
                self._wait_for_workers()
                self._workers.pop(0).kill()
                self._workers.append(self._cluster.worker())
                self._counts["workers killed"] += 1
                next_kill = time.monotonic() + KILL_SECONDS
        return Counter(it.result() for it in ended)

    def _wait_for_workers(self) -> None:
        """A process that finds no PostgreSQL at its start does not start."""
        for worker in self._workers:
            worker.ready()


def _outcome(client: Client, asked: Future[None]) -> str:
    asked.result()
    return client.outcome()


def main(stacks: str = "200") -> int:
    folder = Path(tempfile.mkdtemp(prefix="stoker-cluster-"))
    print(f"The logs and the sandbox are in {folder}", flush=True)
    with postgres.temporary() as database, closing(Cluster(folder, database.new_database())) as cluster:
        is_clean = Trial(cluster, database, int(stacks)).run()
    print("Every request completed, with no leak and no duplicate." if is_clean else "The trial failed.")
    return int(not is_clean)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) < 3 else __doc__)
