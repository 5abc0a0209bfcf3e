"""A plan reads the objects that its steps write to or come to rely on, and no others."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.promises.test_obstacles import BOUND, NIC, site
from tests.support import actions, change, hot, moved, ref, res, server, volume

ATTACHMENT = res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk"))


@pytest.mark.lab
@pytest.mark.parametrize("edit", [{"flavor": "m1.small"}, {"config_drive": True}], ids=["update", "replacement"])
def test_a_lost_server_shows_in_the_plan_that_would_change_it(stack, cloud, edit):
    stack.apply(hot({"host": server()}))
    cloud.delete("server", stack.ids()["host"])

    plan = stack.apply(hot({"host": server(**edit)}))

    assert (actions(plan), change(plan, "host").disruption) == ({"host": "create"}, "none")
    assert change(plan, "host").reasons[0].startswith("missing")
    assert stack.check() == {}


def test_a_lost_server_is_made_again_for_a_step_that_needs_it_and_another_is_left(stack, cloud):
    resources = {"host": server(), "other": server(), "disk": volume()}
    stack.apply(hot(resources))
    before = stack.ids()
    for name in ("host", "other"):
        cloud.delete("server", before[name])

    plan = stack.apply(hot({**resources, "attachment": ATTACHMENT}))

    assert actions(plan) == {"host": "create", "attachment": "create"}
    assert (moved(before, stack.ids()), stack.check()) == ({"host", "attachment"}, {"other": "missing"})


def test_a_plan_with_no_step_makes_no_call(stack, sandbox):
    stack.apply(hot({"host": server(), "disk": volume(), "attachment": ATTACHMENT}))
    calls = len(sandbox.calls)

    assert (actions(stack.plan()), sandbox.calls[calls:]) == ({}, [])


def test_a_failed_apply_remembers_what_its_plan_found(stack, sandbox, cloud):
    stack.apply(hot({"host": server()}))
    cloud.delete("server", stack.ids()["host"])
    sandbox.inject(Fault(method="POST", path="/servers", status=400))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"host": server(flavor="m1.small")}))

    assert actions(stack.apply(hot({"host": server()}))) == {"host": "create"}


@pytest.mark.parametrize(
    ("edited", "said"),
    [
        ({"host": server(flavor="m1.small")}, "host is broken: server is in ERROR"),
        ({"attachment": ATTACHMENT}, "attachment needs host, which is broken"),
    ],
)
def test_a_step_that_a_broken_server_would_fail_is_refused_and_replaces_nothing(stack, sandbox, cloud, edited, said):
    resources = {"host": server(), "disk": volume()}
    stack.apply(hot(resources))
    sandbox.fail(stack.ids()["host"])
    writes = cloud.writes()

    with pytest.raises(InputError, match=said):
        stack.apply(hot(resources | edited))

    assert cloud.writes() == writes


def test_a_broken_server_can_still_be_given_a_deletion_policy(stack, sandbox):
    stack.apply(hot({"host": server()}))
    sandbox.fail(stack.ids()["host"])

    assert actions(stack.apply(hot({"host": server() | {"deletion_policy": "Retain"}}))) == {"host": "update"}
    stack.apply(hot({"host": server()}))


def test_a_heal_keeps_a_server_whose_successor_could_not_boot(stack, sandbox, cloud):
    host = server(image=None, block_device_mapping_v2=[{"volume_id": ref("disk")}])
    stack.apply(hot({"host": host, "disk": volume(image="cirros")}))
    for physical_id in stack.ids().values():
        sandbox.fail(physical_id)
    writes = cloud.writes()

    with pytest.raises(InputError, match="host needs disk, which is broken"):
        stack.heal()

    assert cloud.writes() == writes


def test_only_a_check_lets_a_lost_object_cost_the_data_of_its_readers(stack, cloud):
    member = server(scheduler_hints={"group": ref("group")})
    resources = {"group": res("OS::Nova::ServerGroup"), "first": member}
    stack.apply(hot(resources))
    cloud.delete("server_group", stack.ids()["group"])

    with pytest.raises(InputError, match=r"(?s)group is missing.*would destroy the data of first"):
        stack.apply(hot({**resources, "second": member}))

    stack.check()
    assert change(stack.plan(hot({**resources, "second": member})), "first").disruption == "data-loss"


def test_a_lost_interface_is_made_again_for_a_new_floating_ip(stack, cloud):
    stack.apply(site(nic=NIC))
    ids = stack.ids()
    cloud.request("network", "PUT", f"/routers/{ids['router']}/remove_router_interface", {"subnet_id": ids["subnet"]})

    assert actions(stack.apply(site(**BOUND))) == {"interface": "create", "ip": "create"}
