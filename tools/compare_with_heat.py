"""Sends the same requests to a cloud's Heat and to a Stoker that it starts, and compares the replies.

Usage: compare_with_heat.py CLOUD. The server logs in as `CLOUD-alt`, and an admin as `CLOUD-admin`. Heat must allow
abandon and adopt. It compares statuses, error types, the kind of each field, and the values that clients branch on, and
fails on a difference that docs/reference/heat-compatibility.md does not list.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import openstack
import requests

LISTED = Path(__file__).parents[1] / "docs/reference/heat-compatibility.md"
EXACT = {"rel", "type", "Type", "NoEcho", "action", "status", "stack_status", "resource_action", "resource_status"}
EXACT |= {"resource_type", "output_key", "output_value", "disable_rollback", "timeout_mins", "count", "tags", "code"}
PROSE = {"explanation", "message"}
TEST = "OS::Heat::TestResource"


def hot(resources: dict[str, Any], **sections: Any) -> dict[str, Any]:
    return {"heat_template_version": "2021-04-16", "resources": resources, **sections}


CHILD = hot({"inner": {"type": TEST}}, parameters={"word": {"type": "string", "default": "w"}})
TEMPLATE = hot(
    {
        "leaf": {"type": TEST, "properties": {"value": {"get_param": "text"}}, "metadata": {"key": 1}},
        "child": {"type": "child.yaml", "depends_on": "leaf", "properties": {"word": "given"}},
        "group": {"type": "OS::Heat::ResourceGroup", "properties": {"count": 1, "resource_def": {"type": TEST}}},
    },
    description="To compare.",
    parameter_groups=[{"label": "All", "parameters": ["text"]}],
    parameters={
        "text": {"type": "string", "default": "a", "tags": ["t"], "constraints": [{"length": {"max": 9}}]},
        "number": {"type": "number", "default": 1, "constraints": [{"range": {"min": 0}, "description": "Few."}]},
        "items": {"type": "comma_delimited_list", "default": "a,b"},
        "data": {"type": "json", "default": {"a": 1}, "hidden": True},
        "flag": {"type": "boolean", "default": True},
    },
    outputs={"said": {"value": {"get_attr": ["leaf", "output"]}}},
)
INPUT = {"template": TEMPLATE, "files": {"child.yaml": json.dumps(CHILD)}, "parameters": {"text": "b"}}

BAD_FIELDS = {
    "no name": {"stack_name": None},
    "bad name": {"stack_name": "1 2"},
    "no template": {"template": None},
    "bad YAML": {"template": "a: ["},
    "bad version": {"template": {"heat_template_version": "1999-01-01"}},
    "unknown type": {"template": hot({"a": {"type": "OS::No::Such"}})},
    "unknown property": {"template": hot({"a": {"type": TEST, "properties": {"no": 1}}})},
    "unknown parameter": {"parameters": {"no": 1}},
    "unset parameter": {"template": hot({}, parameters={"p": {"type": "string"}})},
    "bad environment": {"environment": {"no": {}}},
    "bad timeout": {"timeout_mins": "soon"},
    "bad rollback": {"disable_rollback": "maybe"},
    "long tag": {"tags": "t" * 81},
    "converge": {"converge": True},
}


def fields(value: Any, path: str, key: str = "") -> Iterator[tuple[str, str]]:
    """Each field's path, with its kind or its exact value. The items of a list share a path."""
    if isinstance(value, dict):
        yield path, "map"
        for name, item in value.items():
            if name not in PROSE:
                yield from fields(item, f"{path}.{name.replace('.', '_')}", name)
    elif isinstance(value, list):
        yield path, "list"
        for item in value:
            yield from fields(item, path, key)
    else:
        yield path, json.dumps(value) if key in EXACT or value is None else type(value).__name__


class Side:
    """One server, and what it has answered."""

    def __init__(self, root: str, cloud: str) -> None:
        user, admin = openstack.connect(cloud), openstack.connect(f"{cloud}-admin")
        self.root, self.project = root, user.current_project_id
        self.token, self.admin_token = user.session.get_token(), admin.session.get_token()
        self.name = f"compare-{uuid.uuid4().hex[:8]}"
        self.seen: dict[str, dict[str, set[str]]] = {}

    def send(self, method: str, path: str, body: Any = None, token: str | None = None) -> requests.Response:
        url = path if "://" in path else f"{self.root}/v1/{self.project}{path}"
        headers = {"X-Auth-Token": self.token if token is None else token or None, "Accept": "application/json"}
        content = {"data": body} if isinstance(body, bytes) else {"json": body}
        return requests.request(method, url, headers=headers, allow_redirects=False, timeout=120, **content)

    def ask(self, label: str, method: str, path: str, body: Any = None, token: str | None = None) -> Any:
        reply = self.send(method, path, body, token)
        document = reply.json() if reply.content else None
        found = self.seen[label] = defaultdict(set)
        found["status"].add(str(reply.status_code))
        found["location"].add(re.sub(r".*/stacks/[^/]+/[^/?]+", "STACK", reply.headers.get("Location", "")))
        for field, kind in fields(document, "body"):
            found[field].add(kind)
        return document

    def settle(self, stack: str) -> None:
        """Heat may show the old status for a moment, so it has to hold for two polls."""
        calm = 0
        for _ in range(300):
            time.sleep(1)
            calm = 0 if "IN_PROGRESS" in self.send("GET", stack).json()["stack"]["stack_status"] else calm + 1
            if calm == 2:
                return
        raise TimeoutError(stack)


def ask_about_the_server(side: Side) -> None:
    for path in ("/", "/versions", "/v2", "/v1", "/v1/", "/nothing"):
        side.ask(f"discovery {path}", "GET", side.root + path)
    side.ask("no route but the project", "GET", "")
    side.ask("no token", "GET", "/stacks", token="")
    side.ask("bad token", "GET", "/stacks", token="bad")
    side.ask("other project", "GET", f"{side.root}/v1/other/stacks")
    side.ask("no route", "GET", "/nothing")
    side.ask("options", "OPTIONS", "/stacks")
    side.ask("wrong method", "PUT", "/stacks")
    side.ask("build info", "GET", "/build_info")
    side.ask("services", "GET", "/services")
    side.ask("services as admin", "GET", "/services", token=side.admin_token)


def ask_about_software(side: Side) -> None:
    def create(label: str, kind: str, body: dict[str, Any]) -> str:
        return side.ask(f"software {label}", "POST", f"/software_{kind}s", body)[f"software_{kind}"]["id"]

    variables = {"inputs": [{"name": "a", "type": "Number", "default": "3", "value": 4}], "outputs": [{"name": "b"}]}
    config_id = create("config", "config", {"name": side.name, "group": "script", "config": "true", **variables})
    order = {"server_id": side.name, "config_id": config_id}
    deployment_id = create("deployment", "deployment", order | {"action": "CREATE", "status": "IN_PROGRESS"})
    config, deployment = f"/software_configs/{config_id}", f"/software_deployments/{deployment_id}"
    side.ask("software bad input", "POST", "/software_configs", {"inputs": [{"no": 1}]})
    side.ask("software no config", "POST", "/software_deployments", order | {"config_id": "no"})
    side.ask("software no server", "POST", "/software_deployments", {"config_id": config_id})
    side.ask("software configs", "GET", "/software_configs?limit=1")
    side.ask("software deployments", "GET", f"/software_deployments?server_id={side.name}")
    side.ask("software metadata", "GET", f"/software_deployments/metadata/{side.name}")
    side.ask("software update", "PUT", deployment, {"status": "COMPLETE", "output_values": {"b": "c"}})
    side.ask("software config in use", "DELETE", config)
    bare = f"/software_deployments/{create('bare deployment', 'deployment', order)}"
    plain = f"/software_configs/{create('bare config', 'config', {})}"
    side.send("DELETE", bare)
    side.send("DELETE", plain)
    for kind, path in {"deployment": deployment, "config": config}.items():
        for label, method in {"show": "GET", "delete": "DELETE", "deleted": "GET"}.items():
            side.ask(f"software {label} {kind}", method, path)


def ask_about_the_language(side: Side) -> None:
    for query in ("name=.*TestR", "name=.*TestR&with_description=true", "support_status=bad", "name=["):
        side.ask(f"types {query}", "GET", f"/resource_types?{query}")
    for name in (TEST, "OS::Heat::RandomString", "OS::No::Such"):
        side.ask(f"schema {name}", "GET", f"/resource_types/{name}")
        for kind in ("hot", "cfn", "bad"):
            side.ask(f"type template {kind} {name}", "GET", f"/resource_types/{name}/template?template_type={kind}")
    side.ask("versions", "GET", "/template_versions")
    # Never with_condition_func: Heat then adds those functions to the version for good.
    for version in ("heat_template_version.wallaby", "bad"):
        side.ask(f"functions {version}", "GET", f"/template_versions/{version}/functions")
    for query in ("", "show_nested=true", "show_nested=bad", "ignore_errors=99001", "ignore_errors=bad"):
        side.ask(f"validate {query}".strip(), "POST", f"/validate?{query}", INPUT)
    side.ask("validate unknown type", "POST", "/validate", BAD_FIELDS["unknown type"])


def ask_badly(side: Side) -> None:
    for label, body in {"empty": b"", "not JSON": b"{x", "a list": b"[]"}.items():
        side.ask(f"create {label}", "POST", "/stacks", body)
    for label, changes in BAD_FIELDS.items():
        body = {"stack_name": side.name, "template": hot({})} | changes
        side.ask(f"create {label}", "POST", "/stacks", {key: it for key, it in body.items() if it is not None})
    side.ask("no such name", "GET", f"/stacks/{side.name}")
    side.ask("no such id", "GET", f"/stacks/{side.name}/{uuid.uuid4()}")


def read(side: Side, stack: str) -> None:
    name, stack_id = side.name, stack.rpartition("/")[2]
    arn = f"arn:openstack:heat::{side.project}:stacks/{name}/{stack_id}"
    for label, word in {"name": name, "id": stack_id, "ARN": arn, "part": f"{name}/resources"}.items():
        side.ask(f"redirect {label}", "GET", f"/stacks/{word}?a=b+c")
    queries = ("limit=1&with_count=true", "status=CREATE_COMPLETE", "tags=a,b", "not_tags=a", "limit=x", "sort_dir=x")
    for query in (*queries, "unknown=1", "global_tenant=true"):
        side.ask(f"list {query}", "GET", f"/stacks?name={name}&{query}")
    side.ask("list nested", "GET", f"/stacks?show_nested=true&owner_id={stack_id}")
    side.ask("list as admin", "GET", f"/stacks?name={name}", token=side.admin_token)
    side.ask("list global_tenant as admin", "GET", f"/stacks?name={name}&global_tenant=true", token=side.admin_token)
    side.ask("show", "GET", stack)
    side.ask("show unresolved", "GET", f"{stack}?resolve_outputs=false")
    parts = """template environment files outputs outputs/said outputs/no export snapshots/no
        resources resources?nested_depth=2 resources?with_detail=true resources?type=Group resources?status=FAILED
        resources?no=1 resources/leaf resources/leaf?with_attr=show resources/child resources/no
        resources/leaf/metadata resources/leaf/events resources/no/events resources/leaf/events/no
        events events?nested_depth=2 events?limit=1 events?limit=1&sort_dir=asc events?limit=1&marker=no
        events?resource_status=COMPLETE events?resource_status=CREATE_COMPLETE events?nested_depth=x"""
    for part in parts.split():
        side.ask(part, "GET", f"{stack}/{part}")
    event = side.send("GET", f"{stack}/resources/leaf/events").json()["events"][0]
    side.ask("event", "GET", event["links"][0]["href"])
    child = side.send("GET", f"{stack}/resources/child").json()["resource"]["links"][2]["href"]
    side.ask("show nested", "GET", child)
    side.ask("template nested", "GET", f"{child}/template")


def change(side: Side, stack: str) -> None:
    def settled(label: str, method: str, part: str, body: Any = None) -> Any:
        document = side.ask(label, method, stack + part, body)
        side.settle(stack)
        side.ask(f"show after {label}", "GET", stack)
        return document

    edited = TEMPLATE | {"resources": TEMPLATE["resources"] | {"group": {"type": TEST}, "new": {"type": TEST}}}
    side.ask("preview PUT", "PUT", f"{stack}/preview?show_nested=true", INPUT | {"template": edited})
    side.ask("preview PATCH", "PATCH", f"{stack}/preview", {"parameters": {"text": "c"}})
    side.ask("update no template", "PUT", stack, {})
    leaf = f"{stack}/resources/leaf"
    side.ask("mark", "PATCH", leaf, {"mark_unhealthy": True})
    side.ask("marked", "GET", leaf)
    side.ask("unmark", "PATCH", leaf, {"mark_unhealthy": "false"})
    side.ask("mark badly", "PATCH", leaf, {"no": 1})
    side.ask("mark nothing", "PATCH", f"{stack}/resources/no", {"mark_unhealthy": True})
    side.ask("signal", "POST", f"{leaf}/signal")
    side.ask("signal no hook", "POST", f"{leaf}/signal", {"unset_hook": "pre-create"})
    for action in ("no", "cancel_update", "cancel_without_rollback"):
        side.ask(f"action {action}", "POST", f"{stack}/actions", {action: None})
    settled("update PUT", "PUT", "", INPUT | {"parameters": {"text": "c"}})
    settled("update PATCH", "PATCH", "", {"tags": "c"})
    for action in ("check", "suspend", "resume"):
        settled(f"action {action}", "POST", "/actions", {action: None})
    snapshot = f"/snapshots/{settled('snapshot take', 'POST', '/snapshots', {'name': 'one'})['id']}"
    side.ask("snapshot list", "GET", f"{stack}/snapshots")
    side.ask("snapshot show", "GET", stack + snapshot)
    settled("snapshot restore", "POST", f"{snapshot}/restore")
    settled("snapshot delete", "DELETE", snapshot)


def live(side: Side) -> None:
    def create(label: str, body: dict[str, Any]) -> str:
        stack = side.ask(label, "POST", "/stacks", {"stack_name": side.name} | body)["stack"]["links"][0]["href"]
        side.settle(stack)
        return stack

    side.ask("preview new", "POST", "/stacks/preview", INPUT | {"stack_name": side.name})
    stack = create("create", INPUT | {"tags": "a,b", "timeout_mins": 5})
    side.ask("create again", "POST", "/stacks", INPUT | {"stack_name": side.name})
    read(side, stack)
    change(side, stack)
    side.ask("delete", "DELETE", stack)
    side.settle(stack)
    for part in ("", "/resources", "/outputs", "/template", "/events?limit=1"):
        side.ask(f"deleted {part or 'stack'}", "GET", stack + part)
    side.ask("delete again", "DELETE", stack)

    stack = create("create failing", {"template": hot({"a": {"type": TEST, "properties": {"fail": True}}})})
    side.ask("show failed", "GET", stack)
    side.ask("resources failed", "GET", f"{stack}/resources")
    side.send("PUT", stack, {"template": hot({"a": {"type": TEST}})})
    side.settle(stack)
    abandoned = side.ask("abandon", "DELETE", f"{stack}/abandon")
    side.settle(stack)
    side.ask("show adopted", "GET", create("adopt", {"adopt_stack_data": json.dumps(abandoned)}))


def converse(side: Side) -> dict[str, dict[str, set[str]]]:
    try:
        for part in (ask_about_the_server, ask_about_the_language, ask_about_software, ask_badly, live):
            part(side)
    finally:
        if left := side.send("GET", f"/stacks/{side.name}").headers.get("Location"):
            side.send("DELETE", left)
            side.settle(left)
    return side.seen


def differences(heat: dict[str, set[str]], stoker: dict[str, set[str]]) -> Iterator[str]:
    """The fields that differ, without those inside a field that only one side has."""
    if heat["status"] != stoker["status"]:
        yield "status"
        return
    for field in sorted(heat.keys() | stoker.keys()):
        outer = field.rpartition(".")[0]
        if heat.get(field) != stoker.get(field) and (
            not outer or "map" in heat.get(outer, set()) & stoker.get(outer, set())
        ):
            yield field


@contextmanager
def stoker_serving(cloud: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--cloud", cloud, "--state", f"{folder}/state.db", "--listen", "127.0.0.1:0", "--allow-abandon"]
        command = [sys.executable, "-m", "stoker", "serve", "--json", *options]
        with (
            Path(folder, "log").open("w+") as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as server,
        ):
            try:
                yield json.loads(server.stdout.readline())["url"]
            finally:
                server.terminate()
                server.wait()
                log.seek(0)
                sys.stderr.writelines(line for line in log if " INFO " not in line)


def main(cloud: str) -> int:
    with stoker_serving(f"{cloud}-alt") as url:
        stoker = converse(Side(url, cloud))
    heat_url = openstack.connect(cloud).session.get_endpoint(service_type="orchestration").partition("/v1")[0]
    heat = converse(Side(heat_url, cloud))

    patterns = re.findall(r"`([^`\n]+ @ [^`\n]+)`", LISTED.read_text())
    found = {
        f"{label} @ {field}": [sorted(side[label].get(field, ())) for side in (heat, stoker)]
        for label in heat
        for field in differences(heat[label], stoker[label])
    }
    unlisted = [place for place in found if not any(fnmatchcase(place, pattern) for pattern in patterns)]
    stale = [pattern for pattern in patterns if not any(fnmatchcase(place, pattern) for place in found)]
    for place in unlisted:
        print("{}: Heat {}, Stoker {}".format(place, *found[place]))
    for pattern in stale:
        print(f"{pattern}: listed, but no longer a difference")
    print(f"{len(heat)} requests, {len(found) - len(unlisted)} listed differences, {len(unlisted)} others")
    return 1 if unlisted or stale else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
