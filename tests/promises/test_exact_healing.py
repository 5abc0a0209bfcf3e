"""Healing is exact."""

import pytest

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, attr, change, dummy, group, hot, moved, param, port, ref, res, server, volume

VOLUME_NODE = {
    "node.yaml": hot(
        {
            "root": volume(image="cirros"),
            "nic": port(),
            "host": server(
                image=None,
                networks=[{"port": ref("nic")}],
                block_device_mapping_v2=[{"volume_id": ref("root"), "boot_index": 0, "delete_on_termination": True}],
            ),
        }
    )
}


def spread(count):
    unit = hot(
        {"nic": port(), "host": server(networks=[{"port": ref("nic")}], scheduler_hints={"group": param("apart")})},
        parameters={"apart": {"type": "string"}},
    )
    apart = res("OS::Nova::ServerGroup", policies=["anti-affinity"])
    return hot({"apart": apart, "g": group(count, res("unit.yaml", apart=ref("apart")))}), {"unit.yaml": unit}


@pytest.mark.lab
def test_a_deleted_server_is_rebuilt_alone_in_the_same_nested_stack(stack, cloud, stoker):
    stack.apply(hot({"g": group(2, server(name="web-%index%"))}))
    before = stack.ids()
    cloud.delete("server", before["g/1"])

    assert stack.check() == {"g/1": "missing"}
    assert [it.status for it in stack.show().resources] == ["CHECK_FAILED", "CREATE_COMPLETE", "CHECK_FAILED"]
    assert stack.show().status == stoker.stacks()[0].status == "CHECK_FAILED"
    plan = stack.heal()

    assert actions(plan) == {"g/1": "create"}
    assert moved(before, stack.ids()) == {"g/1"}
    assert cloud.get("server", stack.ids()["g/1"])["name"] == "web-1"
    assert stack.check() == {}


@pytest.mark.lab
def test_a_node_lost_with_its_root_volume_is_rebuilt_on_its_port(stack, cloud):
    stack.apply(hot({"nodes": group(2, res("node.yaml"))}), VOLUME_NODE)
    before = stack.ids()
    cloud.delete("server", before["nodes/0/host"])
    cloud.until(lambda: cloud.get("volume", before["nodes/0/root"]) is None)

    assert stack.check() == {"nodes/0/host": "missing", "nodes/0/root": "missing"}
    stack.heal()

    assert moved(before, stack.ids()) == {"nodes/0/host", "nodes/0/root"}
    assert cloud.get("port", before["nodes/0/nic"])["device_id"] == stack.ids()["nodes/0/host"]


@pytest.mark.lab
def test_a_deleted_port_is_made_again_and_plugged_into_the_same_server(stack, cloud):
    stack.apply(hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}]), "other": port()}))
    before = stack.ids()
    cloud.request("compute", "DELETE", f"/servers/{before['host']}/os-interface/{before['nic']}")
    cloud.until(lambda: not cloud.get("port", before["nic"])["device_id"])  # Until then only Nova may delete it.
    cloud.delete("port", before["nic"])

    assert stack.check() == {"nic": "missing"}
    plan = stack.heal()

    assert actions(plan) == {"nic": "create", "host": "update"}
    assert moved(before, stack.ids()) == {"nic"}
    assert cloud.get("port", stack.ids()["nic"])["device_id"] == before["host"]


@pytest.mark.lab
@pytest.mark.parametrize(
    ("marked", "replaced"),
    [("g/1/host", {"g/1/host"}), ("g/1", {"g/1", "g/1/host", "g/1/nic"})],
    ids=["a server", "its unit"],
)
def test_a_marked_member_of_a_group_that_fills_all_hosts_is_replaced(stack, cloud, marked, replaced):
    stack.apply(*spread(3))
    before = stack.ids()

    plan = stack.heal(marked)

    assert change(plan, "g/1/host").order == "delete first if no host is free"
    after = stack.ids()
    assert moved(before, after) == replaced == set(actions(plan))
    assert set(cloud.get("server_group", after["apart"])["members"]) == {after[f"g/{n}/host"] for n in range(3)}
    assert cloud.get("port", after["g/1/nic"])["device_id"] == after["g/1/host"]


@pytest.mark.parametrize("lost", [False, True], ids=["marked", "deleted"])
def test_a_heal_outwaits_a_scheduler_that_has_not_yet_seen_the_host_come_free(stack, cloud, sandbox, lost):
    stack.apply(*spread(3))
    before = stack.ids()
    cloud.delete("server", before["g/1/host"]) if lost else stack.mark("g/1/host")
    sandbox.inject(
        Fault(method="POST", path="/servers", ends_in_error=True, message="No valid host was found.", times=3)
    )

    stack.heal()

    assert moved(before, stack.ids()) == {"g/1/host"}
    assert [it["status"] for it in cloud.list("server")] == ["ACTIVE"] * 3


def test_a_server_that_loses_the_race_for_a_host_is_made_again(stack, cloud, sandbox):
    message = "Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures."
    sandbox.inject(Fault(method="POST", path="/servers", ends_in_error=True, message=message))

    stack.apply(*spread(3))

    assert [it["status"] for it in cloud.list("server")] == ["ACTIVE"] * 3


def test_every_member_of_a_full_group_can_be_replaced_at_once(stack, cloud):
    stack.apply(*spread(3))
    before = stack.ids()

    stack.heal("g")

    assert moved(before, stack.ids()) == before.keys() - {"apart"}
    assert [it["status"] for it in cloud.list("server")] == ["ACTIVE"] * 3


def test_a_subnet_is_replaced_in_its_own_range_under_the_ports_on_it(stack):
    subnet = res("OS::Neutron::Subnet", network=ref("net"), cidr="10.78.0.0/24")
    stack.apply(hot({"net": res("OS::Neutron::Net"), "sub": subnet, "nic": port(network=ref("net"))}))

    assert actions(stack.heal("sub")) == {"sub": "replace", "nic": "update"}
    assert actions(stack.heal("sub", "nic")) == {"sub": "replace", "nic": "replace"}


def test_with_a_host_to_spare_the_marked_member_outlives_the_making_of_the_new_one(stack):
    stack.apply(*spread(2))
    seen = len(stack.events())

    stack.heal("g/1/host")

    steps = [status for path, status in stack.events()[seen:] if path == "g/1/host"]
    assert steps == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE", "DELETE_IN_PROGRESS", "DELETE_COMPLETE"]


@pytest.mark.lab
def test_a_stopped_server_is_started(stack, cloud):
    stack.apply(hot({"host": server(), "reader": dummy(value=attr("host", "first_address"))}))
    before = stack.ids()
    cloud.act(before["host"], "os-stop", "SHUTOFF")

    assert stack.check() == {"host": "drifted"}
    plan = stack.heal()

    assert (actions(plan), change(plan, "host").disruption) == ({"host": "update"}, "none")
    assert stack.ids() == before
    assert cloud.get("server", before["host"])["status"] == "ACTIVE"


def test_a_server_in_error_is_deleted_first_and_its_port_and_volume_are_kept(stack, cloud, sandbox):
    link = res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk"))
    stack.apply(hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}]), "disk": volume(), "link": link}))
    before = stack.ids()
    sandbox.fail(before["host"])

    plan = stack.heal()

    assert change(plan, "host").order == "delete first"
    assert actions(plan) == {"host": "replace", "link": "replace"}
    assert [it["server_id"] for it in cloud.get("volume", before["disk"])["attachments"]] == [stack.ids()["host"]]
    assert cloud.get("port", before["nic"])["device_id"] == stack.ids()["host"]


def test_what_reads_a_healed_resource_follows(stack):
    roster = res("OS::Heat::Value", value=attr("g", "refs"))
    stack.apply(hot({"g": group(2, port()), "roster": roster}, outputs={"ids": {"value": attr("roster", "value")}}))

    plan = stack.heal("g/0")

    assert actions(plan) == {"g/0": "replace", "roster": "update"}
    assert stack.outputs()["ids"] == [stack.ids()["g/0"], stack.ids()["g/1"]]


def test_a_heal_does_not_fire_replace_always(stack):
    stack.apply(hot({"nic": port(replacement_policy="REPLACE_ALWAYS"), "x": dummy()}))

    assert actions(stack.heal("x")) == {"x": "replace"}


def test_a_finding_is_observed_again_before_anything_is_done_for_it(stack, cloud):
    stack.apply(hot({"host": server()}))
    cloud.act(stack.ids()["host"], "os-stop", "SHUTOFF")
    assert stack.check() == {"host": "drifted"}
    cloud.act(stack.ids()["host"], "os-start", "ACTIVE")

    assert actions(stack.apply()) == {}
    assert stack.show().status == "UPDATE_COMPLETE"


def test_nothing_is_done_about_what_could_not_be_seen(stack, sandbox):
    stack.apply(hot({"host": server()}))
    sandbox.inject(Fault(service="compute", method="GET", status=503, times=None))

    plan = stack.heal()

    sandbox.clear_faults()
    assert ([it.finding for it in plan.findings], actions(plan)) == (["unknown"], {})


def test_a_mark_on_a_holder_outlasts_a_finding_below_it(stack, cloud):
    stack.apply(hot({"g": group(2, port())}))
    before = stack.ids()
    cloud.delete("port", before["g/0"])
    stack.check()
    stack.mark("g")

    stack.apply()

    assert moved(before, stack.ids()) == {"g", "g/0", "g/1"}


def test_a_mark_takes_an_id_and_can_be_cleared(stack):
    stack.apply(hot({"nic": port()}))

    stack.mark(stack.ids()["nic"])
    assert actions(stack.plan()) == {"nic": "replace"}
    stack.mark("nic", clear=True)
    assert actions(stack.plan()) == {}


def test_a_heal_that_is_not_applied_marks_nothing(stack, stoker):
    stack.apply(hot({"nic": port()}))

    assert actions(stoker.plan_heal(stack.name, ["nic"])) == {"nic": "replace"}
    assert actions(stack.plan()) == {}


def test_a_heal_says_that_it_also_goes_on_with_a_failed_update(stack, stoker, sandbox):
    stack.apply(hot({}))
    sandbox.inject(Fault(service="network", method="POST", status=400))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"nic": port()}))

    plan = stack.heal()

    assert "the last update" in str(plan.warnings[0])
    assert actions(plan) == {"nic": "create"}
