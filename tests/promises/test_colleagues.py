"""What another member of the project cannot see is not gone. A key pair belongs to the user who made it."""

import json
import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from stoker import InputError, OperationFailed, Stoker
from stoker.sandbox import DEFAULT_PROJECT, Fault
from tests.colleague import colleague_in
from tests.support import Stack, actions, attr, change, hot, moved, outputs, port, ref, res, server

lab = pytest.mark.lab

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJv1Bz4pltodYXq3kYREXMObNDTY3XB9SjD8/oaHwmJf"


def pair(name, **properties):
    return res("OS::Nova::KeyPair", name=name, **(properties or {"save_private_key": True}))


def keyed(name, key=None, /, **properties):
    """The server is on a port of its own, so one that is broken is deleted before its successor is made."""
    host = server(**{"key_name": ref("key"), "networks": [{"port": ref("nic")}], **properties})
    resources = {"key": key or pair(name), "nic": port(), "host": host}
    return hot(resources, outputs=outputs(private=attr("key", "private_key")))


class AsColleague:
    """Calls a driver while the sandbox takes the caller for another member."""

    def __init__(self, driver, sandbox):
        self._driver, self._sandbox = driver, sandbox

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._sandbox.user = "colleague"
            try:
                return getattr(self._driver, name)(*arguments, **options)
            finally:
                self._sandbox.user = None

        return call


@pytest.fixture
def colleague(stack, cloud_name, sandbox, state, tmp_path, monkeypatch):
    """The same stack, in the same state, as another member of the project."""
    if cloud_name == "sandbox":
        yield AsColleague(stack, sandbox)
        return
    with colleague_in(cloud_name) as login:
        clouds = yaml.safe_load(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]
        (file := tmp_path / "clouds.json").write_text(json.dumps({"clouds": {**clouds, "colleague": login}}))
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(file))
        with Stoker("colleague", state) as stoker:
            theirs = Stack(stoker, stack.folder)
            theirs.name = stack.name
            yield theirs


@pytest.fixture
def own_pair(sandbox):
    """Gives the colleague a key pair, for as long as the test lasts."""
    with ExitStack() as undo:

        def make(name, **fields):
            sandbox.request(
                "compute", "POST", "/os-keypairs", body={"keypair": {"name": name, **fields}}, user="colleague"
            )
            undo.callback(sandbox.request, "compute", "DELETE", f"/os-keypairs/{name}", user="colleague")

        yield make


def owners(sandbox):
    return [it.document["user_id"] for it in sandbox.objects("keypair")]


@lab
def test_a_colleagues_check_and_heal_leave_a_key_pair_and_its_private_key_alone(stack, colleague):
    stack.apply(keyed(stack.name))
    before = stack.outputs()

    assert colleague.check() == {"key": "unknown"}
    assert actions(colleague.heal()) == {}
    assert actions(colleague.apply(keyed(stack.name, name="renamed"))) == {"host": "update"}

    assert "PRIVATE KEY" in before["private"]
    assert (stack.outputs(), stack.check()) == (before, {})


def test_a_colleagues_pair_of_the_same_name_is_not_taken_for_the_stacks(stack, colleague, own_pair, sandbox):
    stack.apply(keyed("k"))
    own_pair("k")

    assert colleague.check() == {"key": "unknown"}
    with pytest.raises(InputError, match="has another key than key"):
        colleague.heal("host")
    stack.destroy()

    assert owners(sandbox) == ["colleague"]


def test_a_colleagues_watcher_leaves_the_key_pair_and_the_server_that_it_cannot_make(stack, sandbox, cloud):
    stack.apply(keyed("k"))
    sandbox.fail(stack.ids()["host"])
    writes, verdicts = cloud.writes(), []

    sandbox.user = "colleague"
    next(stack.stoker.watch(stack.name, interval=1, max_disruption="data-loss", on_decision=verdicts.append))
    sandbox.user = None

    assert {it.path: it.decision for it in verdicts} == {"key": "left", "host": "refused"}
    assert cloud.writes() == writes


@lab
@pytest.mark.parametrize("whose", ["the stack's", "only named"])
def test_a_colleague_cannot_replace_a_server_whose_key_pair_they_lack(stack, colleague, cloud, whose):
    def template(user_data):
        if whose == "the stack's":
            return keyed(stack.name, user_data=user_data)
        return hot({"host": server(key_name=stack.name, user_data=user_data)})

    if whose == "only named":
        cloud.create("keypair", name=stack.name, public_key=PUBLIC_KEY)
    stack.apply(template("one"))
    before = stack.ids()

    with pytest.raises(InputError, match=f"'{stack.name}'"):
        colleague.apply(template("two"), delete_first=["host"])
    with pytest.raises(InputError, match=f"'{stack.name}'"):
        colleague.heal("host")

    assert stack.ids() == before
    assert cloud.get("server", before["host"])["status"] == "ACTIVE"
    if whose == "only named":
        cloud.delete("keypair", stack.name)


def test_a_name_that_the_plan_cannot_know_yet_is_taken_to_stay(stack, colleague):
    def template(word):
        source = res("OS::Heat::TestResource", value="k", update_replace=True, attr_wait_secs=word)
        return hot(
            {"key": pair("k"), "it": source, "host": {**server(key_name=attr("it", "output")), "depends_on": "key"}}
        )

    stack.apply(template(0))

    with pytest.raises(InputError, match="host cannot be made with the key pair 'k'"):
        colleague.heal("it", "host", delete_first=["host"])


def test_an_instance_of_cloudformation_is_held_to_the_same(stack, colleague):
    instance = res("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny", KeyName=ref("key"))
    stack.apply(
        hot(
            {
                "key": pair("k"),
                "host": {**instance, "properties": {**instance["properties"], "SubnetId": "private-subnet"}},
            }
        )
    )

    with pytest.raises(InputError, match="host cannot be made with the key pair 'k'"):
        colleague.heal("host")


def test_a_colleague_does_not_go_on_with_the_create_of_such_a_server(stack, colleague, sandbox, cloud):
    sandbox.inject(Fault(method="POST", path="/servers", status=500, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(keyed("k"))
    sandbox.clear_faults()
    writes = cloud.writes()

    with pytest.raises(InputError, match="host cannot be made with the key pair 'k'"):
        colleague.apply(keyed("k"))

    assert cloud.writes() == writes


def test_a_key_pair_that_was_deleted_by_hand_does_not_cost_the_server(stack, cloud):
    stack.apply(keyed("k", user_data="one"))
    cloud.delete("keypair", "k")

    with pytest.raises(InputError, match="host cannot be made with the key pair 'k'"):
        stack.apply(keyed("k", user_data="two"), delete_first=["host"])


def test_a_colleague_who_has_the_same_key_can_replace_the_server(stack, colleague, own_pair):
    stack.apply(keyed("k", pair("k", public_key=PUBLIC_KEY)))
    own_pair("k", public_key=PUBLIC_KEY)
    before = stack.ids()

    colleague.heal("host")

    assert moved(before, stack.ids()) == {"host"}


def test_a_colleague_can_rebuild_the_server_which_keeps_its_key(stack, colleague, cloud):
    stack.apply(keyed("k"))

    plan = colleague.apply(keyed("k", image="heat_cirros_image"))

    assert (actions(plan), change(plan, "host").disruption) == ({"host": "update"}, "data-loss")
    assert cloud.get("server", stack.ids()["host"])["key_name"] == "k"


@pytest.mark.parametrize("fault", [None, Fault(path="/os-keypairs/*", status=500, times=5)], ids=["", "no answer"])
def test_a_colleagues_destroy_says_that_it_leaves_the_key_pair_behind(stack, sandbox, cloud, fault):
    stack.apply(keyed("k"))
    theirs = AsColleague(stack.stoker, sandbox)
    with pytest.raises(InputError, match="key: its delete causes data-loss"):
        theirs.plan_destroy(stack.name, max_disruption="restart")
    if fault:
        sandbox.inject(fault)

    theirs.apply(plan := theirs.plan_destroy(stack.name))

    [warning] = plan.warnings
    assert re.match(r"key: key pair 'k' belongs to another user .*, so it is left behind", warning.message)
    assert cloud.leftovers() == [("keypair", "k")]
    cloud.delete("keypair", "k")


def test_a_colleague_takes_a_key_pair_over_only_by_a_plan_that_says_data_loss(stack, colleague, sandbox):
    stack.apply(keyed("k"))
    before = stack.outputs()
    with pytest.raises(InputError, match="key: its replace causes data-loss"):
        colleague.heal("key", max_disruption="restart")
    assert stack.outputs() == before

    plan = colleague.heal("key", "host")

    assert "left behind" in change(plan, "key").reasons[-1]
    assert stack.outputs() != before
    colleague.destroy()
    assert owners(sandbox) == [DEFAULT_PROJECT]
    sandbox.delete("k")


def test_only_its_owner_finishes_the_create_of_a_key_pair(stack, colleague, sandbox):
    sandbox.inject(Fault(method="GET", path="/os-keypairs/k", status=500, skip=2, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"key": pair("k")}))
    sandbox.clear_faults()

    with pytest.raises(InputError, match="belongs to another user"):
        colleague.apply(hot({"key": pair("k")}))
    stack.apply(hot({"key": pair("k")}))

    assert len(owners(sandbox)) == 1


@pytest.mark.admin
def test_an_administrator_sees_and_deletes_another_users_key_pair(stack, colleague, sandbox):
    stack.apply(keyed("k"))

    assert colleague.check() == {}
    colleague.destroy()

    assert owners(sandbox) == []


def test_an_external_key_pair_is_unknown_to_a_colleague(stack, colleague, cloud):
    cloud.create("keypair", name="k", public_key=PUBLIC_KEY)
    stack.apply(hot({"key": {"type": "OS::Nova::KeyPair", "external_id": "k"}}))

    assert colleague.check() == {"key": "unknown"}
    cloud.delete("keypair", "k")


def test_a_colleague_cannot_adopt_another_users_key_pair(stack, sandbox, cloud):
    cloud.create("keypair", name="k", public_key=PUBLIC_KEY)
    source = stack.source(hot({"key": pair("k", public_key=PUBLIC_KEY)}))

    with pytest.raises(InputError, match="only that user can take it over"):
        AsColleague(stack.stoker, sandbox).adopt(stack.name, "key", "k", source)
    cloud.delete("keypair", "k")
