"""Makes the calls of Tacker's v2 driver, as strictly as it does, and reads from each reply what it reads."""

import json
import re
import uuid
from dataclasses import dataclass
from datetime import datetime

import yaml

from tests.api.driver import eventually

# The default of its option `placement_az_resource_error`, and how it then finds the unit.
_ZONE_ERROR = re.compile(
    r"Resource CREATE failed: ResourceInError: resources\.(.*)\.(.*): (.*)|"
    r"Resource UPDATE failed: resources\.(.*): Resource CREATE failed: ResourceInError: resources\.(.*): (.*)"
)
_FAILED_UNIT = re.compile(r"resources\.((.*)-([0-9]+))")
_LAST_FAILURE = "resource_action=CREATE&resource_action=UPDATE&resource_status=FAILED&sort_dir=desc&limit=1"


class OperationFailed(Exception):
    @property
    def unit(self):
        """The one that Tacker would try in another zone."""
        found = _ZONE_ERROR.match(str(self)) and _FAILED_UNIT.search(str(self))
        return found and found[1]


@dataclass(frozen=True)
class Unit:
    """A server, and what Tacker learns of it. Stacks are `name/id`."""

    name: str
    server: str
    created: datetime
    stack: str
    holder: str | None
    group_stack: str | None
    ports: dict[str, str]
    volumes: dict[str, str]


class Vnf:
    def __init__(self, http, *, rollback=False):
        self.name = f"vnf-{uuid.uuid4()}"
        self.id = None
        self.rollback = rollback
        self._http = http

    @property
    def address(self):
        """Until an instantiate has succeeded, Tacker knows only the name."""
        return f"{self.name}/{self.id}" if self.id else self.name

    # Operations

    def instantiate(self, template, files, nfv):
        """After a failure this is the retry, which updates what is there."""
        texts = {name: yaml.safe_dump(it) for name, it in files.items()}
        fields = {"template": yaml.safe_dump(template), "files": texts, "parameters": {"nfv": nfv}}
        if self.show(self.name) is None:
            self._create(fields)
        else:
            self.patch(self.name, {"stack_name": self.name, **fields})
            self.id = self.show(self.name)["id"]

    def update(self, nfv=None, template=None):
        """Each is a merge patch on what the stack has."""
        fields = {}
        if nfv is not None:
            fields["parameters"] = {"nfv": merged(self.nfv(), nfv)}
        if template:
            fields["template"] = yaml.safe_dump(merged(self.template(self.address), template))
        self.patch(self.address, fields)

    def heal(self, unit, *, volumes=False):
        for name in [unit.name, *(unit.volumes if volumes else ())]:
            self.mark(unit.stack, name)
        self.update({})

    def heal_all(self):
        fields = {"parameters": {"nfv": self.nfv()}, "template": self.template(self.address)}
        fields["files"] = self._call("GET", f"/{self.address}/files", 200)
        self.terminate()
        self._create(fields)

    def terminate(self):
        self._call("DELETE", f"/{self.address}", 204, 404)
        self._wait(self.name, [None], ["DELETE_IN_PROGRESS", "DELETE_COMPLETE"], ["DELETE_FAILED"])

    def mark(self, stack, name):
        body = {"mark_unhealthy": True, "resource_status_reason": "marked by tacker"}
        self._call("PATCH", f"/{stack}/resources/{name}", 200, body=body)

    def patch(self, stack, fields):
        self._call("PATCH", f"/{stack}", 202, body=self._with_terms(fields))
        self._wait_for("UPDATE", stack)

    # Reading

    def show(self, stack):
        return self._call("GET", f"/{stack}", 200, 404).get("stack")

    def nfv(self):
        return json.loads(self.show(self.address)["parameters"]["nfv"])

    def template(self, stack):
        return self._call("GET", f"/{stack}/template", 200)

    def resource(self, stack, name):
        return self._call("GET", f"/{stack}/resources/{name}", 200)["resource"]

    def resources(self):
        return self._call("GET", f"/{self.address}/resources?nested_depth=2", 200)["resources"]

    def units(self):
        rows = self.resources()
        return [_unit(row, rows) for row in rows if row["resource_type"] == "OS::Nova::Server"]

    def ids(self):
        """Of every resource, by its holder and its name."""
        return {(it.get("parent_resource"), it["resource_name"]): it["physical_resource_id"] for it in self.resources()}

    def _create(self, fields):
        made = self._call("POST", "", 201, body=self._with_terms({"stack_name": self.name, **fields}))["stack"]["id"]
        self._wait_for("CREATE", f"{self.name}/{made}")
        self.id = made

    def _with_terms(self, fields):
        return {**fields, "timeout_mins": 20, **({"disable_rollback": False} if self.rollback else {})}

    def _wait_for(self, verb, stack):
        going, failed = [f"{verb}_IN_PROGRESS"], [f"{verb}_FAILED"]
        if self.rollback:
            going, failed = [*going, *failed, "ROLLBACK_IN_PROGRESS"], ["ROLLBACK_COMPLETE", "ROLLBACK_FAILED"]
        self._wait(stack, [f"{verb}_COMPLETE"], going, failed)

    def _wait(self, stack, complete, going, failed):
        def is_complete():
            shown = self.show(stack)
            status = shown and shown["stack_status"]
            assert status in [*complete, *going, *failed], shown["stack_status_reason"]
            if status in failed:
                raise OperationFailed(self._last_failure(stack) if self.rollback else shown["stack_status_reason"])
            return status in complete

        eventually(is_complete)

    def _last_failure(self, stack):
        (event,) = self._call("GET", f"/{stack}/resources/{self.name}/events?{_LAST_FAILURE}", 200)["events"]
        return event["resource_status_reason"]

    def _call(self, method, path, *expected, body=None):
        """keystoneauth follows a redirect with the same method and body."""
        options = {"json": body, "headers": {"Accept": "application/json"}}
        reply = self._http.request(method, f"/stacks{path}", **options)
        if reply.status_code == 302:
            reply = self._http.request(method, reply.headers["Location"], **options)
        assert reply.status_code in expected, reply.text
        return reply.json() if reply.text and reply.headers["Content-Type"] != "text/plain" else None


def merged(base, patch):
    """RFC 7396."""
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    changed = {key: merged(base.get(key), value) for key, value in patch.items() if value is not None}
    return {key: value for key, value in base.items() if key not in patch} | changed


def _unit(server, rows):
    def beside(type_):
        return [it for it in rows if it["resource_type"] == type_ and it.get("parent_resource") == holder_name]

    name, holder_name, holder = server["resource_name"], server.get("parent_resource"), _parent(server, rows)
    above = holder and _parent(holder, rows)
    return Unit(
        name=name,
        server=server["physical_resource_id"],
        created=datetime.fromisoformat(server["creation_time"]),
        stack=_stack_of(server),
        holder=holder_name,
        group_stack=_stack_of(holder) if above and above["resource_type"] == "OS::Heat::AutoScalingGroup" else None,
        ports=_ids(it for it in beside("OS::Neutron::Port") if name in it["required_by"]),
        volumes=_ids(beside("OS::Cinder::Volume")),
    )


def _ids(rows):
    return {it["resource_name"]: it["physical_resource_id"] for it in rows}


def _parent(row, rows):
    return next((it for it in rows if it["resource_name"] == row.get("parent_resource")), None)


def _stack_of(row):
    return next("/".join(link["href"].split("/")[-2:]) for link in row["links"] if link["rel"] == "stack")
