"""A malformed request is refused with its cause, is never a 500, and stores nothing."""

import copy
import gc
import json
from random import Random
from urllib.parse import quote

from requests import Request

from tests.support import dummy, hot, outputs, param, res

GOOD = {"stack_name": "good", "template": hot({})}


def refusal(reply):
    document = reply.json()
    assert document.keys() == {"code", "title", "explanation", "error"}
    assert document["code"] == reply.status_code
    return reply.status_code, document["error"]["message"]


def holding(text):
    return json.dumps(GOOD)[:-1].encode() + b', "parameters": {"p": ' + text + b"}}"


BODIES = {
    b"": "must be a JSON object, not empty",
    b"stack_name: x": "not valid JSON",
    b"[]": "must be a JSON object, not a list",
    b"{}": "no stack_name",
    b'{"stack_name": "x"}': "no template",
    holding(b'"\xff"'): "not UTF-8",
    holding(b"NaN"): "NaN",
    holding(b"1e999"): "too large",
    holding(b"9" * 5000): "too large",
    holding(b'"\\ud800"'): "surrogate",
    holding(b'{"\\u0000": 1}'): "NUL",
    holding(b"[" * 200 + b"]" * 200): "max_yaml_depth",
    holding(b"[" * 100_000): "max_yaml_depth",
    holding(b"[" + b"[]," * 1_100_000 + b"0]"): "max_expanded_nodes",
}
FIELDS = {
    "stack_name": [1, ["a"]],
    "template": [1, [], True],
    "template_url": [{}],
    "files": ["a", []],
    "environment": [1, []],
    "environment_files": ["a", [1]],
    "parameters": ["a=1", []],
    "clear_parameters": [{}, [None]],
    "tags": [1, [1]],
    "timeout_mins": [-1, 1.5, True, "soon", "9" * 30],
    "disable_rollback": ["maybe", 1],
    "converge": [True],
    "adopt_stack_data": [1],
    "files_container": [1, "a/b"],
}


def test_a_malformed_body_is_refused_with_its_cause(http):
    gc.collect()  # A finaliser that ran deep within the nested body's parse would overflow the stack itself.
    for body, cause in BODIES.items():
        status, message = refusal(http.post("/stacks", data=body))
        assert (status, cause in message) == (400, True), (body[:200], message)
    assert http.get("/stacks?show_deleted=true").json() == {"stacks": []}


def test_a_field_of_the_wrong_kind_is_refused_by_name(http):
    for key, values in FIELDS.items():
        for value in values:
            status, message = refusal(http.post("/stacks", json=GOOD | {key: value}))
            assert (status, key in message) == (400, True), (key, value, message)
    assert "'a.yaml'" in refusal(http.post("/stacks", json=GOOD | {"files": {"a.yaml": 1}}))[1]
    assert "80 characters" in refusal(http.post("/stacks", json=GOOD | {"tags": "t" * 81}))[1]
    assert http.get("/stacks?show_deleted=true").json() == {"stacks": []}


def test_a_bad_query_or_action_is_refused_by_name(stack, http):
    stack.create(hot({"a": dummy()}))
    queries = {
        "/stacks": ["limit=-1", "limit=%C2%B2", "show_nested=1", "sort_dir=up", "with_count=yes"],
        stack.path: ["resolve_outputs=no"],
        f"{stack.path}/events": ["nested_depth=deep", "limit=1.5"],
        f"{stack.path}/resources": ["colour=red", "with_detail=2"],
        "/resource_types": ["support_status=fine"],
        "/resource_types/OS::Heat::None/template": ["template_type=tosca"],
    }
    replies = {query.partition("=")[0]: http.get(f"{path}?{query}") for path in queries for query in queries[path]} | {
        "explode": http.post(f"{stack.path}/actions", json={"explode": None}),
        "one action": http.post(f"{stack.path}/actions", json={"check": None, "suspend": None}),
        "mark_unhealthy": http.patch(f"{stack.path}/resources/a", json={}),
        "why": http.patch(f"{stack.path}/resources/a", json={"mark_unhealthy": True, "why": ""}),
        "ignore_errors": http.post("/validate?ignore_errors=1", json=GOOD),
        "NUL": http.get("/stacks/a%00b"),
    }

    for cause, reply in replies.items():
        status, message = refusal(reply)
        assert (status, cause in message) == (400, True), message
    assert (stack.status(), stack.statuses()) == ("CREATE_COMPLETE", {"a": "CREATE_COMPLETE"})


def test_a_body_past_the_limit_is_refused_whether_or_not_its_length_is_declared(served, http, monkeypatch):
    monkeypatch.setenv("STOKER_MAX_REQUEST_BYTES", "1000")
    served.restart()
    body = holding(b'"' + b"x" * 500_000 + b'"')

    for data in (body, iter([body[:900], body[900:]])):
        status, message = refusal(http.post("/stacks", data=data))
        assert (status, "max_request_bytes" in message) == (413, True)
    assert http.get("/stacks").json() == {"stacks": []}


def test_a_body_that_never_ends_is_given_up(served, http, monkeypatch):
    monkeypatch.setenv("STOKER_MAX_BODY_SECONDS", "1")
    served.restart()
    request = http.prepare_request(Request("POST", f"{http.endpoint}/stacks", data=b"{"))
    request.headers["Content-Length"] = "99"

    status, message = refusal(http.send(request, timeout=120))

    assert (status, "max_body_seconds" in message) == (408, True)


def test_a_resource_that_no_url_could_name_is_refused(http):
    template = 'heat_template_version: wallaby\nresources: {"a\\0": {type: OS::Heat::None}}'

    status, message = refusal(http.post("/stacks", json=GOOD | {"template": template}))

    assert (status, "NUL" in message) == (400, True)


def test_an_endpoint_may_end_in_a_slash(http):
    assert http.get("//stacks").json() == {"stacks": []}


def test_what_real_clients_send_is_taken(stack, http):
    body = dict.fromkeys(FIELDS) | {
        "stack_name": stack.name,
        "template": hot({"c": res("child.yaml")}),
        "files": {"child.yaml": hot({"a": dummy()})},
        "tags": ["a", "b"],
        "timeout_mins": "5",
        "disable_rollback": "False",
        "password": "for a Heat that has no trusts",
    }

    stack.id = http.post("/stacks", data=json.dumps(body)).json()["stack"]["id"]

    shown = stack.wait("CREATE_COMPLETE").show()
    assert (shown.tags, shown.timeout_mins, shown.disable_rollback) == (["a", "b"], 5, False)
    assert stack.ids().keys() == {"c", "c/a"}


ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    " ",
    "é\n",
    "a/b",
    "%",
    "{",
    "../x",
    "x" * 300,
    [],
    [[]],
    [None],
    {},
    {"": {}},
]
ODD += [{"get_param": "p"}, {"get_attr": []}, {"type": 1}, "OS::Heat::None", "child.yaml", "file:///child.yaml"]
WHOLE = {
    "stack_name": "fuzz",
    "template": hot(
        {"a": dummy(value=param("p")), "c": res("child.yaml")},
        parameters={"p": {"type": "string", "constraints": [{"length": {"min": 1}}], "tags": ["t"]}},
        parameter_groups=[{"parameters": ["p"]}],
        outputs=outputs(o=param("p")),
    ),
    "files": {"child.yaml": hot({"b": dummy()}), "env.yaml": {"parameter_defaults": {"p": "d"}}},
    "environment": {"parameters": {"p": "e"}, "resource_registry": {"My::Type": "child.yaml", "resources": {}}},
    "environment_files": [],
    "parameters": {"p": "v"},
} | dict.fromkeys(("clear_parameters", "tags", "timeout_mins", "disable_rollback", "adopt_stack_data"))


def spoilt(random):
    body = copy.deepcopy(WHOLE)
    part = body
    while True:
        key = random.choice(list(part) if isinstance(part, dict) else range(len(part)))
        if not (part[key] and isinstance(part[key], dict | list)) or random.random() < 0.25:
            part[key] = random.choice(ODD)
            return body
        part = part[key]


def test_no_spoilt_body_is_a_fault_of_the_server_and_a_refused_one_stores_nothing(stack, http):
    random = Random(1)
    stack.create(hot({"a": dummy()}))
    harmless = [("POST", "/validate?show_nested=true"), ("POST", "/stacks/preview"), ("PUT", f"{stack.path}/preview")]
    real = {"/stacks/preview": "/stacks", f"{stack.path}/preview": stack.path}

    for _ in range(400):
        (method, path), body = random.choice(harmless), spoilt(random)
        status = http.request(method, path, json=body).status_code
        assert status in (200, 400), (path, body)
        if status == 400 and path in real:
            assert http.request(method, real[path], json=body).status_code == 400, body

    assert [it["stack_status"] for it in http.get("/stacks?show_deleted=true").json()["stacks"]] == ["CREATE_COMPLETE"]


def test_no_odd_path_or_query_is_a_fault_of_the_server(stack, http):
    random = Random(2)
    stack.create(hot({"a": dummy()}, outputs=outputs(o=1)))
    paths = ["/stacks", "/stacks/?", "/stacks/?/?", "/stacks/arn:?", "/stacks/arn:openstack:heat::p:stacks/?/?"]
    paths += ["/resource_types", "/resource_types/?/template", "/template_versions/?/functions"]
    inside = ("", "/events", "/resources", "/resources/?", "/resources/a", "/resources/?/metadata", "/outputs/?")
    paths += [stack.path + it for it in (*inside, "/resources/a/events/?", "/resources/a/signal", "/snapshots/?")]
    keys = ("limit", "marker", "sort_keys", "sort_dir", "nested_depth", "name", "status", "tags", "with_attr", "id")
    words = [quote(str(it), safe="") for it in ODD] + ["%ff", "%ed%a0%80", "%2500", "9" * 20, "9" * 5000, "1", "a"]

    for _ in range(500):
        path = random.choice(paths).replace("?", "{}").format(*random.choices(words, k=2))
        query = "&".join(f"{random.choice(keys)}={random.choice(words)}" for _ in range(random.randrange(3)))
        method = "POST" if path.endswith("signal") else "GET"
        body = random.choice([*ODD, *({"unset_hook": it} for it in ODD)])
        assert http.request(method, f"{path}?{query}", json=body).status_code < 500, (path, query, body)
