"""One suite of raw requests for the sandbox and for real OpenStack. Where they differ, the lab is right."""

import time
import uuid
from contextlib import ExitStack, closing
from functools import partial

import pytest

from stoker.cloud import Request
from stoker.sandbox import ADMIN_PROJECT, ALT_PROJECT, DEFAULT_PROJECT, Sandbox
from tests.colleague import colleague_in
from tests.support import session_of

PATIENCE = 600  # polls
MEMBER, COLLEAGUE, STRANGER, ADMIN = CALLERS = "member", "colleague", "stranger", "admin"
"""A member of the project, another member of it, a member of another project, and an administrator."""


class SandboxDoor:
    """Time passes only when a test waits, so a state in transition lasts until then."""

    def __init__(self):
        self.now = 1_800_000_000.0
        self.sandbox = Sandbox(now=lambda: self.now, seed=1)

    def send(self, caller, service, method, path, body, params, version, headers=None):
        project = {STRANGER: ALT_PROJECT, ADMIN: ADMIN_PROJECT}.get(caller, DEFAULT_PROJECT)
        who = {"project": project, "user": COLLEAGUE if caller == COLLEAGUE else None}
        who["headers"] = {"Accept": "application/json", **(headers or {})}
        reply = self.sandbox.request(service, method, path, body=body, params=params, version=version, **who)
        return reply.status, reply.body

    def pause(self):
        self.now += 1

    def close(self):
        self.sandbox.close()


class LabDoor:
    def __init__(self, name):
        self.name, self.sessions, self.opened = name, {}, ExitStack()

    def connect(self, caller):
        import openstack

        if caller == COLLEAGUE:
            return openstack.connect(load_envvars=False, **self.opened.enter_context(colleague_in(self.name)))
        return openstack.connect(self.name + {MEMBER: "", STRANGER: "-alt", ADMIN: "-admin"}[caller])

    def send(self, caller, service, method, path, body, params, version, headers=None):
        if caller not in self.sessions:
            self.sessions[caller] = session_of(self.opened.enter_context(self.connect(caller)))
        reply = self.sessions[caller].send(Request(service, method, path, params, body, version, headers or {}))
        return reply.status, reply.body

    def pause(self):
        time.sleep(0.3)

    def close(self):
        self.opened.close()


class Service:
    """One service as one caller sees it. Every call states the status that it expects."""

    def __init__(self, door, name, undo, caller=MEMBER):
        self.door, self.undo = door, undo
        self.send = partial(door.send, caller, name)
        self.get, self.put, self.post, self.delete = (partial(self.ask, m) for m in ("GET", "PUT", "POST", "DELETE"))
        if caller == MEMBER:
            self.colleague, self.stranger, self.admin = (Service(door, name, undo, it) for it in CALLERS[1:])

    def ask(self, method, path, body=None, *, expect=200, version=None, headers=None, **params):
        status, reply = self.send(method, path, body, params, version, headers)
        if method == "POST" and status < 300 and status != expect and path.count("/") == 1:
            self.remove_later(path, unwrap(reply))
        assert status == expect, f"{method} {path} {body}: {reply}"
        return reply

    def show(self, path, **options):
        return unwrap(self.get(path, **options))

    def ids(self, path, **options):
        return [item["id"] for item in unwrap(self.get(path, **options))]

    def make(self, path, body, *, expect, version=None):
        """Create an object, which is deleted when the test or the fixture ends."""
        made = unwrap(self.post(path, body, expect=expect, version=version))
        self.remove_later(path, made)
        return made

    def remove_later(self, path, made):
        self.undo.callback(self.remove, f"{path}/{made.get('id') or made['name']}")

    def remove(self, path, **params):
        self.until(lambda: self.send("DELETE", path, None, params, None)[0] in (202, 204, 404))
        self.until(lambda: self.send("GET", path, None, {}, None)[0] == 404)

    def until(self, condition):
        for _ in range(PATIENCE):
            if condition():
                return
            self.door.pause()
        pytest.fail("The cloud did not get there in time.")

    def settle(self, path, status, version=None):
        """Wait until an object has a status, and no task in hand."""

        def there():
            seen = self.show(path)
            assert seen["status"].lower() != "error" or status.lower() == "error", seen
            return seen["status"] == status and not seen.get("OS-EXT-STS:task_state")

        self.until(there)
        return self.show(path, version=version)


def unwrap(reply):
    return next(value for key, value in reply.items() if not key.endswith("_links"))


class Cloud:
    def __init__(self, door, undo):
        self.undo = undo
        self.service = partial(Service, door, undo=undo)
        self.nova, self.neutron, self.cinder, self.glance = map(
            self.service, ("compute", "network", "block-storage", "image")
        )

    @staticmethod
    def name():
        return f"contract-{uuid.uuid4().hex[:12]}"

    def seeded(self, name):
        return (
            self.glance.ids("/images", name=name)[0]
            if name == "cirros"
            else self.neutron.ids("/networks", name=name)[0]
        )

    def add(self, kind, expect=201, **fields):
        """Ask Neutron for an object."""
        path = f"/{kind.replace('_', '-')}s"
        return (self.neutron.make if expect == 201 else self.neutron.post)(path, {kind: fields}, expect=expect)

    def change(self, kind, made, expect=200, **fields):
        return unwrap(self.neutron.put(f"/{kind.replace('_', '-')}s/{made['id']}", {kind: fields}, expect=expect))

    def subnet(self, cidr="192.168.7.0/24", **fields):
        """A subnet on a network of its own."""
        network = self.add("network", name=self.name())
        return self.add("subnet", network_id=network["id"], cidr=cidr, ip_version=6 if ":" in cidr else 4, **fields)

    def volume(self, **fields):
        made = self.cinder.make("/volumes", {"volume": {"size": 1, "name": self.name(), **fields}}, expect=202)
        return self.cinder.settle(f"/volumes/{made['id']}", "available")

    def server_request(self, **fields):
        return {"name": self.name(), "flavorRef": "1", "imageRef": self.seeded("cirros"), "networks": "none", **fields}

    def boot(self, hints=None, **fields):
        """Ask for a server, and return its path."""
        body = {"server": self.server_request(**fields), "os:scheduler_hints": hints or {}}
        return f"/servers/{self.nova.make('/servers', body, expect=202, version='2.85')['id']}"


@pytest.fixture(scope="session")
def door(request):
    name = request.config.getoption("--cloud", "sandbox")
    with closing(SandboxDoor() if name == "sandbox" else LabDoor(name)) as opened:
        yield opened


@pytest.fixture
def cloud(door):
    with ExitStack() as undo:
        yield Cloud(door, undo)


@pytest.fixture(scope="module")
def shared_cloud(door):
    """For objects that a module's tests share."""
    with ExitStack() as undo:
        yield Cloud(door, undo)
