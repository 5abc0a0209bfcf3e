"""`Stoker(server=URL)`: what holds beyond the command's own tests, which run through a server too."""

import threading

import pytest
from msgspec.structs import replace

from stoker import InputError, OperationFailed, Stoker
from stoker.runner.project_limits import ProjectLimits
from tests.api.driver import SETTINGS
from tests.api.test_tenants import acting, await_trustors
from tests.support import actions, dummy, group, hot, param, port, ref, res, server

pytestmark = pytest.mark.filterwarnings("ignore:::openstack.config.cloud_region")

SECRET = {"password": {"type": "string", "hidden": True}, "size": {"type": "number", "default": 1}}
WEB = hot(
    {"nic": port(), "host": server(networks=[{"port": ref("nic")}], admin_pass=param("password"))}
    | {"nodes": group(param("size"), dummy())},
    parameters=SECRET,
)


@pytest.mark.lab
def test_colleagues_share_a_stack_and_neither_its_state_nor_its_secrets(client_of, cloud_name):
    first, second = client_of("member"), client_of("colleague" if cloud_name == "sandbox" else "member")
    first.apply(WEB, parameters={"password": "s3cret"})

    assert actions(second.plan(WEB, parameters={"password": "******"})) == {}
    assert actions(second.apply(parameters={"size": 2})) == {"nodes": "update", "nodes/1": "create"}
    assert "s3cret" not in second.stoker.write_input(second.name, second.folder / "out").environments[0].read_text()
    assert len({it.user for it in first.stoker.history(first.name)}) == (2 if cloud_name == "sandbox" else 1)
    first.destroy()
    assert second.stoker.stacks() == []


def test_the_stack_gets_a_trust_which_goes_when_it_is_forgotten(client_of, keystone):
    stack = client_of("member")
    stack.apply(hot({"nic": port()}))
    await_trustors(keystone, "member")

    stack.stoker.forget(stack.name)

    assert (keystone.trusts, acting(keystone)) == ({}, {"member"})


def test_a_login_that_can_give_no_trust_applies_with_its_token(client_of, keystone):
    stack = client_of("credential")

    stack.apply(hot({"nic": port()}))
    stack.destroy()

    assert (keystone.trusts, acting(keystone)) == ({}, {"credential"})


def test_two_projects_have_a_stack_of_one_name_and_an_administrator_gives_its_id(client_of):
    own, other, admin = map(client_of, ("member", "stranger", "admin"))
    own.apply(hot({"a": dummy()}))
    other.apply(hot({"b": dummy()}))

    assert (list(own.ids()), list(other.ids()), len(admin.stoker.stacks())) == (["a"], ["b"], 2)
    with pytest.raises(InputError, match="there is no stack"):
        admin.destroy()
    admin.stoker.apply(admin.stoker.plan_destroy(own.show().id))
    assert (own.stoker.stacks(), len(other.stoker.stacks())) == ([], 1)


def test_a_plan_is_good_for_one_apply_by_the_user_who_made_it(client_of):
    stack, colleague = client_of("member"), client_of("colleague")
    create, rival = stack.plan(hot({"a": dummy()})), stack.plan(hot({"b": dummy()}))
    with pytest.raises(InputError, match="not made for this login"):
        colleague.stoker.apply(create)
    stack.stoker.apply(create)
    update = stack.plan(hot({"a": dummy(value="two")}))
    colleague.apply(hot({"a": dummy(value="three")}))

    for spent in (create, rival, update):
        with pytest.raises(InputError, match="has changed since this plan"):
            stack.stoker.apply(spent)
    assert list(stack.ids()) == ["a"]


def test_an_apply_does_no_more_than_its_plan_though_the_cloud_has_changed(client_of, cloud):
    stack = client_of("member")
    stack.apply(hot({"nic": port(name="one")}))
    plan = stack.plan(hot({"nic": port(name="two")}))
    cloud.delete("port", stack.ids()["nic"])
    writes = cloud.writes()

    with pytest.raises(OperationFailed, match="nic: stopped: the apply would create it, where the plan said update"):
        stack.stoker.apply(plan)

    assert cloud.writes() == writes


def test_an_apply_stops_if_a_name_has_come_to_mean_another_object(client_of, cloud):
    stack, old = client_of("member"), cloud.create("network", name="lan")["id"]
    plan = stack.plan(hot({"nic": port(network="lan")}))
    cloud.update("network", old, name="old")
    cloud.create("network", name="lan")

    with pytest.raises(OperationFailed, match=r"lan.* is another object now"):
        stack.stoker.apply(plan)

    assert cloud.list("port", network_id=old) == []


def test_the_client_follows_through_a_restart_and_the_end_of_its_token(client_of, served, keystone):
    stack, events, restart = client_of("member"), [], threading.Timer(0.1, served.start)

    def stop_at_first(event):
        if not events:
            served.stop()
            keystone.expire()
            restart.start()
        events.append(event)

    view = stack.stoker.apply(stack.plan(WEB, parameters={"password": "x"}), on_event=stop_at_first)

    assert view.status == events[-1].status == "CREATE_COMPLETE"
    assert events == stack.stoker.events(stack.name)


def test_a_projects_limits_and_the_types_for_administrators_hold(client_of, served):
    served.restart(replace(SETTINGS, project_limits=ProjectLimits(stacks=1, resources=2)))
    stack = client_of("member")
    stack.apply(hot({"a": dummy()}))

    with pytest.raises(InputError, match="would have 3 resources"):
        stack.apply(hot({name: dummy() for name in "abc"}))
    with pytest.raises(InputError, match="needs the role admin"):
        stack.plan(hot({"flavor": res("OS::Nova::Flavor", ram=1, vcpus=1)}))
    with pytest.raises(InputError, match="limit of 1 stacks"):
        stack.stoker.generate(stack.folder / "out", ["heat-net"], adopt_as="second")
    assert (stack.show().status, len(stack.stoker.stacks())) == ("CREATE_COMPLETE", 1)


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/0123", "/console/"])
def test_the_address_of_heats_api_or_of_the_console_will_do(served, ending):
    with Stoker("member", server=served.url + ending) as stoker:
        assert stoker.stacks() == []


@pytest.mark.parametrize(
    ("cloud", "address", "words"),
    [
        ("member", "localhost:8004", "address is not valid. Give http://"),
        ("member", "http://me:s3cret@127.0.0.1", "address is not valid"),
        ("member", "{server}/other", "does not answer as this Stoker's server would"),
        ("sandbox", "{server}", "refuses the login: the request has no token. Log in to the cloud"),
    ],
)
def test_a_wrong_address_or_login_is_explained(served, cloud, address, words):
    address = address.format(server=served.url)

    with pytest.raises(InputError, match=words) as refused, Stoker(cloud, server=address) as stoker:
        stoker.stacks()

    assert "s3cret" not in str(refused.value)


def test_what_needs_the_state_or_a_server_that_is_down_is_refused(client_of, served):
    stack = client_of("member")
    with pytest.raises(InputError, match="not supported through --server"):
        stack.stoker.purge(0)
    served.stop()
    with pytest.raises(InputError, match="does not answer: Connection refused"):
        stack.stoker.stacks()
