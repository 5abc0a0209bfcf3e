"""Sends SIGKILL to Stoker in the middle of a create on a real cloud, starts it again, and counts the damage.

Usage: crash_trial.py CLOUD {apply,serve} [TRIALS]. A server logs in as `CLOUD-alt`. Each trial kills later than the
one before. Every object has the same name, so nothing but its token tells a resumed create what is whose.
"""

import json
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openstack
from openstack.connection import Connection

UNITS = 6
OBJECTS = 3 * UNITS
PATIENCE_SECONDS = 300
STOKER = [sys.executable, "-m", "stoker"]


def templates(name: str) -> dict[str, str]:
    def hot(**resources: tuple[str, dict[str, Any]]) -> str:
        declared = {key: {"type": kind, "properties": properties} for key, (kind, properties) in resources.items()}
        return json.dumps({"heat_template_version": "2021-04-16", "resources": declared})

    host = {"name": name, "image": "cirros", "flavor": "m1.tiny", "networks": [{"port": {"get_resource": "nic"}}]}
    return {
        "root.yaml": hot(units=("OS::Heat::ResourceGroup", {"count": UNITS, "resource_def": {"type": "unit.yaml"}})),
        "unit.yaml": hot(
            nic=("OS::Neutron::Port", {"name": name, "network": "private"}),
            disk=("OS::Cinder::Volume", {"name": name, "size": 1}),
            host=("OS::Nova::Server", host),
        ),
    }


def wait_until(holds: Callable[[], object], pause: float = 0.02) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"Nothing came of {PATIENCE_SECONDS} s of waiting.")
        time.sleep(pause)


class Command:
    """`stoker apply`, which its user runs again."""

    def __init__(self, cloud: Connection, folder: Path, name: str) -> None:
        for file, text in templates(name).items():
            (folder / file).write_text(text)
        self._shared = [name, "--yes", "--cloud", cloud.config.name, "--state", str(folder / "state.db")]
        self._apply = [*STOKER, "apply", *self._shared, "-t", str(folder / "root.yaml")]
        self.process = subprocess.Popen(self._apply, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def resume(self) -> bool:
        return self._run(self._apply)

    def destroy(self) -> bool:
        return self._run([*STOKER, "destroy", *self._shared])

    def _run(self, command: list[str]) -> bool:
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            print(result.stderr, file=sys.stderr)
        return result.returncode == 0


class Server:
    """`stoker serve`, which is started again and asked for nothing."""

    def __init__(self, cloud: Connection, folder: Path, name: str) -> None:
        self._cloud, self._folder, self._name = cloud, folder, name
        self._start()
        files = templates(name)
        body = {"stack_name": name, "template": files.pop("root.yaml"), "files": files}
        self._id = cloud.session.post(self._stacks, json=body).json()["stack"]["id"]

    def resume(self) -> bool:
        self._start()
        return self._outcome() == "CREATE_COMPLETE"

    def destroy(self) -> bool:
        try:
            self._cloud.session.delete(f"{self._stacks}/{self._name}/{self._id}")
            return self._outcome() == "DELETE_COMPLETE"
        finally:
            self.process.terminate()
            self.process.communicate()

    def _start(self) -> None:
        options = ["--cloud", f"{self._cloud.config.name}-alt", "--state", str(self._folder / "state.db")]
        command = [*STOKER, "serve", "--json", "--listen", "127.0.0.1:0", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self._stacks = f"{json.loads(self.process.stdout.readline())['url']}/v1/{self._cloud.current_project_id}/stacks"

    def _outcome(self) -> str:
        def status() -> str:
            return self._cloud.session.get(f"{self._stacks}/{self._name}/{self._id}").json()["stack"]["stack_status"]

        wait_until(lambda: not status().endswith("IN_PROGRESS"), pause=0.5)
        return status()


def trial(cloud: Connection, door: type[Command | Server], kill_at: int) -> dict[str, int]:
    name = f"crash-{uuid.uuid4().hex[:8]}"

    def count() -> int:
        listings = cloud.compute.servers, cloud.network.ports, cloud.block_storage.volumes
        return sum(len(list(listing(name=name))) for listing in listings)

    with tempfile.TemporaryDirectory() as folder:
        stoker = door(cloud, Path(folder), name)
        wait_until(lambda: count() >= kill_at)
        was_running = stoker.process.poll() is None
        stoker.process.kill()
        stoker.process.communicate()
        resumed, objects = stoker.resume(), count()
        destroyed = stoker.destroy()
    time.sleep(3)  # A request of the killed process could still land.
    leaked = count()
    is_clean = was_running and resumed and destroyed and (objects, leaked) == (OBJECTS, 0)
    return {"killed at": kill_at, "objects": objects, "leaked": leaked, "clean": is_clean}


def main(cloud_name: str, door: str, trials: str = "10") -> int:
    cloud, total, clean = openstack.connect(cloud_name), int(trials), 0
    for number in range(total):
        result = trial(cloud, {"apply": Command, "serve": Server}[door], 1 + number * (OBJECTS - 2) // total)
        print(json.dumps(result), flush=True)
        clean += result["clean"]
    print(f"stoker {door}: {clean} of {total} trials resumed with no leak and no duplicate")
    return int(clean < total)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
