"""Short ways to write templates, to drive a stack, and to act on the cloud from outside."""

import asyncio
import json
import time
import uuid
from functools import cache

import yaml

from stoker import Source
from stoker.cloud import Request


def hot(resources, **sections):
    return {"heat_template_version": "2021-04-16", "resources": resources, **sections}


def res(type_, **properties):
    return {"type": type_, "properties": properties}


def ref(name):
    return {"get_resource": name}


def attr(*path):
    return {"get_attr": list(path)}


def param(name):
    return {"get_param": name}


def outputs(**values):
    return {name: {"value": value} for name, value in values.items()}


def server(**properties):
    given = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}], **properties}
    return res("OS::Nova::Server", **{name: value for name, value in given.items() if value is not None})


def port(**properties):
    return res("OS::Neutron::Port", **{"network": "private", **properties})


def volume(**properties):
    return res("OS::Cinder::Volume", **{"size": 1, **properties})


def dummy(**properties):
    return res("OS::Heat::TestResource", **properties)


def group(count, member, **properties):
    return res("OS::Heat::ResourceGroup", count=count, resource_def=member, **properties)


def actions(plan):
    """What the plan does, by path, leaving out what it keeps."""
    return {change.path: str(change.action) for change in plan.changes if change.action != "keep"}


def change(plan, path):
    return next(change for change in plan.changes if change.path == path)


def moved(before, after):
    """The paths whose ids differ."""
    return {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}


def _as_yaml(content):
    return yaml.dump(json.loads(json.dumps(content)), Dumper=yaml.CSafeDumper, sort_keys=False)


class QuickClock:
    """Real time, but that a sleep of up to a minute is over in a few milliseconds."""

    def __init__(self):
        self._skipped = 0

    def now(self):
        return time.time() + self._skipped

    async def sleep(self, seconds):
        until = self.now() + seconds
        await asyncio.sleep(seconds if seconds > 60 else min(seconds / 10, 0.005))
        self.skip(until - self.now())

    def skip(self, seconds):
        self._skipped += max(0, seconds)


class Stack:
    """One stack. Templates are given as data or text, and are written to files as a user's are."""

    def __init__(self, stoker, folder):
        self.stoker = stoker
        self.folder = folder
        self.name = f"t{uuid.uuid4().hex[:8]}"

    def source(self, template=None, files=None, parameters=None, environment=None):
        self.folder.mkdir(exist_ok=True)
        for name, content in {"top.yaml": template, "env.yaml": environment, **(files or {})}.items():
            if content is not None:
                text = content if isinstance(content, str) else _as_yaml(content)
                (self.folder / name).parent.mkdir(exist_ok=True)
                (self.folder / name).write_text(text)
        environments = [self.folder / "env.yaml"] if environment else []
        return Source(None if template is None else self.folder / "top.yaml", environments, parameters or {})

    def plan(self, template=None, files=None, parameters=None, environment=None, **options):
        return self.stoker.plan(self.name, self.source(template, files, parameters, environment), **options)

    def apply(self, template=None, files=None, parameters=None, environment=None, *, rollback=False, **options):
        """Plans and applies, and returns the plan."""
        plan = self.plan(template, files, parameters, environment, **options)
        self.stoker.apply(plan, rollback=rollback)
        return plan

    def heal(self, *paths, **options):
        plan = self.stoker.plan_heal(self.name, paths, **options)
        self.stoker.apply(plan)
        return plan

    def destroy(self):
        self.stoker.apply(self.stoker.plan_destroy(self.name))

    def check(self):
        """The findings, by path."""
        return {finding.path: str(finding.finding) for finding in self.stoker.check(self.name)}

    def mark(self, path, **options):
        self.stoker.mark(self.name, path, **options)

    def show(self):
        return self.stoker.show(self.name)

    def ids(self):
        return {resource.path: resource.id for resource in self.show().resources}

    def outputs(self):
        return dict(self.show().outputs)

    def events(self):
        return [(event.path, event.status) for event in self.stoker.events(self.name)]


# The service, the path, and the microversion.
KINDS = {
    "server": ("compute", "/servers", "2.79"),
    "keypair": ("compute", "/os-keypairs", None),
    "server_group": ("compute", "/os-server-groups", None),
    "flavor": ("compute", "/flavors", None),
    "volume": ("block-storage", "/volumes", None),
    "image": ("image", "/images", None),
    "network": ("network", "/networks", None),
    "subnet": ("network", "/subnets", None),
    "port": ("network", "/ports", None),
    "router": ("network", "/routers", None),
    "floatingip": ("network", "/floatingips", None),
    "security_group": ("network", "/security-groups", None),
    "security_group_rule": ("network", "/security-group-rules", None),
}


def session_of(connection):
    """Sends raw requests through an openstacksdk connection, also to services for which that has no proxy."""
    from stoker.cloud.session import Session

    return Session(connection.config, connection.session)


@cache
def _connect(name):
    import openstack

    return session_of(openstack.connect(name))


class Outside:
    def __init__(self, name, sandbox, clock):
        self.name, self._sandbox, self._clock = name, sandbox, clock
        self._at_first = {it.id for it in sandbox.objects()}
        self.may_stay = {"image", "backup"}
        """The kinds of object that a destroy leaves on purpose."""

    def request(self, service, method, path, body=None, version=None, headers=None, **params):
        """Returns the status and the body."""
        sent = {"params": params, "body": body, "version": version, "headers": headers or {}}
        if self.name == "sandbox":
            reply = self._sandbox.request(service, method, path, **sent)
        else:
            reply = _connect(self.name).send(Request(service, method, path, **sent))
        return reply.status, reply.body

    def get(self, kind, physical_id):
        """The object, or None."""
        service, path, version = KINDS[kind]
        status, body = self.request(service, "GET", f"{path}/{physical_id}", version=version)
        assert status in (200, 404), body
        return body.get(kind, body) if status == 200 else None

    def list(self, kind, **filters):
        service, path, version = KINDS[kind]
        detail = "/detail" if kind in ("server", "volume") else ""
        return self.request(service, "GET", path + detail, version=version, **filters)[1][f"{kind}s"]

    def id_of(self, kind, name):
        return next(it["id"] for it in self.list(kind) if it["name"] == name)

    def create(self, kind, **fields):
        return self._write(kind, "POST", "", {kind: fields})[kind]

    def update(self, kind, physical_id, **fields):
        self._write(kind, "PUT", f"/{physical_id}", {kind: fields})

    def act(self, server_id, action, status):
        self._write("server", "POST", f"/{server_id}/action", {action: None})
        self.until(lambda: self.get("server", server_id)["status"] == status)

    def delete(self, kind, physical_id):
        self._write(kind, "DELETE", f"/{physical_id}")
        self.until(lambda: self.get(kind, physical_id) is None)

    def until(self, holds):
        for _ in range(600):
            if holds():
                return
            self._clock.skip(0.2) if self.name == "sandbox" else time.sleep(0.2)
        raise TimeoutError

    def writes(self):
        """The sandbox's writes so far. On a real cloud, tests compare ids and revisions."""
        return [call for call in self._sandbox.calls if call[1] not in ("GET", "HEAD")]

    def leftovers(self):
        new = [it for it in self._sandbox.objects() if it.id not in self._at_first]
        return [(it.kind, it.name or it.id) for it in new if it.kind not in self.may_stay]

    def _write(self, kind, method, rest, body=None):
        service, path, version = KINDS[kind]
        status, reply = self.request(service, method, path + rest, body, version)
        assert status < 300, reply
        return reply
