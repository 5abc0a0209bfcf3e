"""Runs a server in this process, and drives a stack on it through python-heatclient, naming resources by path."""

import json
import threading
import time
import uuid
from contextlib import suppress

import openstack
from heatclient import exc
from keystoneauth1.session import Session
from keystoneauth1.token_endpoint import Token
from msgspec.structs import replace

from stoker.api.heat_dialect import HeatDialect
from stoker.api.metrics import Metrics
from stoker.api.server import for_stacks, guests_url, listen
from stoker.sandbox import DEFAULT_PROJECT
from stoker.service.server.core.context import ServerSettings
from stoker.service.server.server import StackServer

SETTINGS = ServerSettings(allow_abandon=True, hidden_tags=frozenset({"hidden"}))

_LONGEST_SECONDS = 300


def eventually(probe):
    """Polls until the probe gives something, and returns that."""
    deadline, pause = time.monotonic() + _LONGEST_SECONDS, 0.005
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.5)
    return found


class Served:
    """It keeps its port and its state when it is started again."""

    def __init__(self, cloud, state, clock):
        self._cloud, self.state, self._clock = cloud, state, clock
        self._port = 0
        self._thread = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}"

    def start(self, settings=SETTINGS, public_url=None):
        listener = listen("127.0.0.1", self._port, loopback_only=True)
        self._port = listener.getsockname()[1]
        settings, metrics = replace(settings, public_url=guests_url(listener, public_url)), Metrics()
        self.host = StackServer(
            self._cloud,
            self.state,
            settings,
            dialect=HeatDialect(),
            clock=self._clock,
            on_outcome=metrics.count_operation,
            on_watch_step=metrics.count_watch_step,
        )
        self.host.start()
        self._server = for_stacks(self.host, metrics, listener, public_url)
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def stop(self):
        if self._thread:
            self._server.stop()
            self._thread.join()
            self.host.stop()
            self._thread = None

    def restart(self, settings=SETTINGS, public_url=None):
        self.stop()
        self.start(settings, public_url)

    def connect(self, cloud_name):
        """An openstacksdk connection as a user of this cloud, such as `lab-admin`."""
        if cloud_name == "sandbox":
            endpoint = f"{self.url}/v1/{DEFAULT_PROJECT}"
            session = Session(auth=Token(endpoint, "any"))  # Finding a login plug-in by name takes longer than a test.
            return openstack.connection.Connection(session=session, orchestration_endpoint_override=endpoint)
        connection = openstack.connect(cloud_name)
        connection.config.config["orchestration_endpoint_override"] = f"{self.url}/v1/{connection.current_project_id}"
        return connection


class Stack:
    """Templates and files are given as data or as text. Other keywords are fields of the request's body."""

    def __init__(self, heat, name=None, stack_id=None):
        self.heat = heat
        self.name = name or f"t{uuid.uuid4().hex[:8]}"
        self.id = stack_id

    @property
    def address(self):
        """What heatclient takes for the stack, with no redirect."""
        return f"{self.name}/{self.id}"

    @property
    def path(self):
        return f"/stacks/{self.address}"

    def begin_create(self, template, files=None, **fields):
        self.id = self.heat.stacks.create(stack_name=self.name, **_body(template, files), **fields)["stack"]["id"]
        return self

    def create(self, template, files=None, expect="CREATE_COMPLETE", **fields):
        return self.begin_create(template, files, **fields).wait(expect)

    def begin_update(self, template=None, files=None, **fields):
        """Without a template this is a PATCH."""
        self.heat.stacks.update(self.address, existing=template is None, **_body(template, files), **fields)
        return self

    def update(self, template=None, files=None, expect="UPDATE_COMPLETE", **fields):
        return self.begin_update(template, files, **fields).wait(expect)

    def act(self, action, expect=None):
        """`check`, `suspend`, `resume`, `cancel_update` or `cancel_without_rollback`."""
        getattr(self.heat.actions, action)(self.address)
        return self.wait(expect or f"{action.upper()}_COMPLETE")

    def delete(self):
        with suppress(exc.HTTPNotFound):
            self.heat.stacks.delete(self.address)
            self.wait("DELETE_COMPLETE")

    def wait(self, expect):
        eventually(lambda: not self.status().endswith("IN_PROGRESS"))
        shown = self.show()
        assert shown.stack_status == expect, f"{shown.stack_status}: {shown.stack_status_reason}"
        return self

    def show(self, resolve_outputs=False):
        return self.heat.stacks.get(self.address, resolve_outputs=resolve_outputs)

    def status(self):
        return self.show().stack_status

    def outputs(self):
        return {it["output_key"]: it["output_value"] for it in self.show(resolve_outputs=True).outputs}

    def resources(self):
        """Every resource at every depth, by path."""
        by_stack = {}
        for it in self.heat.resources.list(self.address, nested_depth=32):
            by_stack.setdefault(_linked(it, "stack")[1], []).append(it)

        def walk(stack_id, prefix):
            for it in by_stack.pop(stack_id, ()):
                yield prefix + it.resource_name, it
                if nested := _linked(it, "nested"):
                    yield from walk(nested[1], f"{prefix}{it.resource_name}/")

        return dict(walk(self.id, ""))

    def ids(self):
        return {path: it.physical_resource_id for path, it in self.resources().items()}

    def statuses(self):
        return {path: it.resource_status for path, it in self.resources().items()}

    def nested(self, path):
        """A driver of the stack that this holder owns."""
        return Stack(self.heat, *_linked(self.resources()[path], "nested"))

    def mark(self, path, unhealthy=True, reason="marked by a test"):
        self.heat.resources.mark_unhealthy(*self._locate(path), unhealthy, reason)

    def signal(self, path, data):
        self.heat.resources.signal(*self._locate(path), data)

    def events(self, **query):
        """Oldest first."""
        return self.heat.events.list(self.address, sort_dir="asc", **query)

    def _locate(self, path):
        holder, _, name = path.rpartition("/")
        return (self.nested(holder) if holder else self).address, name


def _linked(resource, relation):
    """The name and id of the stack that a link leads to."""
    return next((it["href"].split("/")[-2:] for it in resource.links if it["rel"] == relation), None)


def _body(template, files):
    texts = {name: it if isinstance(it, str) else json.dumps(it) for name, it in (files or {}).items()}
    return {"template": template, "files": texts}
