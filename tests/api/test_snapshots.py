"""Snapshots of a stack."""

import pytest
from heatclient import exc

from stoker.sandbox import Fault
from tests.api.driver import eventually
from tests.support import attr, dummy, group, hot, moved, outputs, ref, res, server, volume


def plugged(**resources):
    plug = res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk"))
    return hot({"host": server(), "disk": volume(), "plug": plug, **resources})


def booting(**disk):
    return server(image=None, block_device_mapping_v2=[disk])


def begin_snapshot(stack):
    return stack.heat.stacks.snapshot(stack.address, "mine")["id"]


def snapshot(stack, expect="SNAPSHOT_COMPLETE"):
    taken = begin_snapshot(stack)
    stack.wait(expect)
    return taken


def shown(stack, taken):
    return stack.heat.stacks.snapshot_show(stack.address, taken)["snapshot"]


def listed(stack):
    return {it["id"]: it for it in stack.heat.stacks.snapshot_list(stack.address)["snapshots"]}


def saved(stack, taken, path):
    """The id of the image or the backup."""
    entry = shown(stack, taken)["data"]
    for name in path.split("/"):
        entry = entry["resources"][name]
    [found] = entry["resource_data"].values()
    return found


def restore(stack, taken, expect="RESTORE_COMPLETE"):
    stack.heat.stacks.restore(stack.address, taken)
    return stack.wait(expect)


def discard(stack, taken):
    """Returns what is left of the snapshot."""
    stack.heat.stacks.snapshot_delete(stack.address, taken)
    eventually(lambda: listed(stack).get(taken, {}).get("status") != "IN_PROGRESS")
    return listed(stack).get(taken)


def stored(sandbox):
    return sorted(it.id for kind in ("image", "backup") for it in sandbox.objects(kind) if not it.seeded)


def restored(cloud):
    return [path.split("/")[2] for _, _, path, status in cloud.writes() if path.endswith("/restore") and status == 202]


def image_of(cloud, server_id):
    return cloud.get("server", server_id)["image"]["id"]


def test_a_restore_puts_data_back_in_place_and_leaves_nothing_to_update(stack, cloud):
    template = plugged(disk=volume(name="data", metadata={"k": "v"}))
    ids = stack.create(template).ids()
    host, disk = cloud.get("server", ids["host"]), cloud.get("volume", ids["disk"])
    taken = snapshot(stack)

    restore(stack, taken)

    assert stack.ids() == ids
    assert (image_of(cloud, ids["host"]), restored(cloud)) == (
        saved(stack, taken, "host"),
        [saved(stack, taken, "disk")],
    )
    assert cloud.get("server", ids["host"])["addresses"] == host["addresses"]
    after = cloud.get("volume", ids["disk"])
    assert [after[key] for key in ("name", "metadata", "status")] == [disk["name"], disk["metadata"], "in-use"]
    assert after["attachments"][0]["device"] == disk["attachments"][0]["device"]
    before = cloud.writes()
    stack.update(template).act("check")
    assert cloud.writes() == before


@pytest.mark.lab
def test_a_restore_rebuilds_a_server_and_brings_a_deleted_volume_back(stack, cloud):
    ids = stack.create(plugged(spare=volume(image="cirros"))).ids()
    taken = snapshot(stack)
    stack.update(plugged())

    after = restore(stack, taken).act("check").ids()

    assert moved(ids, after) == {"spare"}
    assert image_of(cloud, ids["host"]) == saved(stack, taken, "host")
    assert (cloud.get("volume", after["spare"])["bootable"], cloud.get("volume", ids["disk"])["status"]) == (
        "true",
        "in-use",
    )


def test_a_snapshot_can_be_restored_twice(stack, cloud):
    taken = snapshot(stack.create(plugged()))
    restore(stack, taken)
    once = len(cloud.writes())

    restore(stack, taken)

    assert sum(path.endswith(("/action", "/restore")) for _, _, path, _ in cloud.writes()[once:]) == 2


def test_a_server_and_its_volumes_take_turns(stack, cloud):
    disks = {f"disk{number}": volume() for number in range(4)}
    plugs = {
        f"plug{number}": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref(f"disk{number}"))
        for number in range(2)
    }
    host = server(block_device_mapping_v2=[{"volume_id": ref(name), "boot_index": -1} for name in ("disk2", "disk3")])
    stack.create(hot({**disks, **plugs, "host": host}))

    restore(stack, snapshot(stack))

    assert [call for call in cloud.writes() if call[3] >= 400] == []
    assert (len(restored(cloud)), [it["status"] for it in cloud.list("volume")]) == (4, ["in-use"] * 4)


def test_a_restore_undoes_an_update_that_removed_replaced_and_added(stack, cloud):
    old = hot({"gone": server(), "disk": volume(), "host": server(), "note": dummy(value="old")})
    first = stack.create(old | {"outputs": outputs(note=attr("note", "output"))}).ids()
    taken = snapshot(stack)
    new = {"added": server(), "disk": volume(image="cirros"), "host": server(user_data="new"), "note": dummy()}
    added = stack.update(hot(new)).ids()["added"]

    ids = restore(stack, taken).ids()

    assert (ids.keys(), stack.outputs(), cloud.get("server", added)) == (first.keys(), {"note": "old"}, None)
    for path in ("gone", "host"):
        assert image_of(cloud, ids[path]) == saved(stack, taken, path)
    assert (restored(cloud), ids["disk"] == first["disk"]) == ([saved(stack, taken, "disk")], False)
    assert stack.heat.stacks.template(stack.address)["resources"] == old["resources"]
    stack.act("check")


def test_a_new_volume_grows_to_hold_its_backup_and_keeps_its_own_token(stack, cloud):
    disk = stack.create(hot({"disk": volume()})).ids()["disk"]
    cloud.request("block-storage", "POST", f"/volumes/{disk}/action", {"os-extend": {"new_size": 3}})
    cloud.request("block-storage", "POST", f"/volumes/{disk}/metadata", {"metadata": {"by": "hand"}})
    taken = snapshot(stack)
    stack.mark("disk")
    new = cloud.get("volume", stack.update().ids()["disk"])

    restore(stack, taken)

    after = cloud.get("volume", new["id"])
    assert (after["size"], after["metadata"]) == (3, {**new["metadata"], "by": "hand"})


def test_groups_and_nested_stacks_get_their_members_back(stack, cloud):
    def template(size, removed=()):
        pool = res("OS::Heat::AutoScalingGroup", min_size=0, max_size=3, desired_capacity=size, resource=server())
        units = group(size, {"type": "unit.yaml"}, removal_policies=[{"resource_list": list(removed)}])
        return hot({"pool": pool, "units": units})

    files = {"unit.yaml": plugged()}
    first = stack.create(template(2), files).ids()
    taken = snapshot(stack)
    kept = stack.update(template(1, ["0"]), files).ids()

    ids = restore(stack, taken).ids()

    assert ids.keys() == first.keys()
    assert kept.items() <= ids.items()
    for path in ("units/0/host", "units/1/host", *(path for path in ids if path.startswith("pool/"))):
        assert image_of(cloud, ids[path]) == saved(stack, taken, path)
    assert set(restored(cloud)) == {saved(stack, taken, f"units/{number}/disk") for number in (0, 1)}


def test_a_restore_mends_a_server_in_error(stack, cloud, sandbox):
    host = stack.create(hot({"host": server()})).ids()["host"]
    taken = snapshot(stack)
    sandbox.fail(host)

    restore(stack, taken)

    assert cloud.get("server", host)["status"] == "ACTIVE"


def test_going_back_from_a_failed_update_does_not_wipe_a_restored_server(stack, cloud, sandbox):
    host = stack.create(hot({"host": server()})).ids()["host"]
    taken = snapshot(stack)
    restore(stack, taken)
    sandbox.inject(Fault(method="POST", path="/servers/*/action", status=400))

    stack.update(hot({"host": server(name="new", image="heat_cirros_image")}), expect="UPDATE_FAILED")
    stack.update(hot({"host": server()}))

    assert image_of(cloud, host) == saved(stack, taken, "host")


def test_a_boot_volume_is_backed_up_and_its_restore_says_how_to_use_that(stack, cloud, sandbox):
    ids = stack.create(hot({"disk": volume(image="cirros"), "host": booting(volume_id=ref("disk"))})).ids()
    taken = snapshot(stack)
    backup = saved(stack, taken, "disk")
    assert stored(sandbox) == [backup]

    reason = restore(stack, taken, "RESTORE_FAILED").show().stack_status_reason

    assert f"new volume whose backup_id is {backup}" in reason
    assert cloud.get("volume", ids["disk"])["status"] == "in-use"
    stack.update(hot({"new": volume(backup_id=backup), "host": booting(volume_id=ref("new"))}))


def test_a_volume_that_nova_made_fails_the_snapshot_rather_than_go_unsaved(stack):
    stack.create(hot({"host": booting(image="cirros", volume_size=1, delete_on_termination=True)}))

    taken = snapshot(stack, "SNAPSHOT_FAILED")

    assert "Make it an OS::Cinder::Volume" in shown(stack, taken)["status_reason"]


def test_a_volume_that_has_grown_by_its_template_is_not_restored(stack, cloud):
    taken = snapshot(stack.create(hot({"disk": volume()})))
    stack.update(hot({"disk": volume(size=2)}))
    before = cloud.writes()

    assert "size" in restore(stack, taken, "RESTORE_FAILED").show().stack_status_reason

    assert cloud.writes() == before


def test_a_volume_stays_attached_if_its_backup_is_gone(stack, cloud, sandbox):
    disk = stack.create(plugged()).ids()["disk"]
    taken = snapshot(stack)
    sandbox.delete(saved(stack, taken, "disk"))

    restore(stack, taken, "RESTORE_FAILED")

    assert cloud.get("volume", disk)["status"] == "in-use"
    assert discard(stack, taken) is None


@pytest.mark.parametrize("path", ["/servers/*/action", "/backups"])
def test_a_failed_snapshot_cannot_be_restored_and_is_deleted_with_what_it_did_save(stack, sandbox, path):
    stack.create(plugged())
    sandbox.inject(Fault(method="POST", path=path, ends_in_error=True))

    taken = snapshot(stack, "SNAPSHOT_FAILED")

    assert (shown(stack, taken)["status"], len(stored(sandbox))) == ("FAILED", 1)
    with pytest.raises(exc.HTTPBadRequest):
        restore(stack, taken)
    assert (discard(stack, taken), stored(sandbox)) == (None, [])
    restore(stack, snapshot(stack))


@pytest.mark.parametrize("path", ["/servers/*/action", "/backups"])
def test_a_lost_reply_makes_no_second_image_or_backup(stack, sandbox, path):
    stack.create(plugged())
    sandbox.inject(Fault(method="POST", path=path, lose_reply=True))

    snapshot(stack)

    assert len(stored(sandbox)) == 2


def held_up(sandbox, method, path):
    """Returns a wait for the moment at which the server is stuck on such a request."""
    sandbox.inject(Fault(method=method, path=path, status=429, retry_after=3000))
    return lambda: eventually(lambda: any(status == 429 for *_, status in list(sandbox.calls)))


@pytest.mark.parametrize("path", ["/images/*", "/backups/????????-*"])
def test_a_snapshot_goes_on_after_a_restart_with_what_it_had_begun(stack, served, sandbox, path):
    stack.create(plugged())
    until_stuck = held_up(sandbox, "GET", path)
    taken = begin_snapshot(stack)
    until_stuck()

    served.restart()

    stack.wait("SNAPSHOT_COMPLETE")
    assert stored(sandbox) == sorted(saved(stack, taken, name) for name in ("host", "disk"))


def test_a_volume_is_attached_again_though_the_server_restarts_in_its_restore(stack, served, cloud, sandbox):
    disk = stack.create(plugged()).ids()["disk"]
    taken = snapshot(stack)
    until_stuck = held_up(sandbox, "POST", "/backups/*/restore")
    stack.heat.stacks.restore(stack.address, taken)
    until_stuck()

    served.restart()

    stack.wait("RESTORE_COMPLETE")
    assert (cloud.get("volume", disk)["status"], len(restored(cloud))) == ("in-use", 1)


def test_deleting_a_snapshot_takes_only_its_own_even_once_its_resources_are_gone(stack, sandbox):
    first = snapshot(stack.create(plugged()))
    restore(stack, first)
    second = snapshot(stack)
    stack.update(hot({"other": dummy()}))

    assert discard(stack, first) is None

    assert list(listed(stack)) == [second]
    assert stored(sandbox) == sorted(saved(stack, second, name) for name in ("host", "disk"))


def test_a_snapshot_whose_image_is_in_use_stays_and_says_why(stack, sandbox):
    taken = snapshot(stack.create(hot({"host": server()})))
    sandbox.inject(Fault(method="DELETE", path="/images/*", status=409))

    left = discard(stack, taken)

    assert (left["status"], "a clone of it" in left["status_reason"]) == ("FAILED", True)
    assert (discard(stack, taken), stored(sandbox)) == (None, [])


def test_a_cloud_without_a_backup_service_does_not_keep_the_stack_from_going(stack, sandbox):
    sandbox.inject(Fault(method="POST", path="/backups", ends_in_error=True))
    sandbox.inject(Fault(method="DELETE", path="/backups/*", status=404, times=None))
    snapshot(stack.create(hot({"disk": volume()})), "SNAPSHOT_FAILED")

    stack.delete()

    assert [it.status for it in sandbox.objects("backup")] == ["error"]


def test_snapshots_go_with_their_stack_and_after_its_servers(stack, cloud, sandbox):
    stack.create(hot({"unit": {"type": "unit.yaml"}}), {"unit.yaml": plugged()})
    snapshot(stack)
    restore(stack, snapshot(stack))

    stack.delete()

    assert stored(sandbox) == []
    deleted = [path.split("/")[1] for _, method, path, _ in cloud.writes() if method == "DELETE"]
    assert "servers" not in deleted[deleted.index("images") :]
