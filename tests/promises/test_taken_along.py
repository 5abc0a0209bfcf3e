"""A delete takes nothing along in silence."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import Stack, attr, change, dummy, hot, outputs, ref, res, server, volume

PARTS = {
    "subnet": (res("OS::Neutron::Net"), lambda it: res("OS::Neutron::Subnet", network=it, cidr="10.9.0.0/24")),
    "rule": (
        res("OS::Neutron::SecurityGroup"),
        lambda it: res("OS::Neutron::SecurityGroupRule", security_group=it, remote_ip_prefix="10.0.0.0/8"),
    ),
    "rule of another group": (
        res("OS::Neutron::SecurityGroup"),
        lambda it: res("OS::Neutron::SecurityGroupRule", security_group="default", remote_group=it),
    ),
    "record set": (
        res("OS::Designate::Zone", name="example.org.", email="a@example.org"),
        lambda it: res("OS::Designate::RecordSet", zone=it, name="www", type="A", records=["192.0.2.1"]),
    ),
}
ON_THE_LAB = ("subnet", "rule", "rule of another group")
each_part = pytest.mark.parametrize(
    ("whole", "part"),
    [pytest.param(*it, id=name, marks=[pytest.mark.lab] * (name in ON_THE_LAB)) for name, it in PARTS.items()],
)


@pytest.fixture
def other(stack, stoker, tmp_path):
    other = Stack(stoker, tmp_path / "other")
    yield other
    other.destroy()


def told(plan, path):
    return change(plan, path).disruption, " ".join(change(plan, path).reasons)


@each_part
def test_a_part_that_the_plan_deletes_itself_is_no_news(stack, whole, part):
    stack.apply(hot({"whole": whole, "part": part(ref("whole"))}))

    assert "along" not in told(stack.plan(hot({})), "whole")[1]


def test_a_released_part_is_not_taken_for_a_twin_though_its_create_went_unanswered(stack, stoker, sandbox):
    whole, part = PARTS["subnet"]
    sandbox.inject(Fault(method="POST", path="/subnets", lose_reply=True))
    stack.apply(hot({"whole": whole, "part": part(ref("whole"))}))
    stoker.release(stack.name, "part")

    disruption, reasons = told(stoker.plan_destroy(stack.name), "whole")

    assert disruption == "data-loss"
    assert "along with it" in reasons


@each_part
def test_a_retained_part_is_not_said_to_stay(stack, whole, part):
    stack.apply(hot({"whole": whole, "part": {**part(ref("whole")), "deletion_policy": "Retain"}}))

    disruption, reasons = told(stack.plan(hot({})), "part")

    assert (disruption, "along with whole" in reasons, "stays" in reasons) == ("data-loss", True, False)


@each_part
def test_a_released_part_is_named(stack, stoker, whole, part):
    stack.apply(hot({"whole": whole, "part": part(ref("whole"))}))
    released = stoker.release(stack.name, "part")["part"]

    disruption, reasons = told(stoker.plan_destroy(stack.name), "whole")

    assert (disruption, released in reasons) == ("data-loss", True)


@each_part
def test_a_part_that_another_stack_protects_stops_the_delete(stack, other, stoker, whole, part):
    stack.apply(hot({"whole": whole}))
    other.apply(hot({"part": part(stack.ids()["whole"])}))
    earlier = stoker.plan_destroy(stack.name)
    stoker.protect(other.name, "part")

    with pytest.raises(InputError, match=f"part of the stack {other.name} is protected"):
        stoker.plan_destroy(stack.name)
    with pytest.raises(OperationFailed, match="is protected"):
        stoker.apply(earlier)

    assert other.check() == {}
    stoker.protect(other.name, "part", clear=True)


@each_part
def test_a_part_that_was_added_after_the_plan_stops_the_delete(stack, other, stoker, whole, part):
    stack.apply(hot({"whole": whole}))
    earlier = stoker.plan_destroy(stack.name)
    other.apply(hot({"part": part(stack.ids()["whole"])}))

    with pytest.raises(OperationFailed, match="along with it"):
        stoker.apply(earlier)

    assert other.check() == {}


def test_a_server_does_not_take_along_a_volume_that_another_stack_protects(stack, other, stoker):
    other.apply(hot({"data": volume()}))
    disks = [{"volume_id": other.ids()["data"], "boot_index": -1, "delete_on_termination": True}]
    stack.apply(hot({"host": server(block_device_mapping_v2=disks)}))
    stoker.protect(other.name, "data")

    with pytest.raises(InputError, match="deleting host would take it along"):
        stack.destroy()

    stoker.protect(other.name, "data", clear=True)
    stack.destroy()


@pytest.mark.lab
def test_a_server_does_not_take_along_a_volume_that_was_attached_by_hand(stack, cloud):
    stack.apply(hot({"host": server()}))
    disk = cloud.create("volume", size=1)["id"]
    cloud.until(lambda: cloud.get("volume", disk)["status"] == "available")
    body = {"volumeAttachment": {"volumeId": disk, "delete_on_termination": True}}
    cloud.request("compute", "POST", f"/servers/{stack.ids()['host']}/os-volume_attachments", body, "2.79")
    cloud.until(lambda: cloud.get("volume", disk)["status"] == "in-use")

    stack.destroy()

    assert cloud.get("volume", disk)["status"] == "available"
    cloud.delete("volume", disk)


def test_an_orders_key_stays_and_the_plan_says_where(stack, stoker, sandbox):
    order = res("OS::Barbican::Order", type="key", algorithm="aes", bit_length=256)
    stack.apply(hot({"order": order}, outputs=outputs(key=attr("order", "secret_ref"))))
    key, plan = stack.outputs()["key"], stoker.plan_destroy(stack.name)

    stoker.apply(plan)

    assert f"stays in Barbican: {key}" in str(plan.warnings[0])
    [left] = sandbox.objects("secret")
    assert key.endswith(left.id)
    sandbox.delete(left.id)


def test_a_protected_part_is_guarded_while_it_is_updated_too(stack, stoker):
    def subnet(network, name):
        return res("OS::Neutron::Subnet", network=network, cidr="10.9.0.0/24", name=name)

    stack.apply(hot({"net": res("OS::Neutron::Net"), "subnet": subnet(ref("net"), "a")}))
    stoker.protect(stack.name, "subnet")

    with pytest.raises(InputError, match="subnet is protected"):
        stack.plan(hot({"subnet": subnet(stack.ids()["net"], "b")}))

    stoker.protect(stack.name, "subnet", clear=True)


@pytest.mark.admin
def test_a_link_that_another_stack_protects_stops_the_delete(stack, other, stoker):
    stack.apply(hot({"user": res("OS::Keystone::User"), "project": res("OS::Keystone::Project")}))
    roles = [{"role": "member", "project": stack.ids()["project"]}]
    other.apply(hot({"link": res("OS::Keystone::UserRoleAssignment", user=stack.ids()["user"], roles=roles)}))
    stoker.protect(other.name, "link")

    with pytest.raises(InputError, match="deleting user would take it along"):
        stack.destroy()

    stoker.protect(other.name, "link", clear=True)


def test_a_saved_plan_is_stale_once_its_delete_would_take_more_along(stack, other, stoker, tmp_path):
    whole, part = PARTS["record set"]
    stack.apply(hot({"whole": whole}))
    stoker.save_plan(stack.plan(hot({})), tmp_path / "plan")
    other.apply(hot({"part": part(stack.ids()["whole"])}))

    with pytest.raises(InputError, match="stale: deleting whole would take"):
        stoker.load_plan(stack.name, tmp_path / "plan")


def test_a_rollback_deletes_its_own_retained_part_with_its_parent(stack, stoker):
    whole, part = PARTS["subnet"]
    retained = {**part(ref("whole")), "deletion_policy": "Retain"}

    with pytest.raises(OperationFailed) as caught:
        stack.apply(
            hot({"whole": whole, "part": retained, "bad": {**dummy(fail=True), "depends_on": "part"}}), rollback=True
        )

    assert (caught.value.rolled_back, stack.ids()) == (True, {})
    assert not any("left in the cloud" in it.reason for it in stoker.events(stack.name))
