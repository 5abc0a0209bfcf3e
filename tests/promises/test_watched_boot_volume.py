"""The watcher does not let go of a retained volume that a server would still take along."""

from tests.support import hot, moved, ref, server, volume


def test_a_marked_boot_volume_waits_for_the_heal_of_its_server(stoker, stack, cloud, sandbox):
    disk = {"volume_id": ref("disk"), "boot_index": 0, "delete_on_termination": True}
    retained = {**volume(image="cirros"), "deletion_policy": "Retain"}
    stack.apply(hot({"disk": retained, "host": server(image=None, block_device_mapping_v2=[disk])}))
    before = stack.ids()
    sandbox.fail(before["host"])
    stack.mark("disk")

    next(stoker.watch(stack.name, interval=1))
    assert stack.ids() == before

    stack.heal()
    assert moved(before, stack.ids()) == {"disk", "host"}
    assert cloud.get("volume", before["disk"])["status"] == "available"
    stack.destroy()
    for each in cloud.list("volume"):
        cloud.delete("volume", each["id"])
