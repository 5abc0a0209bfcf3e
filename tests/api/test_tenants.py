"""Who may do what on a server, and with whose authority it acts. Keystone is the fake one, or the lab's."""

import uuid
from contextlib import ExitStack, closing
from dataclasses import replace
from urllib.parse import quote

import openstack.config
import pytest
from heatclient import client, exc
from keystoneauth1 import session, token_endpoint

from stoker.api.frontend import ServerFrontend
from stoker.api.v1.routes import heat_routes
from stoker.sandbox import DEFAULT_PROJECT
from tests.api.conftest import Http
from tests.api.driver import Served, Stack, eventually
from tests.api.test_deployments import Agent, box, deployment, script
from tests.keystone import Grant, Keystone
from tests.store.kit import hang_up_at_commits, postgresql_only
from tests.support import attr, dummy, group, hot, moved, outputs, port, ref, res, server

pytestmark = pytest.mark.filterwarnings("ignore:::openstack.config.cloud_region")

TREE = hot({"part": group(1, dummy())}, outputs=outputs(answer=42))
MACHINE = hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}]), "late": port(name=ref("host"))})
BOOT = "POST /compute/v2.1/servers"
BELIEVED_SECONDS = 30
ON_THE_LAB = {"server": "-alt", "member": "", "stranger": "-alt", "admin": "-admin"}


class Client:
    """Somebody with one token."""

    def __init__(self, served, token, project):
        self.token, self.project = token, project
        self.http = Http(f"{served.url}/v1/{project}", token)
        self.heat = client.Client("1", session=session.Session(token_endpoint.Token(self.http.endpoint, token)))

    def on(self, stack):
        return Stack(self.heat, stack.name, stack.id)

    def create(self, template, **fields):
        return Stack(self.heat).create(template, **fields)


@pytest.fixture
def keystone(sandbox, clock, tmp_path, monkeypatch):
    with closing(Keystone(sandbox, tmp_path, clock.now)) as keystone:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(keystone.clouds_yaml))
        yield keystone
    assert "server" not in acting(keystone), "the server acted as itself"


@pytest.fixture
def cloud_of(request, cloud_name):
    """Gives the cloud that logs in as one of the fake's users, or as the like on the lab."""
    if cloud_name != "sandbox":
        return lambda user: cloud_name + ON_THE_LAB[user]
    request.getfixturevalue("keystone")
    return lambda user: user


@pytest.fixture
def served(cloud_name, cloud_of, clock, state):
    served = Served(cloud_of("server"), state, clock if cloud_name == "sandbox" else None)
    served.start()
    yield served
    served.stop()


@pytest.fixture
def log_in(served, cloud_of):
    with ExitStack() as sessions:

        def log_in(user):
            login = openstack.config.get_cloud_region(cloud=cloud_of(user)).get_session()
            made = Client(served, login.get_token(), login.get_project_id())
            sessions.enter_context(login.session)
            sessions.enter_context(made.http)
            return made

        yield log_in


@pytest.fixture
def member(log_in):
    return log_in("member")


@pytest.fixture
def tree(member):
    stack = member.create(TREE)
    yield stack
    stack.delete()


def acting(keystone):
    """As whom the cloud has been called."""
    return {user for user, _ in keystone.service_calls if user}


def trustors(keystone):
    return sorted(grant.trustor for grant in list(keystone.trusts.values()))


def await_trustors(keystone, *users):
    """A spent trust is revoked a moment after the operation has ended."""
    eventually(lambda: trustors(keystone) == list(users))


def give_roles(keystone, user, *roles):
    keystone.users[user] = replace(keystone.users[user], roles=roles)


def heal(stack, path):
    before = stack.ids()
    stack.mark(path)
    assert moved(before, stack.update().ids()) == {path}


# Every route


def routes(served):
    """Each method and path that the server has below a project, so that no later one can be forgotten."""
    with closing(ServerFrontend(served.host, None)) as frontend, Http(served.url, None) as http:
        for route in heat_routes(frontend):
            if route.path.startswith("/v1/{project}"):
                allowed = route.methods or http.options(route.path_format).headers["Allow"].split(",")
                path = route.path_format.removeprefix("/v1/{project}")
                yield from ((method, path) for method in sorted(allowed) if method != "HEAD")


def parts_of(stack, project):
    """What a path may name. All of it exists, but for a nested stack's snapshot and output."""
    resource = stack.heat.resources.list(stack.address)[0].resource_name
    snapshots = stack.heat.stacks.snapshot_list(stack.address)["snapshots"]
    return {
        "name": stack.name,
        "id": stack.id,
        "arn": f"openstack:heat::{project}:stacks/{stack.address}",
        "resource": resource,
        "event": stack.heat.events.list(stack.address, resource)[0].id,
        "snapshot": snapshots[0]["id"] if snapshots else "none",
        "output": "answer",
        "type": "OS::Heat::None",
        "version": "heat_template_version.2021-04-16",
        "config": "none",
        "deployment": "none",
        "server": "none",
    }


def body_for(method, path):
    """One that would be accepted, so that a refusal is not for its sake."""
    by_last_word = {
        "stacks": {"stack_name": "other", "template": TREE},
        "actions": {"suspend": None},
        "{resource}": {"mark_unhealthy": True},
        "signal": {"unset_hook": "pre-create"},
        "snapshots": {},
    }
    last_word = "stacks" if path == "/stacks/preview" else path.rpartition("/")[2]
    return None if method in ("GET", "DELETE") else by_last_word.get(last_word, {"template": TREE})


def ask(caller, method, path, parts, *, endpoint="", **options):
    return caller.http.request(method, endpoint + path.format(**parts), json=body_for(method, path), **options)


def take_snapshot(stack):
    stack.heat.stacks.snapshot(stack.address)
    stack.wait("SNAPSHOT_COMPLETE")


def state_of(stack):
    listed = [(it.id, it.stack_status) for it in stack.heat.stacks.list(show_nested=True)]
    snapshots = stack.heat.stacks.snapshot_list(stack.address)
    return listed, snapshots, stack.statuses(), [it.id for it in stack.events(nested_depth=2)]


@pytest.mark.lab
@pytest.mark.parametrize("token", [None, "junk"])
def test_no_route_serves_a_missing_or_bad_token(served, member, tree, token):
    take_snapshot(tree)
    before, parts = state_of(tree), parts_of(tree, member.project)

    answers = {route: ask(member, *route, parts, headers={"X-Auth-Token": token}) for route in routes(served)}

    assert ("DELETE", "/stacks/{name}/{id}") in answers
    assert [route for route, reply in answers.items() if reply.status_code != 401] == []
    assert state_of(tree) == before


@pytest.mark.lab
def test_no_route_serves_a_url_of_another_project(served, log_in, member, tree):
    take_snapshot(tree)
    before, parts, stranger = state_of(tree), parts_of(tree, member.project), log_in("stranger")

    answers = {route: ask(stranger, *route, parts, endpoint=member.http.endpoint) for route in routes(served)}

    assert [route for route, reply in answers.items() if reply.status_code != 403] == []
    assert state_of(tree) == before


@pytest.mark.lab
@pytest.mark.parametrize("nested", [False, True])
def test_another_projects_stack_is_on_every_route_like_one_that_never_was(served, log_in, member, tree, nested):
    take_snapshot(tree)
    before, stranger = state_of(tree), log_in("stranger")
    parts = parts_of(tree.nested("part") if nested else tree, member.project)
    own_arn = parts["arn"].replace(member.project, stranger.project)
    spellings = [parts, parts | {"name": parts["id"], "arn": quote(own_arn, safe="")}]
    unknown = str(uuid.uuid4())

    for route in [route for route in routes(served) if "{name}" in route[1] or "{arn}" in route[1]]:
        for spelling in spellings:
            reply = ask(stranger, *route, spelling)
            never = ask(stranger, *route, {key: it.replace(parts["id"], unknown) for key, it in spelling.items()})
            assert (reply.status_code, reply.text) == (404, never.text.replace(unknown, parts["id"])), route
    assert state_of(tree) == before


@pytest.mark.lab
def test_no_list_shows_another_projects_stacks(log_in, member, tree):
    stranger = log_in("stranger")
    every = {"show_nested": True, "show_deleted": True, "show_hidden": True, "with_count": True}

    for path in ("/stacks", "/stacks/detail"):
        for query in ({}, {"tenant": member.project}, {"id": tree.id}, {"owner_id": tree.id}, {"marker": tree.id}):
            assert stranger.http.get(path, params=every | query).json() == {"stacks": [], "count": 0}
    assert stranger.http.get("/stacks?global_tenant=true").status_code == 403


@pytest.mark.lab
def test_two_projects_may_use_one_name_and_share_nothing(log_in, member, tree):
    take_snapshot(tree)
    stranger = log_in("stranger")
    namesake = Stack(stranger.heat, tree.name).create(TREE)
    theirs = parts_of(tree, member.project) | {"id": namesake.id}

    assert [it.heat.stacks.get(tree.name).id for it in (tree, namesake)] == [tree.id, namesake.id]
    for path in ("/snapshots/{snapshot}", "/resources/{resource}/events/{event}"):
        assert ask(stranger, "GET", namesake.path + path, theirs).status_code == 404
    stranger.heat.stacks.delete(tree.name)
    namesake.wait("DELETE_COMPLETE")
    assert tree.status() == "SNAPSHOT_COMPLETE"


@pytest.mark.lab
@pytest.mark.parametrize("user", ["stranger", "admin"])
def test_software_is_found_only_within_its_project(log_in, member, user):
    config = member.heat.software_configs.create(name="ours", config="secret")
    deployment = member.heat.software_deployments.create(server_id="host", config_id=config.id)
    other, paths = log_in(user).http, (f"/software_configs/{config.id}", f"/software_deployments/{deployment.id}")

    assert {other.request(method, path).status_code for path in paths for method in ("GET", "DELETE")} == {404}
    assert other.put(paths[1], json={"status": "FAILED"}).status_code == 404
    assert other.post("/software_deployments", json={"server_id": "host", "config_id": config.id}).status_code == 404
    for path in ("/software_configs", "/software_deployments", "/software_deployments/metadata/host"):
        assert list(other.get(path).json().values()) == [[]]


def test_a_guests_token_is_refused_on_every_other_route_and_keystone_is_not_asked(served, member):
    handle = {"handle": res("OS::Heat::WaitConditionHandle")}
    stack = member.create(hot(handle, outputs=outputs(token=attr("handle", "token"))))
    token, parts = stack.outputs()["token"], parts_of(stack, member.project)
    resource = "/stacks/{name}/{id}/resources/{resource}"
    own = [("GET", "/stacks/{name}"), ("GET", f"{resource}/metadata"), ("POST", f"{resource}/signal")]

    # Keystone would call the token bad, which is a 401.
    answers = {route: ask(member, *route, parts, headers={"X-Auth-Token": token}) for route in routes(served)}

    assert [route for route, reply in answers.items() if reply.status_code != 403] == own


# Roles

# In Heat's default policy a GET needs `reader` and anything else `member`, but for these and for redirects.
NEEDS = {
    ("POST", "/stacks/preview"): "reader",
    ("POST", "/stacks/{name}/{id}/resources/{resource}/signal"): "reader",
    ("GET", "/stacks/{name}/{id}/export"): "member",
    ("GET", "/resource_types/{type}/template"): "member",
    ("GET", "/services"): "admin",
}
NONE_SUCH = ("{config}", "{deployment}")


def role_for(method, path):
    redirects = "{arn}" in path or ("{name}" in path and "{id}" not in path)
    return NEEDS.get((method, path), "reader" if method == "GET" or redirects else "member")


@pytest.mark.parametrize(("user", "roles"), [("bystander", []), ("reader", ["reader"])])
def test_each_route_needs_the_role_that_heats_does(served, log_in, member, tree, user, roles):
    take_snapshot(tree)
    before, parts, caller = state_of(tree), parts_of(tree, member.project), log_in(user)

    for route in routes(served):
        reply = ask(caller, *route, parts)
        # No hook is there to clear, and no config or deployment to show.
        served_as = [400] if route[1].endswith("/signal") else [404] if route[1].endswith(NONE_SUCH) else [200, 302]
        assert reply.status_code in (served_as if role_for(*route) in roles else [403]), (route, reply.text)
    assert state_of(tree) == before


@pytest.mark.parametrize("user", ["colleague", "admin"])
def test_a_colleague_and_an_admin_are_served_on_every_route_of_a_stack(served, log_in, member, user):
    caller = log_in(user)
    for route in [route for route in routes(served) if "{id}" in route[1] and not route[1].endswith("/signal")]:
        take_snapshot(stack := member.create(TREE))
        reply = ask(caller, *route, parts_of(stack, member.project), endpoint=member.http.endpoint)
        assert reply.status_code in (200, 202, 204), (route, reply.text)


def test_of_the_actions_a_reader_may_only_check(log_in, tree):
    reader = log_in("reader")
    for action in ("suspend", "resume", "cancel_update", "cancel_without_rollback"):
        assert reader.http.post(f"{tree.path}/actions", json={action: None}).status_code == 403
    reader.on(tree).act("check")


@pytest.mark.lab
def test_an_admin_finds_any_stack_by_its_id_but_not_by_its_name(log_in, member, tree):
    admin = log_in("admin")

    assert [(it.id, it.project) for it in admin.heat.stacks.list()] == [(tree.id, member.project)]
    assert admin.http.get(f"/stacks/{tree.id}").headers["Location"] == member.http.endpoint + tree.path
    assert admin.http.get(f"/stacks/{tree.name}").status_code == 404
    assert [it.http.get("/services").status_code for it in (admin, member)] == [200, 403]


@pytest.mark.lab
def test_what_an_admin_adds_to_a_stack_belongs_to_the_stacks_project(log_in, member, tree, cloud):
    net = log_in("admin").on(tree).update(hot({"net": res("OS::Neutron::Net")})).ids()["net"]
    assert cloud.get("network", net)["project_id"] == member.project


def test_an_admin_acts_through_the_stacks_trust_and_never_as_itself(keystone, log_in, member, cloud):
    stack = log_in("admin").on(member.create(hot({"nic": port()})))

    stack.heat.stacks.preview_update(stack.address, template=MACHINE)
    heal(stack.update(MACHINE).act("check"), "late")
    assert stack.heat.resources.get(stack.address, "host").attributes["status"] == "ACTIVE"
    assert trustors(keystone) == ["member"]
    stack.delete()

    assert (acting(keystone), cloud.leftovers()) == ({"member"}, [])
    await_trustors(keystone)


def test_an_admin_cannot_act_on_a_stack_that_has_no_trust(keystone, log_in):
    stack, admin = log_in("credential").create(hot({"nic": port()})), log_in("admin")

    for reply in (admin.http.put(stack.path, json={"template": MACHINE}), admin.http.delete(stack.path)):
        assert reply.status_code == 400
        assert "only its own project can act on it" in reply.text
    assert (admin.on(stack).status(), acting(keystone)) == ("CREATE_COMPLETE", {"credential"})


def test_through_a_dead_trust_an_admin_can_only_abandon(keystone, log_in, member, cloud):
    stack = log_in("admin").on(member.create(hot({"nic": port()})))
    keystone.trusts.clear()

    stack.heat.stacks.delete(stack.address)
    assert "no longer lets the server act" in stack.wait("DELETE_FAILED").show().stack_status_reason
    stack.heat.stacks.abandon(stack.address)
    stack.wait("DELETE_COMPLETE")

    assert (len(cloud.leftovers()), acting(keystone)) == (1, {"member"})
    await_trustors(keystone)


# Trusts


@pytest.mark.parametrize("end", ["delete", "abandon"])
def test_a_root_has_one_trust_from_before_its_create_is_answered_until_it_goes(keystone, member, end):
    stack = Stack(member.heat).begin_create(TREE)
    first = dict(keystone.trusts)
    assert list(first.values()) == [Grant("member", "server", DEFAULT_PROJECT, ("member", "reader"), redelegates=True)]

    stack.wait("CREATE_COMPLETE").nested("part").update()
    stack.update(hot({})).act("check")
    assert keystone.trusts == first

    getattr(member.heat.stacks, end)(stack.address)
    stack.wait("DELETE_COMPLETE")
    await_trustors(keystone)


@postgresql_only
def test_a_trust_is_kept_if_the_commit_that_may_have_stored_it_goes_unanswered(keystone, member, state):
    hang_up_at_commits(state, "requests")

    reply = member.http.post("/stacks", json={"stack_name": "web", "template": TREE})

    assert (reply.status_code, "may have been accepted" in reply.text) == (503, True)
    assert trustors(keystone) == ["member"]


def test_a_request_that_is_refused_or_only_looks_leaves_no_trust(keystone, log_in, member):
    stack = log_in("credential").create(TREE)  # It has no trust, so each request would make one.
    bad = {"template": hot({"nic": port(network="no-such")})}

    replies = [
        member.http.post("/stacks", json={"stack_name": "new", **bad}),
        member.http.post("/stacks", json={"stack_name": stack.name, "template": TREE}),
        member.http.put(stack.path, json=bad),
        member.http.post(f"{stack.path}/actions", json={"cancel_update": None}),
        member.http.post(f"{stack.path}/snapshots/no-such/restore"),
        member.http.post("/stacks/preview", json={"stack_name": "new", "template": MACHINE}),
        member.http.put(f"{stack.path}/preview", json={"template": MACHINE}),
    ]

    assert [it.status_code for it in replies] == [400, 409, 400, 400, 404, 200, 200]
    assert keystone.trusts == {}


def test_work_goes_on_after_every_token_has_ended(keystone, served, log_in, member, clock):
    keystone.after_service_call[BOOT] = keystone.expire
    stack = Stack(member.heat).begin_create(MACHINE)
    eventually(lambda: not keystone.after_service_call and not served.host.running)
    clock.skip(BELIEVED_SECONDS)

    log_in("member").on(stack).wait("CREATE_COMPLETE")
    assert member.http.get(stack.path).status_code == 401


def test_with_no_trust_a_token_that_ends_fails_the_work_and_the_next_update_goes_on(keystone, log_in, cloud):
    first, second = log_in("credential"), log_in("credential")
    keystone.after_service_call[BOOT] = lambda: keystone.expire(first.token)

    stack = second.on(Stack(first.heat).begin_create(MACHINE)).wait("CREATE_FAILED")
    assert "the token has expired" in stack.show().stack_status_reason
    (booted,) = cloud.list("server")

    assert stack.update().ids()["host"] == booted["id"]
    assert sorted(kind for kind, _ in cloud.leftovers()) == ["port", "port", "server"]
    assert keystone.trusts == {}


@pytest.mark.parametrize("user", ["member", "colleague"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_dead_trust_is_replaced_by_the_next_request(keystone, log_in, member, user, nested):
    stack = log_in(user).on(member.create(hot({"part": group(1, port())})))
    keystone.trusts.clear()

    heal(*((stack.nested("part"), "0") if nested else (stack, "part/0")))
    await_trustors(keystone, user)


def test_a_readers_check_never_gives_the_stack_a_readers_trust(keystone, log_in, member):
    stack = member.create(hot({"nic": port()}))
    keystone.trusts.clear()

    log_in("reader").on(stack).act("check")
    await_trustors(keystone)


@pytest.mark.parametrize(("owner", "healer"), [("member", "colleague"), ("lead", "member"), ("member", "lead")])
def test_a_colleague_heals_as_the_owner_whose_key_pair_it_is(keystone, log_in, owner, healer):
    template = hot({"key": res("OS::Nova::KeyPair", name="mine"), "host": server(key_name=ref("key"))})
    stack = log_in(healer).on(log_in(owner).create(template))

    heal(stack.act("check"), "host")
    assert acting(keystone) == {owner}
    await_trustors(keystone, owner)


def test_a_colleague_with_all_the_owners_roles_brings_a_template_as_the_owner(keystone, log_in, member):
    log_in("lead").on(member.create(TREE)).update(MACHINE)
    assert acting(keystone) == {"member"}
    await_trustors(keystone, "member")


@pytest.mark.parametrize(("user", "trusts"), [("member", ["member"]), ("credential", [])])
@pytest.mark.parametrize("nested", [False, True])
def test_a_template_never_runs_with_roles_that_its_sender_lacks(keystone, log_in, user, trusts, nested):
    stack = log_in(user).on(log_in("lead").create(TREE))
    stack = stack.nested("part") if nested else stack

    stack.heat.stacks.preview_update(stack.address, template=MACHINE)
    heal(stack.update(MACHINE), "late")  # A heal brings no template, but runs this one.

    assert acting(keystone) == {user}
    await_trustors(keystone, *trusts)


def test_nor_does_a_template_that_a_snapshot_brings_back(keystone, log_in, member):
    stack = log_in("lead").create(hot({"nic": port()}))
    take_snapshot(stack)
    (snapshot,) = stack.heat.stacks.snapshot_list(stack.address)["snapshots"]
    stack.update(hot({}))
    keystone.service_calls.clear()

    member.heat.stacks.restore(stack.address, snapshot["id"])
    stack.wait("RESTORE_COMPLETE")
    assert acting(keystone) == {"member"}


def test_an_owners_template_has_the_owners_roles_after_a_colleagues_had_fewer(keystone, log_in, member):
    stack = log_in("lead").create(TREE)
    member.on(stack).update(hot({}))

    stack.update(MACHINE)
    assert acting(keystone) == {"lead"}
    await_trustors(keystone, "lead")


def test_a_role_that_the_owner_has_gained_serves_the_next_template(keystone, log_in, tree):
    give_roles(keystone, "member", *(roles := ("manager", "member", "reader")))
    log_in("member").on(tree).update(MACHINE)
    eventually(lambda: [grant.roles for grant in list(keystone.trusts.values())] == [roles])


def test_a_token_that_a_trust_gave_serves_if_the_server_has_the_service_role(keystone, served, cloud):
    give_roles(keystone, "server", "service")
    served.restart()
    caller = Client(served, keystone.token_by_trust("member", "stranger"), DEFAULT_PROJECT)

    stack = caller.create(MACHINE)
    assert stack.show().stack_owner == "member"
    stack.delete()
    assert (acting(keystone), trustors(keystone), cloud.leftovers()) == ({"member"}, ["member"], [])


# Keystone's absence


@pytest.mark.parametrize("outage", [503, "hang up"])
@pytest.mark.parametrize("believed", [True, False])
def test_without_keystone_a_change_gets_a_503_and_nothing_is_stored(keystone, member, tree, clock, outage, believed):
    before, trusts = state_of(tree), dict(keystone.trusts)
    keystone.outage = outage
    clock.skip(0 if believed else BELIEVED_SECONDS)

    replies = [
        member.http.post("/stacks", json={"stack_name": "new", "template": TREE}),
        member.http.put(tree.path, json={"template": MACHINE}),
        member.http.delete(tree.path),
    ]

    keystone.outage = None
    assert [it.status_code for it in replies] == [503] * 3
    assert (state_of(tree), keystone.trusts) == (before, trusts)


def test_work_that_keystones_absence_stops_goes_on_afterwards_with_the_same_trust(keystone, served, log_in, cloud):
    def go_away():
        keystone.outage = 503
        keystone.expire()

    keystone.after_service_call[BOOT] = go_away
    stack = Stack(log_in("member").heat).begin_create(MACHINE)
    trusts = dict(keystone.trusts)
    eventually(lambda: keystone.outage and not served.host.running)
    keystone.outage = None

    log_in("member").on(stack).update()
    assert sorted(kind for kind, _ in cloud.leftovers()) == ["port", "port", "server"]
    assert keystone.trusts == trusts


def test_a_delete_is_not_complete_until_its_trust_is_gone(keystone, served, member, cloud):
    stack = member.create(hot({"nic": port()}))
    last_call = f"DELETE /network/v2.0/ports/{stack.ids()['nic']}"
    keystone.after_service_call[last_call] = lambda: setattr(keystone, "outage", 503)

    member.heat.stacks.delete(stack.address)
    eventually(lambda: keystone.outage and not served.host.running)
    keystone.outage = None

    stack.wait("DELETE_FAILED").delete()
    assert cloud.leftovers() == []
    await_trustors(keystone)


def test_another_project_neither_deploys_to_a_server_nor_uses_a_config(log_in):
    ours, stranger = log_in("member").create(hot({"box": box(), "config": script()})), log_in("stranger")
    ids = ours.ids()
    stranger.create(hot({"config": script(), "run": deployment(server=ids["box"], signal_transport="NO_SIGNAL")}))
    assert Agent(ours).jobs() == []
    with pytest.raises(exc.HTTPBadRequest, match="no software config has the id"):
        stranger.create(hot({"run": deployment(server="theirs", config=ids["config"])}))
