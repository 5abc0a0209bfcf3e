"""The least harmful cure comes first, and the watcher's default destroys nothing."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault, Sandbox
from tests.safety.test_watch import Watching
from tests.support import actions, attr, change, hot, moved, outputs, port, ref, res, server, volume

ZONE = res("OS::Designate::Zone", name="example.org.", email="a@example.org")
STORAGE = {
    "volume": volume(),
    "zone": ZONE,
    "database": res("OS::Trove::Instance", flavor="m1.small", size=1),
}
KEYED = hot(
    {"key": res("OS::Nova::KeyPair", name="k", save_private_key=True), "host": server(key_name=ref("key"))},
    outputs=outputs(private=attr("key", "private_key")),
)


class TestWhereDeletesAreSoft:
    @pytest.fixture
    def sandbox(self, clock):
        return Sandbox(now=clock.now, soft_delete=True)

    @pytest.fixture
    def ids(self, stack, cloud):
        plug = res("OS::Cinder::VolumeAttachment", volume_id=ref("data"), instance_uuid=ref("host"))
        stack.apply(
            hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}]), "data": volume(), "plug": plug})
        )
        ids = stack.ids()
        cloud.request("compute", "DELETE", f"/servers/{ids['host']}")
        cloud.until(lambda: cloud.get("server", ids["host"])["status"] == "SOFT_DELETED")
        return ids

    def test_a_heal_restores_the_server(self, stack, cloud, ids):
        assert stack.check() == {"host": "missing"}

        assert actions(stack.heal(max_disruption="none")) == {"host": "update"}

        assert (stack.ids(), cloud.get("server", ids["host"])["status"], stack.check()) == (ids, "ACTIVE", {})

    def test_the_watcher_restores_it_too(self, stack, ids):
        assert Watching(stack).round() == [("host", "healing"), ("host", "healed")]
        assert stack.ids() == ids

    def test_to_delete_it_for_good_is_data_loss(self, stack, ids):
        stack.check()

        with pytest.raises(InputError, match="host: its delete causes data-loss"):
            stack.plan(hot({"data": volume()}), max_disruption="restart")


@pytest.mark.parametrize("kind", STORAGE)
def test_storage_in_an_error_state_is_reported_and_replaced_only_by_a_mark(stack, sandbox, kind):
    stack.apply(hot({"it": STORAGE[kind]}))
    ids = stack.ids()
    sandbox.fail(ids["it"])

    assert stack.check() == {"it": "broken"}
    assert (actions(stack.apply()), actions(healed := stack.heal())) == ({}, {})
    assert "deletes it with all that is in it" in str(healed.warnings[0])
    assert Watching(stack, max_disruption="data-loss").round() == [("it", "left")]
    assert stack.ids() == ids

    stack.mark("it")
    assert Watching(stack, max_disruption="data-loss").round() == [("it", "refused")]
    assert change(stack.heal(), "it").disruption == "data-loss"
    assert moved(ids, stack.ids()) == {"it"}


def test_a_record_set_in_error_is_left_for_the_name_server_to_catch_up(stack, sandbox):
    www = res("OS::Designate::RecordSet", zone=ref("zone"), name="www", type="A", records=["192.0.2.1"])
    stack.apply(hot({"zone": ZONE, "www": www}))
    sandbox.fail(stack.ids()["www"])

    assert (stack.check(), actions(stack.heal())) == ({"www": "broken"}, {})


def test_the_watcher_replaces_a_server_only_if_it_may_lose_data(stack, sandbox):
    stack.apply(hot({"broken": server(), "lost": server(), "reader": server(user_data=ref("lost")), "nic": port()}))
    ids = stack.ids()
    sandbox.fail(ids["broken"])
    sandbox.delete(ids["lost"])
    sandbox.delete(ids["nic"])

    assert dict(Watching(stack).round()) == {"broken": "refused", "lost": "refused", "nic": "healed"}
    assert moved(ids, stack.ids()) == {"nic"}

    Watching(stack, max_disruption="data-loss", budget=9).round()
    assert moved(ids, stack.ids()) == ids.keys()


def test_the_watcher_never_replaces_a_volume_that_reads_what_it_heals(stack, sandbox):
    stack.apply(hot({"seed": volume(), "data": volume(source_volid=ref("seed"))}))
    sandbox.delete(stack.ids()["seed"])
    watching = Watching(stack, max_disruption="data-loss")

    assert watching.round() == [("seed", "refused")]
    assert "never deletes the data of data" in watching.reasons


@pytest.mark.lab
def test_a_saved_private_key_outlives_its_key_pair(stack, cloud):
    stack.apply(KEYED)
    before, public = (stack.ids(), stack.outputs()), cloud.get("keypair", "k")["public_key"]
    cloud.delete("keypair", "k")

    assert stack.check() == {"key": "missing"}
    assert actions(stack.heal(max_disruption="none")) == {"key": "update"}

    assert (stack.ids(), stack.outputs()) == before
    assert cloud.get("keypair", "k")["public_key"] == public


@pytest.mark.parametrize(
    ("secret", "disruption"),
    [
        (res("OS::Heat::RandomString"), "data-loss"),
        (res("OS::Nova::KeyPair", name="k", save_private_key=True), "data-loss"),
        (res("OS::Nova::KeyPair", name="k"), "none"),
    ],
    ids=["a random string", "a saved private key", "a public key alone"],
)
def test_a_secret_that_only_the_state_has_is_data(stack, secret, disruption):
    stack.apply(hot({"it": secret}))

    plans = stack.plan(hot({})), stack.stoker.plan_heal(stack.name, ["it"])

    assert [change(plan, "it").disruption for plan in plans] == [disruption] * 2


def test_the_advice_for_a_volume_that_would_shrink_names_the_loss(stack):
    stack.apply(hot({"data": volume(size=2)}))

    with pytest.raises(InputError, match="renaming a resource deletes its object, with any data"):
        stack.plan(hot({"data": volume(size=1)}))


def test_the_watcher_leaves_a_server_that_would_take_its_own_volume_along(stack, sandbox):
    disks = [{"image": "cirros", "volume_size": 1, "delete_on_termination": True}]
    stack.apply(hot({"host": server(image=None, block_device_mapping_v2=disks)}))
    sandbox.fail(stack.ids()["host"])

    assert Watching(stack, max_disruption="data-loss").round() == [("host", "refused")]


def test_a_volume_whose_create_was_cut_short_is_data_unless_it_failed(stack, stoker, sandbox, clock):
    sandbox.inject(Fault(method="GET", path="/volumes/*", status=403))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"data": volume()}))
    clock.skip(60)
    stoker.protect(stack.name, "data")

    for plan in (lambda: stack.plan(hot({"data": volume(name="b")})), lambda: stoker.plan_destroy(stack.name)):
        with pytest.raises(InputError, match="data is protected"):
            plan()

    stoker.protect(stack.name, "data", clear=True)
    sandbox.fail(stack.ids()["data"])
    assert change(stack.heal(max_disruption="none"), "data").action == "replace"


def test_a_volume_that_cannot_be_backed_up_is_kept_until_its_policy_changes(stack, sandbox):
    stack.apply(hot({"data": {**volume(), "deletion_policy": "Snapshot"}}))
    data = stack.ids()["data"]
    sandbox.fail(data)

    with pytest.raises(OperationFailed, match="cannot back it up"):
        stack.heal("data")
    assert data in [it.id for it in sandbox.objects("volume")]

    stack.apply(hot({"data": volume()}))
    assert data not in [it.id for it in sandbox.objects("volume")]


def test_the_watcher_does_not_replace_a_marked_stack_around_a_volume_that_it_leaves(stack, sandbox):
    stack.apply(hot({"unit": res("unit.yaml")}), {"unit.yaml": hot({"data": volume(), "nic": port()})})
    ids = stack.ids()
    sandbox.fail(ids["unit/data"])
    stack.mark("unit")

    assert dict(Watching(stack, max_disruption="data-loss").round()) == {"unit/data": "left", "unit": "refused"}

    assert stack.ids() == ids
