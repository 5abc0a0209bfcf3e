"""Nothing is lost unannounced through Heat's API either."""

import pytest
from heatclient import exc

from stoker import InputError
from stoker.sandbox import Fault
from tests.api.driver import eventually
from tests.support import change, dummy, hot, param, res, volume

BAD = {**dummy(fail=True), "depends_on": "data"}


def test_a_delete_in_an_outage_fails_and_forgets_nothing(stack, sandbox):
    data = stack.create(hot({"data": volume()})).ids()["data"]
    sandbox.inject(Fault(service="block-storage", status=404, times=None, message="404 page not found"))

    stack.heat.stacks.delete(stack.address)

    assert stack.wait("DELETE_FAILED").ids() == {"data": data}
    sandbox.clear_faults()


def test_an_update_after_a_check_keeps_a_volume_that_is_in_error(stack, sandbox):
    ids = stack.create(hot({"data": volume()})).ids()
    sandbox.fail(ids["data"])
    stack.act("check", "CHECK_FAILED")

    assert stack.update().ids() == ids

    stack.mark("data")
    assert stack.update().ids() != ids


def test_a_rollback_spares_the_volume_of_an_earlier_update(stack, stoker, sandbox):
    stack.create(hot({"first": dummy()}))
    data = stack.update(hot({"data": volume(), "bad": BAD}), expect="UPDATE_FAILED").ids()["data"]

    stack.begin_update(hot({"data": volume(), "own": volume(), "bad": BAD}), disable_rollback=False)
    eventually(lambda: stack.status() == "ROLLBACK_COMPLETE")

    assert [it.id for it in sandbox.objects("volume")] == [data]
    assert "The rollback leaves data" in stack.show().stack_status_reason
    assert change(stoker.plan(stack.id), "data").disruption == "data-loss"


def test_a_rollback_spares_the_volume_of_the_update_that_its_own_superseded(stack, sandbox):
    stack.create(hot({"first": dummy()}))
    slow = {**dummy(wait_secs=600), "depends_on": "data"}
    stack.begin_update(hot({"data": volume(), "slow": slow}))
    eventually(lambda: stack.statuses().get("slow") == "CREATE_IN_PROGRESS")
    data = stack.ids()["data"]

    stack.begin_update(hot({"data": volume(), "bad": BAD}), disable_rollback=False)
    eventually(lambda: stack.status() == "ROLLBACK_COMPLETE")

    assert [it.id for it in sandbox.objects("volume")] == [data]


def test_a_patch_and_a_restore_do_not_undo_a_move(stack, stoker):
    parameters = {"note": {"type": "string", "default": "a"}}
    data = stack.create(hot({"old": volume(), "note": dummy(value=param("note"))}, parameters=parameters)).ids()["old"]
    snapshot = stack.heat.stacks.snapshot(stack.address)["id"]
    stack.wait("SNAPSHOT_COMPLETE")
    stoker.move(stack.id, "old", "new")

    for request in (
        stack.update,
        lambda: stack.update(parameters={"note": "b"}),
        lambda: stack.heat.stacks.restore(stack.address, snapshot),
    ):
        with pytest.raises(exc.HTTPBadRequest, match="was moved, adopted or released"):
            request()

    assert stack.update(hot({"new": volume()})).ids() == {"new": data}
    with pytest.raises(exc.HTTPBadRequest, match="new was moved or adopted since this snapshot"):
        stack.heat.stacks.restore(stack.address, snapshot)


def test_a_delete_does_not_take_along_a_subnet_that_another_stack_protects(stacks, stoker):
    net = stacks().create(hot({"net": res("OS::Neutron::Net")}))
    other = stacks().create(hot({"subnet": res("OS::Neutron::Subnet", network=net.ids()["net"], cidr="10.9.0.0/24")}))
    stoker.protect(other.id, "subnet")

    net.heat.stacks.delete(net.address)

    assert "is protected" in net.wait("DELETE_FAILED").show().stack_status_reason
    stoker.protect(other.id, "subnet", clear=True)


def test_a_destroy_announces_the_snapshots_of_a_resource_that_is_gone(stack, stoker):
    stack.create(hot({"data": volume()})).heat.stacks.snapshot(stack.address)
    stack.wait("SNAPSHOT_COMPLETE").update(hot({}))

    with pytest.raises(InputError, match="its snapshots are deleted"):
        stoker.plan_destroy(stack.id, max_disruption="restart")


def test_an_abandon_leaves_the_snapshots_too(stack, sandbox, cloud):
    data = stack.create(hot({"data": volume()})).ids()["data"]
    stack.heat.stacks.snapshot(stack.address)
    stack.wait("SNAPSHOT_COMPLETE").heat.stacks.abandon(stack.address)
    stack.wait("DELETE_COMPLETE")

    assert len(sandbox.objects("backup")) == 1
    cloud.delete("volume", data)
