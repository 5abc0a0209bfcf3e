"""A server's volumes lose their data only by a change of their own."""

import pytest

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, change, dummy, hot, moved, port, ref, res, server, volume

lab = pytest.mark.lab


def on_volume(script="one", **disk):
    disks = [{"volume_id": ref("disk"), "delete_on_termination": True, **disk}]
    host = server(image=None, block_device_mapping_v2=disks, user_data=script)
    return hot({"disk": volume(image="cirros"), "host": host})


def holders(stack, cloud):
    return [each["server_id"] for each in cloud.get("volume", stack.ids()["disk"])["attachments"]]


@lab
def test_a_server_on_a_boot_volume_is_deleted_first_and_the_volume_is_kept(stack, cloud):
    stack.apply(on_volume("one"))
    before = stack.ids()

    assert change(stack.apply(on_volume("two")), "host").order == "delete first"

    assert moved(before, stack.ids()) == {"host"}
    assert holders(stack, cloud) == [stack.ids()["host"]]


def test_a_boot_volume_outlives_a_failed_replacement(stack, cloud, sandbox):
    stack.apply(on_volume("one"))
    disk = stack.ids()["disk"]
    sandbox.inject(Fault(method="POST", path="/servers", ends_in_error=True))

    with pytest.raises(OperationFailed):
        stack.apply(on_volume("two"), rollback=True)

    assert (stack.ids()["disk"], holders(stack, cloud)) == (disk, [stack.ids()["host"]])


@lab
def test_a_server_that_was_lost_with_its_volume_is_made_again_with_it(stack, cloud):
    stack.apply(on_volume())
    before = stack.ids()
    cloud.delete("server", before["host"])
    cloud.until(lambda: cloud.get("volume", before["disk"]) is None)

    stack.heal()

    assert moved(before, stack.ids()) == {"host", "disk"}


@lab
def test_a_data_volume_is_handed_over_and_back(stack, cloud):
    def template(script, fail=False):
        disks = [{"volume_id": ref("disk"), "boot_index": -1, "delete_on_termination": True, "device_name": "vdb"}]
        host = server(block_device_mapping_v2=disks, user_data=script)
        return hot({"disk": volume(), "host": host, "gate": dummy(value=ref("host"), fail=fail)})

    stack.apply(template("one"))
    before = stack.ids()

    with pytest.raises(OperationFailed):
        stack.apply(template("two", fail=True), rollback=True)
    attached = cloud.get("server", before["host"])["os-extended-volumes:volumes_attached"]
    assert attached == [{"id": before["disk"], "delete_on_termination": True}]

    assert change(stack.apply(template("two")), "host").order == "new first"
    assert holders(stack, cloud) == [stack.ids()["host"]] != [before["host"]]


@lab
def test_a_volume_that_nova_made_goes_with_the_server(stack, cloud):
    disks = [{"image_id": "cirros", "volume_size": 1, "delete_on_termination": True}]
    stack.apply(hot({"host": server(image=None, block_device_mapping_v2=disks)}))
    [made] = cloud.get("server", stack.ids()["host"])["os-extended-volumes:volumes_attached"]

    stack.destroy()

    assert cloud.get("volume", made["id"]) is None


@lab
def test_the_old_mapping_means_the_same_as_the_new(stack, cloud):
    disks = [{"device_name": "vda", "volume_id": ref("disk"), "delete_on_termination": True}]
    host = server(image=None, block_device_mapping=disks, user_data="one")
    stack.apply(hot({"disk": volume(image="cirros"), "host": host}))

    assert holders(stack, cloud) == [stack.ids()["host"]]
    assert actions(stack.plan(on_volume(device_name="vda", boot_index=0))) == {}


@lab
def test_one_update_resizes_a_server_and_detaches_its_volume(stack, cloud):
    link = res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk"))
    stack.apply(hot({"host": server(), "disk": volume(), "link": link}))
    before = stack.ids()

    stack.apply(hot({"host": server(flavor="m1.small"), "disk": volume()}))

    assert (moved(before, stack.ids()), holders(stack, cloud)) == ({"link"}, [])
    assert cloud.get("server", before["host"])["flavor"]["original_name"] == "m1.small"


def test_a_broken_server_is_deleted_first_to_free_what_it_holds(stack, cloud, sandbox):
    disks = [{"volume_id": ref("disk"), "boot_index": -1, "delete_on_termination": True}]
    host = server(block_device_mapping_v2=disks, networks=[{"port": ref("nic")}])
    stack.apply(hot({"disk": volume(), "nic": port(), "host": host}))
    before = stack.ids()
    sandbox.fail(before["host"])

    assert change(stack.heal(), "host").order == "delete first"

    assert (moved(before, stack.ids()), holders(stack, cloud)) == ({"host"}, [stack.ids()["host"]])


def test_a_new_server_waits_for_a_volume_that_is_only_just_let_go(stack, cloud, sandbox):
    disk = cloud.create("volume", size=1)["id"]
    cloud.until(lambda: cloud.get("volume", disk)["status"] == "available")
    sandbox.inject(Fault(method="POST", path="/servers", status=400, message=f"Volume {disk} is detaching."))

    stack.apply(hot({"host": server(block_device_mapping_v2=[{"volume_id": disk, "boot_index": -1}])}))

    assert cloud.get("volume", disk)["status"] == "in-use"
    stack.destroy()
    cloud.delete("volume", disk)


def test_a_volume_of_the_tree_goes_by_its_own_delete_and_never_with_its_server(stack, cloud, sandbox):
    stack.apply(on_volume())
    disk = stack.ids()["disk"]
    sandbox.inject(Fault(method="DELETE", path="/volumes/*", status=400))
    with pytest.raises(OperationFailed):
        stack.apply(hot({}))

    stack.apply(on_volume())

    assert (stack.ids()["disk"], holders(stack, cloud)) == (disk, [stack.ids()["host"]])
