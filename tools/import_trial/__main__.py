"""python -m tools.import_trial [--move-only], with the lab's environment. It stops at the first thing that is wrong.

It makes three projects of its own, touches no other, and removes them again.
"""

import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from subprocess import PIPE
from typing import Any
from urllib.parse import urlsplit

import openstack
import requests
import yaml
from openstack.connection import Connection

from stoker import Stoker
from tools.import_trial import templates
from tools.import_trial.tenants import Tenant, wait_until

_FEW, _MANY, _LONGEST_RATIO = 6, 60, 12


def expect(holds: object, what: str, found: object = "") -> None:
    print(f"{'ok' if holds else 'FAILED'}: {what}", flush=True)
    if not holds:
        sys.exit(f"{found}")


class Trial:
    def __init__(self, admin: Connection, tenants: Sequence[Tenant], folder: Path) -> None:
        self.admin, self.tenants, self.folder = admin, tenants, folder
        clouds = yaml.safe_load(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())
        clouds["clouds"] |= {it.name: {"auth": it.login, "region_name": "RegionOne"} for it in tenants}
        (folder / "clouds.yaml").write_text(json.dumps(clouds))
        self.environment = {**os.environ, "OS_CLIENT_CONFIG_FILE": str(folder / "clouds.yaml")}
        self.state = folder / "state.db"

    def start(self, *words: str) -> "subprocess.Popen[str]":
        command = [sys.executable, "-m", "stoker", *words]
        return subprocess.Popen(command, env=self.environment, stdout=PIPE, stderr=PIPE, text=True)

    def stoker(self, *words: str) -> tuple[int, Any]:
        out, err = (process := self.start(*words, "--json")).communicate()
        return process.returncode, json.loads(out) if out else err

    def import_words(self, state: Path) -> list[str]:
        projects = [word for it in self.tenants for word in ("--project", it.name)]
        return ["import", "--all", *projects, "--cloud", "lab-admin", "--state", str(state)]

    def fill_heat(self) -> str:
        """Returns a webhook. The first project's server loses its image and its flavor."""
        name = self.tenants[0].name
        image = self.admin.create_image(name, data=b"\0" * 1024, disk_format="raw", visibility="public")
        flavor = self.admin.create_flavor(name, ram=64, vcpus=1, disk=1)
        try:
            for tenant in self.tenants:
                tenant.create("base", template=templates.base())
            for tenant in self.tenants:
                tenant.settle()
                made_from = (name, name) if tenant.name == name else ("cirros", "m1.tiny")
                for stack, arguments in templates.stacks(*made_from).items():
                    tenant.create(stack, **arguments)
            for tenant in self.tenants:
                tenant.settle()
                gone = tenant.heat("GET", f"{tenant.address('lost')}/resources/gone")["resource"]
                tenant.cloud.network.delete_port(gone["physical_resource_id"])
        finally:
            self.admin.image.delete_image(image)
            self.admin.compute.delete_flavor(flavor)
        return str(self.tenants[0].heat("GET", "/stacks/scaling")["stack"]["outputs"][0]["output_value"])

    def objects(self) -> set[str]:
        clouds = [it.cloud for it in self.tenants]
        listings = (it for one in clouds for it in (one.compute.servers(), one.network.ports(), one.volume.volumes()))
        return {it.id for listing in listings for it in listing}

    def move(self) -> None:
        before, words = self.objects(), [*self.import_words(self.state), "--retire"]
        status, shown = self.stoker(*words, "--dry-run")
        expect(status == 0 and _outcomes(shown) == ["ready"] * 30, "a dry run finds 30 stacks ready", shown)
        expect(not self.state.exists(), "it makes no state")
        began = time.monotonic()
        status, shown = self.stoker(*words)
        is_moved = _outcomes(shown) == ["imported"] * 30 and all(it["retired"] for it in shown["stacks"])
        expect(status == 0 and is_moved, f"one command moves them, in {time.monotonic() - began:.0f} s", shown)
        expect(not any(it.stacks() for it in self.tenants), "Heat is left with no stack, root or nested")
        trusts = [it for one in self.tenants for it in self.admin.identity.trusts(trustor_user_id=one.user.id)]
        print(f"note: Heat has failed to delete {len(trusts)} of its trusts")  # It only logs that, and goes on.
        expect(self.objects() == before, "every server, port and volume is still there")
        expect(self.stoker(*words) == (0, {"dry_run": False, "stacks": []}), "a second run has nothing to do")

    @contextmanager
    def serving(self) -> Iterator[str]:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{free.getsockname()[1]}"
        words = ["serve", "--listen", address, "--cloud", "lab-alt", "--state", str(self.state), "--allow-abandon"]
        command = [sys.executable, "-m", "stoker", *words]
        with (self.folder / "server.log").open("w") as log:
            server = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        try:
            wait_until(lambda: _answers(f"http://{address}/"), "the server")
            yield f"http://{address}"
        finally:
            server.terminate()
            server.wait()

    def use(self, url: str, webhook: str) -> None:
        old = urlsplit(webhook)
        routed = f"{url}{old.path}?{old.query}"
        expect(requests.post(routed).status_code == 400, "Heat's webhook waits for its owner's first request")
        for tenant in self.tenants:
            as_owner = "--server", url, "--cloud", tenant.name
            names = ["base", *templates.stacks("", "")]
            listed = self.stoker("list", *as_owner)[1]["stacks"]
            expect(sorted(it["name"] for it in listed) == sorted(names), f"{tenant.name} sees its own ten", listed)
            plans = {name: _changes(self.stoker("plan", name, *as_owner)[1]) for name in names}
            wrong = {name: changes for name, changes in plans.items() if changes}
            expect(wrong == templates.ALREADY_WRONG, "its plans are empty, but for what was already wrong", wrong)
            for name in ("web", "nested"):
                plan = self.stoker("plan", name, "--parameter", f"password={templates.PASSWORD}", *as_owner)[1]
                expect(not _changes(plan), f"the right password changes nothing in {name}", plan)
        first, ports = self.tenants[0], len(list(self.tenants[0].cloud.network.ports()))
        status, found = self.stoker("check", "web", "--server", url, "--cloud", first.name)
        expect(status == 0, "a server whose image and flavor are gone is healthy, and so is its key pair", found)
        expect(requests.post(routed[:-4]).status_code == 401, "Heat's webhook is refused with another signature")
        expect(requests.post(routed).status_code == 200, "Heat's webhook is accepted")
        wait_until(lambda: len(list(first.cloud.network.ports())) == ports + 1, "the group's new member")
        print("ok: it scales the group")

    def go_back(self, url: str) -> None:
        """As the runbook says."""
        tenant, before = self.tenants[1], self.objects()
        for name in ("base", "web", "disk", "word", "nested"):
            ours = tenant.cloud.session.get(f"{url}/v1/{tenant.project.id}/stacks/{name}").json()["stack"]
            data = tenant.cloud.session.get(f"{ours['links'][0]['href']}/export").json()
            tenant.create(name, adopt_stack_data=json.dumps(data), files=data["files"], environment=data["environment"])
            tenant.settle()
            shown = tenant.heat("GET", tenant.address(name))["stack"]
            values = [[it["output_value"] for it in stack["outputs"]] for stack in (ours, shown)]
            expect(shown["stack_status"] == "ADOPT_COMPLETE" and values[0] == values[1], f"Heat adopts {name}", shown)
            status, forgotten = self.stoker("forget", name, "--yes", "--server", url, "--cloud", tenant.name)
            expect(status == 0, "Stoker forgets it", forgotten)
            tenant.heat("PATCH", tenant.address(name), {})
            wait_until(lambda: all(it["updated_time"] for it in tenant.stacks() if not it["parent"]), "Heat's update")
            tenant.settle()
        updated = {it["stack_status"] for it in tenant.stacks() if not it["parent"]}
        expect(updated == {"UPDATE_COMPLETE"}, "Heat can update them", tenant.stacks())
        expect(self.objects() == before, "the way back replaces no server, port or volume")

    def measure(self) -> None:
        """Each size is imported into a new state, in this process, so that the start of Python does not count."""
        os.environ["OS_CLIENT_CONFIG_FILE"], costs = self.environment["OS_CLIENT_CONFIG_FILE"], {}
        for made, count in ((0, _FEW), (_FEW, _MANY)):
            for number in range(made, count):
                self.tenants[number % 3].create(f"cheap{number}", template=templates.cheap())
            for tenant in self.tenants:
                tenant.settle()
            with Stoker("lab-admin", self.folder / f"state{count}.db") as stoker, _counting_calls() as calls:
                began = time.monotonic()
                results = stoker.import_all(projects=[it.name for it in self.tenants])
                costs[count] = seconds, _ = time.monotonic() - began, len(calls)
            is_whole = [it.outcome for it in results] == ["imported"] * count
            expect(is_whole, f"{count} stacks take {seconds:.1f} s and {len(calls)} calls", results)
        longer, more = (many / few for few, many in zip(costs[_FEW], costs[_MANY], strict=True))
        growth = f"ten times as many take {longer:.1f} times as long, and {more:.1f} times the calls"
        expect(max(longer, more) <= _LONGEST_RATIO, growth)

    def survive_a_kill(self) -> None:
        words = [*self.import_words(self.folder / "killed.db"), "--retire"]
        killed = self.start(*words)
        assert killed.stdout
        killed.stdout.readline()
        killed.kill()
        killed.communicate()
        status, shown = self.stoker(*words)
        listed = self.stoker("list", "--cloud", "lab-admin", "--state", str(self.folder / "killed.db"))[1]["stacks"]
        is_done = status == 0 and len(listed) == _MANY and not any(it.stacks() for it in self.tenants)
        expect(is_done, f"after a SIGKILL, the same command moves the other {len(shown['stacks'])}", shown)


@contextmanager
def _counting_calls() -> Iterator[list[logging.LogRecord]]:
    """urllib3 logs each request."""
    log, handler = logging.getLogger("urllib3.connectionpool"), BufferingHandler(sys.maxsize)
    handler.addFilter(lambda record: '"%s %s %s"' in str(record.msg))
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)


def _outcomes(shown: Any) -> list[str]:
    return [it["outcome"] for it in shown.get("stacks", ())]


def _changes(plan: Any) -> dict[str, str]:
    if "changes" not in plan:
        sys.exit(f"The plan is refused: {plan}")
    return {it["path"]: it["action"] for it in plan["changes"] if it["action"] != "keep"}


def _answers(url: str) -> bool:
    with suppress(requests.ConnectionError):
        return requests.get(url) is not None
    return False


def main() -> None:
    admin, run = openstack.connect("lab-admin"), uuid.uuid4().hex[:6]
    with ExitStack() as cleaning:
        tenants = []
        for letter in "abc":
            tenants.append(tenant := Tenant(admin, f"import-{run}-{letter}"))
            cleaning.callback(tenant.remove)
        trial = Trial(admin, tenants, Path(cleaning.enter_context(tempfile.TemporaryDirectory())))
        if "--move-only" not in sys.argv:
            trial.measure()
            trial.survive_a_kill()
        webhook = trial.fill_heat()
        trial.move()
        with trial.serving() as url:
            trial.use(url, webhook)
            trial.go_back(url)


if __name__ == "__main__":
    main()
