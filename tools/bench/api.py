"""Times any Heat API on the lab through python-heatclient, and starts Stoker's."""

import json
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import openstack
from heatclient.client import Client

from tools.bench import workloads
from tools.bench.commands import STOKER
from tools.bench.timing import Seconds, timed

_SHORTEST_PAUSE = 0.02


class Server(NamedTuple):
    url: str
    pid: int

    def peak_memory(self) -> float:
        """In MiB."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


@contextmanager
def serving(cloud: str = "lab-alt") -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [STOKER, "serve", "--json", "--cloud", cloud, "--listen", "127.0.0.1:0", "--state", "state.db"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log) as process:
            try:
                assert process.stdout
                yield Server(json.loads(process.stdout.readline())["url"], process.pid)
            finally:
                process.terminate()


def connect(server: Server | None = None, cloud: str = "lab") -> Any:
    """With no server, to the lab's Heat."""
    connection = openstack.connect(cloud)
    endpoint = server and f"{server.url}/v1/{connection.current_project_id}"
    return Client("1", session=connection.session, service_type="orchestration", endpoint_override=endpoint)


def many_stacks(server: Server | None) -> Seconds:
    """Each of 20 clients has 10 stacks, and waits for one before it turns to the next."""
    clients = [connect(server) for _ in range(20)]
    stacks = [[Stack(client, "flat:5") for _ in range(10)] for client in clients]
    with ThreadPoolExecutor(len(clients)) as threads:

        def on_all(step: Callable[[Stack], None]) -> None:
            list(threads.map(lambda own: list(map(step, own)), stacks))

        list(threads.map(lambda client: Stack(client, "flat:1").life(), clients))  # Nobody is timed while logging in.
        return timed({"create": partial(on_all, Stack.create), "delete": partial(on_all, Stack.delete)})


class Stack:
    def __init__(self, heat: Any, workload: str) -> None:
        files = workloads.templates(workload)
        self._heat = heat
        self._body = {"template": files.pop(workloads.TOP), "files": {it: json.dumps(files[it]) for it in files}}
        self._id = ""

    def life(self) -> Seconds:
        steps = self.create, self.preview, self.unchanged_update, self.list, self.delete
        return timed({step.__name__.replace("_", " "): step for step in steps})

    def create(self) -> None:
        began = time.monotonic()
        self._id = self._heat.stacks.create(stack_name=f"bench-{uuid.uuid4().hex[:8]}", **self._body)["stack"]["id"]
        self._await("CREATE", began)

    def preview(self) -> None:
        self._heat.stacks.preview_update(self._id, show_nested=True, **self._body)

    def unchanged_update(self) -> None:
        began = time.monotonic()
        self._heat.stacks.update(self._id, **self._body)
        self._await("UPDATE", began)

    def list(self) -> None:
        self._heat.resources.list(self._id, nested_depth=5)

    def delete(self) -> None:
        began = time.monotonic()
        self._heat.stacks.delete(self._id)
        self._await("DELETE", began)

    def show(self) -> Any:
        return self._heat.stacks.get(self._id, resolve_outputs=False)

    def _await(self, verb: str, began: float) -> None:
        """The pause grows, so that polling neither loads a slow engine nor rounds a quick one's time up."""
        while (stack := self.show()).stack_status != f"{verb}_COMPLETE":
            if stack.stack_status == f"{verb}_FAILED":
                sys.exit(stack.stack_status_reason)
            time.sleep(max(_SHORTEST_PAUSE, (time.monotonic() - began) / 50))
