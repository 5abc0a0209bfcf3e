"""A rollback undoes only its own operation."""

import pytest

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, attr, change, dummy, group, hot, port, ref, res, server, volume

FIRST = {"first": dummy()}


def failing(resources):
    return hot({**resources, "bad": {**dummy(fail=True), "depends_on": list(resources)}})


def fail(stack, resources, **how):
    with pytest.raises(OperationFailed) as caught:
        stack.apply(failing(resources), **how)
    return caught.value


@pytest.mark.parametrize(
    "older",
    [volume(), server(), res("OS::Heat::RandomString"), group(1, volume())],
    ids=["a volume", "a server", "a secret", "a group"],
)
def test_it_leaves_the_data_of_an_earlier_update_for_a_later_plan(stack, older):
    stack.apply(hot(FIRST))
    fail(stack, {**FIRST, "older": older})
    ids = {path: it for path, it in stack.ids().items() if path != "bad"}

    error = fail(stack, {**FIRST, "older": older, "own": volume()}, rollback=True)

    assert (error.rolled_back, stack.ids()) == (True, ids)
    assert "The rollback leaves older" in error.failures[0].hint
    assert actions(stack.heal()) == {}
    assert (change(stack.plan(), "older").action, change(stack.plan(), "older").disruption) == ("delete", "data-loss")


def test_it_leaves_what_older_data_stands_on_and_deletes_the_rest(stack):
    stack.apply(hot(FIRST))
    needed = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
        "nic": port(network=ref("net")),
        "host": server(networks=[{"port": ref("nic")}]),
    }
    fail(stack, {**FIRST, **needed, "spare": port()})

    assert fail(stack, {**FIRST, **needed, "spare": port()}, rollback=True).rolled_back

    assert stack.ids().keys() == {*FIRST, *needed}


def test_it_leaves_what_is_protected_though_it_holds_no_data(stack, stoker):
    stack.apply(hot(FIRST))
    fail(stack, {**FIRST, "nic": port()})
    stoker.protect(stack.name, "nic")

    assert fail(stack, {**FIRST, "nic": port()}, rollback=True).rolled_back

    assert "nic" in stack.ids()
    stoker.protect(stack.name, "nic", clear=True)


def test_it_does_not_wipe_a_server_that_an_earlier_update_rebuilt(stack, cloud):
    stack.apply(hot({"host": server(name="a")}))
    fail(stack, {"host": server(name="a", image="heat_cirros_image")})
    host = stack.ids()["host"]

    assert fail(stack, {"host": server(name="b", image="heat_cirros_image")}, rollback=True).rolled_back

    shown = cloud.get("server", host)
    assert (shown["name"], shown["image"]["id"]) == ("a", cloud.id_of("image", "heat_cirros_image"))
    assert actions(stack.heal()) == {}
    assert change(stack.plan(), "host").disruption == "data-loss"


def test_it_does_not_replace_a_server_that_an_earlier_update_made(stack):
    stack.apply(hot({"host": server(user_data="a"), "reader": dummy(value=attr("host", "name"))}))
    second = {"host": server(user_data="b"), "reader": dummy(value=attr("host", "name"))}
    fail(stack, second)
    host = stack.ids()["host"]

    assert fail(stack, second, rollback=True).rolled_back

    assert stack.ids()["host"] == host


def test_it_does_not_replace_an_older_server_that_is_broken(stack, sandbox):
    stack.apply(hot({**FIRST, "host": server()}))
    host = stack.ids()["host"]
    sandbox.fail(host)
    stack.check()

    with pytest.raises(OperationFailed) as caught:
        stack.apply(hot({"first": dummy(fail=True), "host": {**server(), "depends_on": "first"}}), rollback=True)

    assert (caught.value.rolled_back, stack.ids()["host"]) == (True, host)
    assert actions(stack.heal()) == {"host": "replace"}


def test_it_undoes_its_own_rebuild_and_its_own_member_of_a_protected_group(stack, stoker, cloud):
    stack.apply(hot({"host": server(), "disks": group(1, volume())}))
    stoker.protect(stack.name, "disks")
    ids = stack.ids()

    assert fail(
        stack, {"host": server(image="heat_cirros_image"), "disks": group(2, volume())}, rollback=True
    ).rolled_back

    assert (stack.ids(), actions(stack.plan())) == (ids, {})
    assert cloud.get("server", ids["host"])["image"]["id"] == cloud.id_of("image", "cirros")
    stoker.protect(stack.name, "disks", clear=True)


def test_its_own_server_does_not_take_along_a_volume_that_it_was_given(stack, cloud):
    given = cloud.create("volume", size=1)["id"]
    cloud.until(lambda: cloud.get("volume", given)["status"] == "available")
    disks = [{"volume_id": given, "boot_index": -1, "delete_on_termination": True}]

    assert fail(stack, {"host": server(block_device_mapping_v2=disks)}, rollback=True).rolled_back

    assert stack.ids() == {}
    cloud.delete("volume", given)


def trove(*databases):
    users = [{"name": "app", "password": "xx", "databases": [databases[0]]}]
    return res(
        "OS::Trove::Instance", flavor="m1.small", size=1, databases=[{"name": it} for it in databases], users=users
    )


def test_to_wipe_part_of_older_data_does_not_make_the_rest_its_own(stack):
    stack.apply(hot(FIRST))
    fail(stack, {**FIRST, "db": trove("keep", "scratch")})
    db = stack.ids()["db"]

    assert fail(stack, {**FIRST, "db": trove("keep")}, rollback=True).rolled_back

    assert stack.ids()["db"] == db


def test_it_drops_the_database_that_it_added_and_not_an_earlier_updates(stack):
    stack.apply(hot({"db": trove("first")}))
    fail(stack, {"db": trove("first", "earlier")})

    assert fail(stack, {"db": trove("first", "earlier", "own")}, rollback=True).rolled_back

    assert actions(stack.plan(hot({"db": trove("first", "earlier")}))) == {}


def test_to_finish_an_earlier_create_does_not_make_the_volume_its_own(stack, sandbox):
    stack.apply(hot(FIRST))
    sandbox.inject(Fault(method="GET", path="/volumes/*", status=403))
    fail(stack, {**FIRST, "data": volume()})
    data = stack.ids()["data"]

    assert fail(stack, {**FIRST, "data": volume()}, rollback=True).rolled_back

    assert stack.ids()["data"] == data


def test_there_is_none_once_the_delete_of_old_data_may_have_landed(stack, sandbox):
    stack.apply(hot({**FIRST, "data": volume()}))
    data = stack.ids()["data"]
    sandbox.inject(Fault(method="DELETE", path="/volumes/*", status=500, times=None))

    with pytest.raises(OperationFailed) as caught:
        stack.apply(hot(FIRST), rollback=True)

    assert (caught.value.rolled_back, [it.id for it in sandbox.objects("volume")]) == (False, [data])
    sandbox.clear_faults()


def test_a_volume_that_it_spared_outlasts_a_heal_even_in_error(stack, sandbox):
    stack.apply(hot(FIRST))
    fail(stack, {**FIRST, "data": volume()})
    fail(stack, {**FIRST, "data": volume()}, rollback=True)
    sandbox.fail(stack.ids()["data"])

    plan = stack.heal()

    assert (actions(plan), "a rollback has spared data" in str(plan.warnings)) == ({}, True)


def test_a_member_that_it_spared_can_still_be_scaled_away(stack, stoker):
    stack.apply(hot({"g": group(2, server())}))
    rebuilt = {"g": group(2, server(image="heat_cirros_image"))}
    fail(stack, rebuilt)
    fail(stack, rebuilt, rollback=True)

    assert actions(stoker.plan_scale(stack.name, "g", 1)) == {"g/1": "delete"}


def test_it_undoes_the_rest_where_one_change_would_take_a_replacement(stack, cloud):
    stack.apply(hot({"host": server(name="a", user_data="a")}))
    host = stack.ids()["host"]

    error = fail(stack, {"host": server(name="b", user_data="b", user_data_update_policy="REBUILD")}, rollback=True)

    assert (error.rolled_back, stack.ids()["host"], cloud.get("server", host)["name"]) == (True, host, "a")
    assert "The rollback leaves host" in error.failures[0].hint


def test_it_makes_again_a_server_whose_delete_had_begun_though_an_older_one_reads_it(stack, sandbox):
    pair = {"db": server(user_data="a"), "web": server(user_data=ref("db"))}
    stack.apply(hot(pair))
    web = stack.ids()["web"]
    sandbox.inject(Fault(method="DELETE", path="/servers/*", status=500, times=7))

    error = fail(stack, {**pair, "db": server(user_data="b")}, rollback=True, delete_first=["db"])

    assert (error.rolled_back, stack.ids()["web"], len(sandbox.objects("server"))) == (True, web, 2)


def test_it_leaves_an_old_server_whose_delete_an_earlier_update_had_begun(stack, sandbox):
    stack.apply(hot({"db": server(user_data="a")}))
    old = stack.ids()["db"]
    sandbox.inject(Fault(method="DELETE", path="/servers/*", status=500, times=7))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"db": server(user_data="b")}))

    error = fail(stack, {"db": server(user_data="b")}, rollback=True)

    assert (error.rolled_back, old in {it.id for it in sandbox.objects("server")}) == (True, True)
