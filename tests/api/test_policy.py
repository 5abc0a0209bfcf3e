"""Heat's policy file decides who may call each route, and who may use each resource type."""

import json

import pytest
from heatclient import exc
from msgspec.structs import replace

from stoker.model.errors import InputError
from stoker.service.server.core.rules import DEFAULT_ROLES, Policy
from tests.api import test_tenants
from tests.api.driver import SETTINGS, Stack, eventually
from tests.api.test_scaling import policy, scalable
from tests.api.test_tenants import TREE, give_roles
from tests.support import group, hot, port, ref, res

keystone, cloud_of, served, log_in = (
    test_tenants.keystone,
    test_tenants.cloud_of,
    test_tenants.served,
    test_tenants.log_in,
)
pytestmark = test_tenants.pytestmark

STACK = "/stacks/{name}/{id}"
ROUTES = {
    **{
        f"actions:{it}": ("POST", f"{STACK}/actions", {it: None})
        for it in ("check", "suspend", "resume", "cancel_update", "cancel_without_rollback")
    },
    "build_info:build_info": ("GET", "/build_info"),
    "events:index": ("GET", f"{STACK}/events"),
    "events:show": ("GET", f"{STACK}/resources/part/events/1"),
    "resource:index": ("GET", f"{STACK}/resources"),
    "resource:show": ("GET", f"{STACK}/resources/part"),
    "resource:metadata": ("GET", f"{STACK}/resources/part/metadata"),
    "resource:signal": ("POST", f"{STACK}/resources/part/signal"),
    "resource:mark_unhealthy": ("PATCH", f"{STACK}/resources/part", {"mark_unhealthy": False}),
    "service:index": ("GET", "/services"),
    **{
        f"software_{kind}:{action}": (method, f"/software_{kind}{rest}")
        for kind in ("configs", "deployments")
        for action, method, rest in [
            ("index", "GET", ""),
            ("create", "POST", ""),
            ("show", "GET", "/x"),
            ("delete", "DELETE", "/x"),
        ]
    },
    "software_deployments:update": ("PUT", "/software_deployments/x"),
    "software_deployments:metadata": ("GET", "/software_deployments/metadata/x"),
    "stacks:index": ("GET", "/stacks"),
    "stacks:detail": ("GET", "/stacks/detail"),
    "stacks:global_index": ("GET", "/stacks?global_tenant=true"),
    "stacks:create": ("POST", "/stacks", {"stack_name": "a", "template": {}}),
    "stacks:preview": ("POST", "/stacks/preview", {"stack_name": "a", "template": {}}),
    "stacks:validate_template": ("POST", "/validate", {"template": {}}),
    "stacks:lookup": ("GET", "/stacks/{name}"),
    "stacks:show": ("GET", STACK),
    **{f"stacks:{it}": ("GET", f"{STACK}/{it}") for it in ("template", "environment", "files", "export")},
    "stacks:list_outputs": ("GET", f"{STACK}/outputs"),
    "stacks:show_output": ("GET", f"{STACK}/outputs/answer"),
    "stacks:update": ("PUT", STACK, {"template": {}}),
    "stacks:update_patch": ("PATCH", STACK, {"parameters": {"unknown": 1}}),
    "stacks:update_no_change": ("PATCH", STACK, {}),
    "stacks:preview_update": ("PUT", f"{STACK}/preview", {"template": {}}),
    "stacks:preview_update_patch": ("PATCH", f"{STACK}/preview", {}),
    "stacks:list_resource_types": ("GET", "/resource_types"),
    "stacks:resource_schema": ("GET", "/resource_types/OS::Heat::None"),
    "stacks:generate_template": ("GET", "/resource_types/OS::Heat::None/template"),
    "stacks:list_template_versions": ("GET", "/template_versions"),
    "stacks:list_template_functions": ("GET", "/template_versions/x/functions"),
    "stacks:snapshot": ("POST", f"{STACK}/snapshots", {}),
    "stacks:list_snapshots": ("GET", f"{STACK}/snapshots"),
    "stacks:show_snapshot": ("GET", f"{STACK}/snapshots/x"),
    "stacks:delete_snapshot": ("DELETE", f"{STACK}/snapshots/x"),
    "stacks:restore_snapshot": ("POST", f"{STACK}/snapshots/x/restore"),
    "stacks:abandon": ("DELETE", f"{STACK}/abandon"),
    "stacks:delete": ("DELETE", STACK),
}
RANDOM = res("OS::Heat::RandomString")


@pytest.fixture
def enforce(served, tmp_path):
    def restart(rules):
        (path := tmp_path / "policy.json").write_text(json.dumps(rules, indent="\t"))
        served.restart(replace(SETTINGS, policy=Policy.from_file(str(path))))

    return restart


def test_each_route_needs_its_own_rule_and_no_other(enforce, log_in, keystone):
    assert DEFAULT_ROLES.keys() - ROUTES.keys() == {"software_configs:global_index"}
    stack = (member := log_in("member")).create(TREE)
    enforce({rule: f"role:{rule}" for rule in ROUTES})

    def status(roles, method, path, body=None):
        give_roles(keystone, "bystander", *roles)
        with test_tenants.Http(member.http.endpoint, keystone.token("bystander")) as http:
            return http.request(method, path.format(name=stack.name, id=stack.id), json=body).status_code

    assert {rule for rule, route in ROUTES.items() if status(ROUTES.keys() - {rule}, *route) != 403} == set()
    assert {rule for rule, route in ROUTES.items() if status([rule], *route) in (401, 403, 500)} == set()


def test_the_file_names_administrators_and_auditors_and_other_rules_keep_their_defaults(enforce, log_in):
    stack = (stranger := log_in("stranger")).create(TREE)
    enforce({"context_is_admin": "role:manager", "stacks:global_index": "role:other", "actions:action": "!"})

    assert log_in("lead").on(stack).status() == "CREATE_COMPLETE"
    assert [it.project for it in log_in("bystander").heat.stacks.list(global_tenant=True)] == [stranger.project]
    with pytest.raises(exc.HTTPNotFound):
        log_in("admin").on(stack).show()
    with pytest.raises(exc.HTTPForbidden, match="stacks:create"):
        log_in("reader").create(TREE)
    with pytest.raises(exc.HTTPForbidden, match="actions:suspend"):
        stack.act("suspend")


@pytest.mark.parametrize("rule", ["OS::Heat::RandomString", "OS::Heat::*"])
def test_a_type_is_refused_in_a_nested_stack_and_under_another_name(enforce, log_in, rule):
    enforce({f"resource_types:{rule}": "role:manager"})
    member, files = log_in("member"), {"inner.yaml": hot({"word": res("My::Word")})}
    given = {"files": files, "environment": {"resource_registry": {"My::Word": "OS::Heat::RandomString"}}}

    with pytest.raises(exc.HTTPForbidden, match="OS::Heat::RandomString"):
        member.create(hot({"inner": res("inner.yaml")}), **given)
    assert "OS::Heat::RandomString" not in member.http.get("/resource_types").json()["resource_types"]
    assert member.http.get("/resource_types/OS::Heat::RandomString").status_code == 403
    log_in("lead").create(hot({"inner": res("inner.yaml")}), **given)


def test_the_file_can_open_a_type_that_needs_an_administrator(enforce, log_in):
    enforce({"resource_types:OS::Nova::Flavor": ""})
    types = log_in("member").http.get("/resource_types").json()["resource_types"]
    assert "OS::Nova::Flavor" in types
    assert "OS::Nova::HostAggregate" not in types


def test_a_job_refuses_a_type_that_no_trial_plan_could_see(enforce, log_in):
    enforce({"resource_types:OS::Heat::RandomString": "!"})
    member = log_in("member")
    size = {"yaql": {"expression": "len($.data)", "data": ref("nic")}}
    late = hot({"nic": port(), "words": group(size, RANDOM)})
    failed = Stack(member.heat).create(late, expect="CREATE_FAILED")
    assert "policy does not allow" in failed.show().stack_status_reason

    empty = member.create(scalable(0, RANDOM, {"min_size": 0}, policy=policy(1)))
    empty.signal("policy", None)
    eventually(lambda: empty.nested("group").status() == "UPDATE_FAILED")
    assert "policy does not allow" in empty.nested("group").show().stack_status_reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "neither YAML nor JSON"),
        ("- role:admin", "must map"),
        ("stacks:create: !", "policy.yaml:1: the rule stacks:create is not a text"),
        ("stacks:create:", "not a text"),
        ("a: '@'\na: '!'", "policy.yaml:2: the rule a is given twice"),
        ("stacks:craete: '!'", "Did you mean 'stacks:create'"),
        ("resource_types:OS::Nova::Sever: '!'", "no rule"),
        ("stacks:create: not trainee", "cannot be understood"),
        ("stacks:create: role:a and", "cannot be understood"),
        ("stacks:create: \"'a'\"", "cannot be understood"),
        ("stacks:create: not rule:trainee", "no known rule"),
        ("stacks:create: not rol:trainee", "Did you mean 'role'"),
        ("stacks:create: not user_id:%(owner)s", "target is unknown"),
        ("a: rule:b\nb: rule:a", "refer to each other"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Policy.from_file(str(path))
