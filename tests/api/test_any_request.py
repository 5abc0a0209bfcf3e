"""Whatever a caller or a guest sends, it gets a result or a proper error, and a refused request stores nothing."""

import json
from itertools import count
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.api.driver import eventually
from tests.hostile import CHILD, ENVIRONMENT, TEMPLATE, examples, spoilt, texts, values
from tests.support import attr, dummy, hot, outputs, param, res

SMALL = hot({"a": dummy(value=param("p"))}, parameters={"p": {"type": "string"}}, outputs=outputs(o=param("p")))
SUBMISSION = {
    "stack_name": "NEW",
    "template": SMALL,
    "files": {"env.yaml": "parameters: {p: e}"},
    "environment_files": ["env.yaml"],
    "parameters": {"p": "v"},
    "clear_parameters": ["p"],
    "tags": ["t"],
    "timeout_mins": 5,
    "disable_rollback": True,
}
RICH = {"stack_name": "NEW", "template": TEMPLATE, "environment": ENVIRONMENT, "files": {"child.yaml": CHILD}}
ABANDONED = {
    "template": SMALL,
    "files": {},
    "environment": {"parameters": {"p": "v"}},
    "resources": {"a": {"type": "OS::Heat::TestResource", "resource_id": "x", "resource_data": {}, "metadata": {}}},
}
VARIABLES = [{"name": "n", "type": "String", "description": "d"}]
CONFIG = {"name": "n", "group": "script", "config": "c", "inputs": VARIABLES, "outputs": VARIABLES, "options": {"k": 1}}
DEPLOYMENT = {"server_id": "s", "config_id": "CONFIG", "action": "CREATE", "status": "COMPLETE", "status_reason": "r"}
DEPLOYMENT |= {"input_values": {"k": 1}, "output_values": {"k": 1}}
SIGNAL = {"status": "SUCCESS", "reason": "r", "id": "1", "data": "d"}
LOGIN = {"identity": {"password": {"user": {"id": "USER", "password": "PASSWORD"}}}, "scope": {"project": {"id": "p"}}}

# A word in capitals stands for what the `scene` has made.
WRITES = [
    ("POST", "/stacks", SUBMISSION),
    ("POST", "/stacks", {"stack_name": "NEW", "adopt_stack_data": ABANDONED}),
    ("POST", "/stacks/preview", RICH),
    ("POST", "/validate?show_nested=true", RICH),
    *((method, f"STACK{rest}", SUBMISSION) for method in ("PUT", "PATCH") for rest in ("", "/preview")),
    ("POST", "STACK/actions", {"check": None}),
    ("POST", "STACK/snapshots", {"name": "n"}),
    ("PATCH", "STACK/resources/a", {"mark_unhealthy": True, "resource_status_reason": "r"}),
    ("POST", "STACK/resources/a/signal", {"unset_hook": "pre-update"}),
    ("POST", "/software_configs", CONFIG),
    ("POST", "/software_deployments", DEPLOYMENT),
    ("PUT", "/software_deployments/DEPLOYMENT", DEPLOYMENT),
    ("POST", "GUESTS/resources/handle/signal", SIGNAL),
    ("POST", "SIGNED_URL", {"Status": "SUCCESS", "Reason": "r", "UniqueId": "1", "Data": "d"}),
    ("POST", "TOKEN_URL", SIGNAL),
    ("POST", "ROOT/identity/v3/auth/tokens", {"auth": LOGIN}),
]
INSIDE = ["", "/events", "/resources", "/resources/a", "/resources/{}", "/resources/{}/metadata", "/resources/a/events"]
INSIDE += ["/resources/a/events/{}", "/outputs/{}", "/snapshots", "/snapshots/{}", "/template", "/files", "/export"]
READS = [f"STACK{rest}" for rest in INSIDE]
READS += ["/stacks", "/stacks/detail", "/stacks/{}", "/stacks/{}/{}", "/stacks/arn:{}", "/resource_types", "/services"]
READS += ["/resource_types/{}", "/resource_types/OS::Heat::Value/template", "/template_versions/{}/functions"]
READS += ["/software_configs", "/software_configs/{}", "/software_deployments", "/software_deployments/metadata/{}"]
READS += ["ROOT/", "ROOT/v1/{}/stacks", "ROOT/identity/v3", "ROOT/v1/?Action=DescribeStackResource"]
ELSEWHERE = [("DELETE", "/stacks/{}/{}"), ("DELETE", "/software_configs/{}"), ("DELETE", "STACK/snapshots/{}")]
ELSEWHERE += [("POST", "STACK/snapshots/{}/restore"), ("POST", "ROOT/v1/signal/arn:{}"), ("POST", "SIGNED_URL")]
ELSEWHERE += [("POST", "TOKEN_URL"), ("POST", "ROOT/v1")]
QUERY_KEYS = ["limit", "marker", "sort_keys", "sort_dir", "nested_depth", "name", "status", "tags", "id", "owner_id"]
QUERY_KEYS += ["with_attr", "with_count", "show_nested", "server_id", "version", "support_status", "template_type"]
QUERY_KEYS += ["resource_type", "Action", "AWSAccessKeyId", "Signature", "Config", "StackName"]
HEADERS = ["X-Auth-Token", "Host", "Authorization", "Content-Type", "Accept", "X-Forwarded-For", "X-Forwarded-Proto"]
AWS = "AWS4-HMAC-SHA256 Credential={0}/{0}, SignedHeaders={0}, Signature=é"

escaped = texts.map(lambda it: quote(it, safe="", errors="surrogatepass"))
header_values = st.builds(
    str.format, st.sampled_from(["{}", AWS]), st.text(st.characters(min_codepoint=33, max_codepoint=255), max_size=9)
).map(str.strip)


class Scene:
    """A stack to change, one with guests, a config and a deployment."""

    def __init__(self, served, http, stacks):
        self._http, self._numbers = http, count()
        kinds = {"handle": "TOKEN_SIGNAL", "signed": "CFN_SIGNAL", "login": "HEAT_SIGNAL"}
        handles = {name: res("OS::Heat::WaitConditionHandle", signal_transport=it) for name, it in kinds.items()}
        shown = outputs(token=attr("handle", "token"), url=attr("handle", "endpoint"))
        shown |= outputs(signed=attr("signed", "signal"), login=attr("login", "signal"))
        guests = stacks().create(hot(handles, outputs=shown))
        ways = guests.outputs()
        self._token, login = ways["token"], json.loads(ways["login"])
        self._words = {
            "ROOT": served.url,
            "GUESTS": guests.path,
            "STACK": stacks().create(SMALL, parameters={"p": "v"}).path,
            "SIGNED_URL": json.loads(ways["signed"])["alarm_url"],
            "TOKEN_URL": ways["url"],
            "USER": login["user_id"],
            "PASSWORD": login["password"],
            "CONFIG": http.post("/software_configs", json=CONFIG).json()["software_config"]["id"],
        }
        made = http.post("/software_deployments", data=self._filled(json.dumps(DEPLOYMENT)))
        self._words["DEPLOYMENT"] = made.json()["software_deployment"]["id"]
        self._before = self._stored()

    def send(self, method, path, body="", headers=None):
        token = {"X-Auth-Token": self._token} if path.startswith("TOKEN_URL") else {}
        data = self._filled(body) if isinstance(body, str) else body
        reply = self._http.request(method, self._filled(path), data=data, headers=token | (headers or {}))
        assert reply.status_code < 500, reply.text
        if not reply.ok:
            assert reply.json()["error"]["message"]
        if method != "GET":
            before, self._before = self._before, self._stored()
            assert reply.ok or self._before == before

    def _filled(self, text):
        for word, meaning in (self._words | {"NEW": f"new{next(self._numbers)}"}).items():
            text = text.replace(word, meaning)
        return text

    def _stored(self):
        eventually(lambda: not self._http.get("/stacks?status=IN_PROGRESS").json()["stacks"])
        stack, guests = self._words["STACK"], self._words["GUESTS"]
        paths = ["/stacks?show_deleted=true", "/software_configs", "/software_deployments", f"{stack}/snapshots"]
        paths += [f"{stack}/events?limit=1", f"{guests}/events?limit=1", f"{guests}/resources/handle/metadata"]
        return [self._http.get(path).json() for path in paths]


@pytest.fixture
def scene(served, http, stacks):
    return Scene(served, http, stacks)


def test_a_nul_that_only_a_template_spells_is_no_fault_of_the_server(stack):
    resources = {
        "config": res("OS::Heat::SoftwareConfig", config="NUL", group="NUL"),
        "value": res("OS::Heat::Value", value={"NUL": "NUL"}) | {"metadata": {"NUL": "NUL"}},
        "job": res("OS::Heat::SoftwareDeployment", server="NUL", name="NUL", signal_transport="NO_SIGNAL"),
        "foreign": {"type": "OS::Heat::None", "external_id": "NUL"},
    }
    template = hot(resources, description="NUL", outputs=outputs(NUL=attr("value", "value")))

    assert stack.create(json.dumps(template).replace("NUL", "\\u0000")).outputs() == {"\0": {"\0": "\0"}}


def _bodies(method, path, sound):
    bodies = st.one_of(*[spoilt(sound).map(json.dumps) for _ in range(6)], values.map(json.dumps), st.binary())
    return st.tuples(st.just(method), st.just(path), bodies)


@examples(60)
@given(write=st.one_of(_bodies(*write) for write in WRITES))
def test_any_body(scene, write):
    scene.send(*write)


@examples(120)
@given(
    route=st.sampled_from([*(("GET", path) for path in READS), *ELSEWHERE]),
    words=st.tuples(escaped, escaped),
    query=st.lists(st.tuples(st.sampled_from(QUERY_KEYS), escaped).map("=".join), max_size=2),
    headers=st.dictionaries(st.sampled_from(HEADERS), header_values, max_size=1),
)
def test_any_path_query_or_header(scene, route, words, query, headers):
    method, path = route
    joint = "&" if "?" in path or path == "SIGNED_URL" else "?"
    scene.send(method, path.format(*words) + joint + "&".join(query), headers=headers)
