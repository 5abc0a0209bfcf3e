"""What Keystone's types do beyond the conformance suite."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import Stack, actions, change, hot, param, ref, res

pytestmark = pytest.mark.admin


def keystone(type_, **properties):
    return res(f"OS::Keystone::{type_}", **properties)


def roles_of(cloud, user):
    listed = cloud.request("identity", "GET", "/role_assignments", **{"user.id": user})[1]["role_assignments"]
    return sorted(cloud.request("identity", "GET", f"/roles/{it['role']['id']}")[1]["role"]["name"] for it in listed)


def on_project(*roles):
    return [{"role": role, "project": ref("project")} for role in roles]


@pytest.mark.lab
def test_the_constraints_take_names_and_ids_and_a_domain_picks_among_namesakes(stack, stoker, tmp_path):
    name = stack.name
    made = {
        kind: keystone(kind.title(), name=name, domain=ref("domain")) for kind in ("project", "user", "group", "role")
    }
    made |= {"domain": keystone("Domain", name=name), "region": keystone("Region", id=name)}
    made |= {"service": keystone("Service", name=name, type=name)}
    stack.apply(hot({**made, "namesake": keystone("User", name=name)}))
    other = Stack(stoker, tmp_path / "other")
    checked = {kind: {"type": "string", "constraints": [{"custom_constraint": f"keystone.{kind}"}]} for kind in made}
    template = hot({}, parameters=checked)
    names = {kind: f"{name}{{{name}}}" if kind in ("user", "role") else name for kind in made}

    for good in (names, {kind: stack.ids()[kind] for kind in made}):
        assert actions(other.plan(template, parameters=good)) == {}
    with pytest.raises(InputError) as refused:
        other.plan(template, parameters=dict.fromkeys(made, "no/such?thing"))
    assert [kind for kind in made if f"no {kind} has the name or id" not in str(refused.value)] == []
    with pytest.raises(InputError, match=r"(?s)(?=.*more than one user)(?=.*no group has)"):
        other.plan(template, parameters={**names, "user": name, "group": f"{name}{{Default}}"})


@pytest.mark.lab
def test_a_role_stays_while_any_resource_gives_it_and_others_roles_are_left_alone(stack, cloud):
    def template(own=(), **assignments):
        given = {
            name: keystone("UserRoleAssignment", user=ref(user), roles=on_project("member"))
            for name, user in assignments.items()
        }
        users = {"ann": keystone("User", roles=on_project(*own)), "bob": keystone("User")}
        return hot({"project": keystone("Project"), **users, **given})

    stack.apply(template(own=["member"]))
    ann, bob, project = (stack.ids()[name] for name in ("ann", "bob", "project"))
    reader = cloud.request("identity", "GET", "/roles", name="reader")[1]["roles"][0]["id"]
    cloud.request("identity", "PUT", f"/projects/{project}/users/{ann}/roles/{reader}")

    for moved in (template(one="ann"), template(two="ann"), template(["member"]), template(one="ann", two="ann")):
        stack.apply(moved)
        assert roles_of(cloud, ann) == ["member", "reader"]
        assert stack.check() == {}

    assert actions(stack.apply(template(one="bob", two="bob"))) == {"one": "update", "two": "update"}
    assert (roles_of(cloud, ann), roles_of(cloud, bob)) == (["reader"], ["member"])


def test_a_role_that_an_unfinished_update_gave_is_taken_away_again(stack, cloud, sandbox):
    def template(*roles):
        return hot({"project": keystone("Project"), "user": keystone("User", roles=on_project(*roles))})

    stack.apply(template("reader"))
    sandbox.inject(Fault(method="DELETE", status=403))
    with pytest.raises(OperationFailed):
        stack.apply(template("admin"))
    assert roles_of(cloud, stack.ids()["user"]) == ["admin", "reader"]

    stack.apply(template("member"))

    assert roles_of(cloud, stack.ids()["user"]) == ["member"]


@pytest.mark.lab
def test_a_domain_takes_what_others_put_in_it_only_once_it_is_disabled(stack, cloud):
    stack.apply(hot({"domain": keystone("Domain")}))
    domain = stack.ids()["domain"]
    user = cloud.request("identity", "POST", "/users", {"user": {"name": "ann", "domain_id": domain}})[1]["user"]["id"]

    with pytest.raises(OperationFailed, match="still has the user 'ann': disable the domain"):
        stack.destroy()
    stack.apply(hot({"domain": keystone("Domain", enabled=False)}))
    stack.destroy()

    assert cloud.request("identity", "GET", f"/users/{user}")[0] == 404


@pytest.mark.lab
def test_a_project_takes_its_default_security_group_along(stack, cloud):
    stack.apply(hot({"a-name-that-is-longer-than-keystone-lets-that-of-a-project-be": keystone("Project")}))
    [project] = stack.ids().values()
    network = cloud.create("network", project_id=project)
    cloud.delete("port", cloud.create("port", network_id=network["id"], project_id=project)["id"])
    cloud.delete("network", network["id"])
    [group] = cloud.list("security_group", project_id=project)

    stack.destroy()

    assert cloud.get("security_group", group["id"]) is None


def test_nothing_moves_to_another_domain_but_with_its_own(stack, cloud):
    inside = {"project": keystone("Project", name="p", domain=ref("domain"))}
    inside["user"] = keystone("User", name="u", domain=ref("domain"), roles=on_project("member"))
    template = hot({"domain": keystone("Domain", name="d"), **inside})
    stack.apply(template)

    plan = stack.heal("domain")

    assert actions(plan) == dict.fromkeys(("domain", "project", "user"), "replace")
    assert change(plan, "project").disruption == "data-loss"
    assert stack.check() == {}
    template["resources"]["group"] = keystone("Group")
    stack.apply(template)
    foreign = cloud.request("identity", "POST", "/domains", {"domain": {"name": "e", "enabled": False}})[1]["domain"]
    template["resources"]["group"] = keystone("Group", domain="e")
    with pytest.raises(InputError, match="domain"):
        stack.plan(template)
    cloud.request("identity", "DELETE", f"/domains/{foreign['id']}")


def test_a_region_is_not_replaced_from_under_what_is_in_it(stack):
    stack.apply(hot({"top": keystone("Region", id="1"), "under": keystone("Region", parent_region="1")}))

    with pytest.raises(InputError, match=f"the region {stack.ids()['under']} is in it"):
        stack.heal("top")


def test_a_name_that_is_taken_is_not_adopted_and_the_password_is_never_shown(stack, stoker, sandbox):
    sandbox.inject(Fault(method="POST", path="/users", lose_reply=True))
    plan = stack.plan(hot({"user": keystone("User", name="Demo", password="open sesame")}))

    with pytest.raises(OperationFailed, match="already exists"):
        stoker.apply(plan)
    stack.destroy()

    assert "sesame" not in repr(plan.changes)
    assert "demo" in [it.name for it in sandbox.objects("user")]


def test_each_role_needs_one_place(stack):
    roles = [{"role": "member"}, {"role": "member", "project": "demo", "domain": param("d")}]
    resources = {"group": keystone("Group", roles=roles), "region": keystone("Region", id="a/b")}

    with pytest.raises(InputError, match=r"(?s)roles.0: either .*roles.1: 'project' and 'domain' cannot"):
        stack.plan(hot(resources, parameters={"d": {"type": "string", "default": "default"}}))
    with pytest.raises(InputError, match="has a slash"):
        stack.plan(hot({"region": resources["region"]}))
