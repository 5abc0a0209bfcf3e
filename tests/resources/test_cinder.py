import pytest

from stoker.model.errors import InputError, OperationFailed
from stoker.sandbox import Fault
from stoker.sandbox.identity import ADMIN_PROJECT
from tests.support import actions, attr, change, dummy, hot, moved, outputs, ref, res, server, volume

lab = pytest.mark.lab
ATTACHING = "/servers/*/os-volume_attachments"


def plug(host="host", disk="disk", **properties):
    return res("OS::Cinder::VolumeAttachment", instance_uuid=ref(host), volume_id=ref(disk), **properties)


def plugged(**edits):
    resources = {"host": server(), "disk": volume(), "plug": plug(), **edits}
    return hot({name: resource for name, resource in resources.items() if resource})


def alone(**properties):
    return hot({"disk": volume(**properties)})


def hosts(stack, cloud):
    """The paths of the servers that the disk is attached to."""
    ids = stack.ids()
    paths = {physical_id: path for path, physical_id in ids.items()}
    return sorted(paths.get(each["server_id"], "?") for each in cloud.get("volume", ids["disk"])["attachments"])


@pytest.fixture
def shared_type(sandbox, stack):
    """The name of a second volume type, whose volumes servers can share."""
    body = {"volume_type": {"name": "shared", "extra_specs": {"multiattach": "<is> True"}}}
    made = sandbox.request("block-storage", "POST", "/types", body=body, project=ADMIN_PROJECT).body["volume_type"]
    yield made["name"]
    stack.destroy()
    sandbox.delete(made["id"])


def saved(stack, cloud, kind):
    """The id of a new snapshot or backup of the disk."""
    made = cloud.request("block-storage", "POST", f"/{kind}s", {kind: {"volume_id": stack.ids()["disk"]}})[1][kind]
    path = f"/{kind}s/{made['id']}"
    cloud.until(lambda: cloud.request("block-storage", "GET", path)[1][kind]["status"] == "available")
    return made["id"]


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        ({}, "'size' is required"),
        ({"image": "cirros"}, "'size' is required"),
        ({"size": 0}, "at least 1"),
        ({"size": 1, "image": "cirros", "imageRef": "cirros"}, "cannot be given together"),
        ({"size": 1, "image": "cirros", "snapshot_id": "s"}, "cannot be given together"),
        ({"size": 1, "volume_type": "gold"}, "no volume type"),
    ],
)
def test_a_faulty_volume_is_refused(stack, properties, complaint):
    with pytest.raises(InputError, match=complaint):
        stack.plan(hot({"disk": res("OS::Cinder::Volume", **properties)}))


@lab
def test_a_volumes_attributes_are_heats_and_hide_the_token(stack):
    expected = {
        "size": "1",
        "bootable": "true",
        "encrypted": "False",
        "snapshot_id": "None",
        "status": "available",
        "display_name": "data",
        "display_description": None,
        "metadata": '{"a": "b", "readonly": "True"}',
        "metadata_values": {"a": "b", "readonly": "True"},
        "attachments": "[]",
    }
    disk = volume(name="data", imageRef="cirros", metadata={"a": "b"}, read_only=True, scheduler_hints={"a": "b"})
    given = outputs(shown=attr("disk", "show", "metadata"), **{name: attr("disk", name) for name in expected})
    stack.apply(hot({"disk": disk}, outputs=given))
    assert stack.outputs() == {**expected, "shown": expected["metadata_values"]}
    assert stack.check() == {}


@pytest.mark.parametrize(
    "spelling", [{"name": None}, {"name": ""}, {"image": ""}, {"availability_zone": "nova"}, {"read_only": False}]
)
def test_spelling_out_what_holds_is_no_change(stack, spelling):
    stack.apply(alone())
    assert actions(stack.plan(alone(**spelling))) == {}


@lab
def test_labels_change_in_place_and_the_token_stays(stack, cloud):
    stack.apply(alone(name="a", description=" d ", metadata={"old": "1"}))
    disk = stack.ids()["disk"]
    token = cloud.get("volume", disk)["metadata"]["stoker_token"]
    assert stack.check() == {}
    assert actions(stack.apply(alone(name="b", metadata={"new": "2"}))) == {"disk": "update"}
    live = cloud.get("volume", disk)
    assert (live["name"], live["description"], live["metadata"]) == ("b", None, {"new": "2", "stoker_token": token})


def test_a_volume_cannot_shrink_unless_it_is_replaced_anyway(stack):
    stack.apply(alone(size=2))
    with pytest.raises(InputError, match="size"):
        stack.plan(alone(size=1))
    replaced = change(stack.apply(alone(size=1, image="cirros")), "disk")
    assert (replaced.action, replaced.disruption) == ("replace", "data-loss")


def test_a_volume_is_retyped_in_place(stack, cloud, shared_type):
    stack.apply(alone())
    assert actions(stack.apply(alone(volume_type=shared_type))) == {"disk": "update"}
    assert cloud.get("volume", stack.ids()["disk"])["volume_type"] == shared_type
    assert stack.check() == {}


@lab
def test_a_clone_and_a_snapshot_bring_their_own_size(stack, cloud):
    stack.apply(alone(size=2))
    snapshot = saved(stack, cloud, "snapshot")
    sources = {"clone": {"source_volid": ref("disk")}, "copy": {"snapshot_id": snapshot}}
    copies = {name: res("OS::Cinder::Volume", **source) for name, source in sources.items()}
    stack.apply(hot({"disk": volume(size=2), **copies}, outputs=outputs(it=[attr(name, "size") for name in copies])))
    sizes = stack.outputs()["it"]
    stack.apply(alone(size=2))
    cloud.request("block-storage", "DELETE", f"/snapshots/{snapshot}")
    cloud.until(lambda: cloud.request("block-storage", "GET", f"/snapshots/{snapshot}")[0] == 404)
    assert sizes == ["2", "2"]


@pytest.mark.lab
def test_a_backup_fills_a_new_volume_or_overwrites_an_attached_one(stack, cloud):
    stack.apply(alone(image="cirros"))
    backup = saved(stack, cloud, "backup")
    stack.apply(plugged())
    plan = stack.apply(plugged(disk=volume(backup_id=backup), new=res("OS::Cinder::Volume", backup_id=backup)))
    assert (change(plan, "disk").action, change(plan, "disk").disruption) == ("update", "data-loss")
    assert [cloud.get("volume", stack.ids()[path])["bootable"] for path in ("disk", "new")] == ["true", "true"]
    assert hosts(stack, cloud) == ["host"]


@pytest.mark.lab
def test_the_snapshot_policy_leaves_a_backup(stack, cloud):
    stack.apply(hot({"disk": {**volume(), "deletion_policy": "Snapshot"}}))
    disk = stack.ids()["disk"]

    stack.destroy()

    backups = cloud.request("block-storage", "GET", "/backups/detail", volume_id=disk)[1]["backups"]
    assert ([it["status"] for it in backups], cloud.get("volume", disk)) == (["available"], None)


def test_the_snapshot_policy_leaves_one_backup_though_a_reply_is_lost(stack, sandbox):
    stack.apply(hot({"disk": {**volume(), "deletion_policy": "Snapshot"}}))
    disk = stack.ids()["disk"]
    sandbox.inject(Fault(method="POST", path="/backups", lose_reply=True))
    stack.destroy()
    assert [backup.document["volume_id"] for backup in sandbox.objects("backup")] == [disk]


def test_a_volume_whose_last_backup_fails_is_kept(stack, sandbox):
    stack.apply(hot({"disk": {**volume(), "deletion_policy": "Snapshot"}}))
    sandbox.inject(Fault(method="POST", path="/backups", ends_in_error=True))
    with pytest.raises(OperationFailed, match="last backup failed"):
        stack.destroy()
    assert len(sandbox.objects("volume")) == 1


def test_a_volume_that_ends_in_error_fails_and_is_made_again(stack, sandbox):
    sandbox.inject(Fault(method="POST", path="/volumes", ends_in_error=True))
    with pytest.raises(OperationFailed, match="has the status error"):
        stack.apply(alone())
    stack.apply(alone())
    assert [it.status for it in sandbox.objects("volume")] == ["available"]


@lab
def test_drift_is_mended_and_a_lost_volume_is_made_again(stack, cloud):
    stack.apply(alone(name="data", metadata={"a": "b"}))
    disk = stack.ids()["disk"]
    cloud.update("volume", disk, metadata={"a": "b", "theirs": "x"})
    assert stack.check() == {}
    cloud.update("volume", disk, name="other", metadata={"a": "c"})
    assert stack.check() == {"disk": "drifted"}
    assert actions(stack.heal()) == {"disk": "update"}
    assert stack.check() == {}
    cloud.delete("volume", disk)
    assert actions(stack.heal()) == {"disk": "create"}


@lab
def test_an_attached_volume_grows_and_turns_read_only(stack, cloud):
    stack.apply(plugged() | {"outputs": outputs(status=attr("disk", "status"))})
    ids = stack.ids()
    assert (ids["plug"], stack.outputs()) == (ids["disk"], {"status": "in-use"})
    assert change(stack.apply(plugged(disk=volume(size=2))), "disk").disruption == "none"
    assert change(stack.apply(plugged(disk=volume(size=2, read_only=True))), "disk").disruption == "restart"
    live = cloud.get("volume", ids["disk"])
    assert (live["size"], live["metadata"]["readonly"], hosts(stack, cloud)) == (2, "True", ["host"])
    assert (stack.ids(), stack.check()) == (ids, {})


EDITS = {
    "a new server": ({"host": server(user_data="new")}, "host"),
    "another server": ({"other": server(), "plug": plug("other")}, "other"),
    "a new name": ({"plug": None, "renamed": plug()}, "host"),
    "a new device": ({"plug": plug(mountpoint="/dev/vdf")}, "host"),
}


@lab
@pytest.mark.parametrize(("edits", "host"), EDITS.values(), ids=EDITS)
def test_the_volume_is_handed_over(stack, cloud, edits, host):
    stack.apply(plugged())
    before = stack.ids()
    stack.apply(plugged(**edits))
    assert hosts(stack, cloud) == [host]
    assert "disk" not in moved(before, stack.ids())
    assert (stack.check(), actions(stack.plan(plugged(**edits)))) == ({}, {})


@lab
@pytest.mark.parametrize("edits", [edits for edits, _ in EDITS.values()], ids=EDITS)
def test_the_volume_is_handed_back_on_rollback(stack, cloud, edits):
    stack.apply(plugged())
    before = stack.ids()
    late = {**dummy(fail=True), "depends_on": "renamed" if "renamed" in edits else "plug"}
    with pytest.raises(OperationFailed, match="late"):
        stack.apply(plugged(**edits, late=late), rollback=True)
    assert (stack.ids(), hosts(stack, cloud), stack.check()) == (before, ["host"], {})


def test_the_volume_is_handed_back_if_the_new_attachment_fails(stack, cloud, sandbox):
    stack.apply(plugged())
    sandbox.inject(Fault(method="POST", path=ATTACHING, status=400, message="No free slot."))
    with pytest.raises(OperationFailed, match="plug: No free slot"):
        stack.apply(plugged(other=server(), plug=plug("other")))
    assert hosts(stack, cloud) == ["host"]


@lab
@pytest.mark.parametrize("lost", ["host", "plug"])
def test_a_lost_attachment_is_made_again(stack, cloud, lost):
    stack.apply(plugged())
    ids = stack.ids()
    path = f"/servers/{ids['host']}" + (f"/os-volume_attachments/{ids['disk']}" if lost == "plug" else "")
    cloud.request("compute", "DELETE", path)
    cloud.until(lambda: cloud.request("compute", "GET", path)[0] == 404)
    assert stack.check() == {lost: "missing", "plug": "missing"}
    assert actions(stack.heal()) == {lost: "create", "plug": "create"}
    assert hosts(stack, cloud) == ["host"]


@lab
def test_the_attachment_goes_before_a_server_that_is_deleted_first(stack, cloud):
    stack.apply(plugged())
    plan = stack.apply(plugged(host=server(user_data="new")), delete_first=["host"])
    assert change(plan, "plug").order == "delete first"
    assert hosts(stack, cloud) == ["host"]


def test_a_server_in_error_gives_up_its_volume_by_being_deleted_first(stack, cloud, sandbox):
    stack.apply(plugged())
    before = stack.ids()
    sandbox.fail(before["host"])
    stack.heal()
    assert (moved(before, stack.ids()), hosts(stack, cloud)) == ({"host"}, ["host"])


@pytest.mark.parametrize("broken", ["host", "disk"])
def test_a_stack_is_destroyed_though_one_end_is_in_error(stack, sandbox, broken):
    stack.apply(plugged())
    sandbox.fail(stack.ids()[broken])
    stack.destroy()
    assert sandbox.objects("volume") == []


def test_a_broken_volume_that_is_marked_is_replaced_but_leaves_only_with_its_server(stack, cloud, sandbox):
    stack.apply(plugged())
    sandbox.fail(stack.ids()["disk"])
    with pytest.raises(OperationFailed, match="plug: Nova will not detach a volume that is in error"):
        stack.heal("disk")
    assert hosts(stack, cloud) == ["host"]
    stack.heal("host")
    assert (hosts(stack, cloud), len(sandbox.objects("volume"))) == (["host"], 1)


def test_servers_share_a_multiattach_volume(stack, cloud, shared_type):
    shared = {"disk": volume(volume_type=shared_type), "other": server(), "second": plug("other")}
    stack.apply(plugged(**shared))
    assert actions(stack.apply(plugged(**shared, host=server(user_data="new")))) == {
        "host": "replace",
        "plug": "replace",
    }
    assert hosts(stack, cloud) == ["host", "other"]
    stack.apply(plugged(**shared, host=server(user_data="new"), plug=None, renamed=plug()))
    assert hosts(stack, cloud) == ["host", "other"]


@pytest.mark.parametrize(
    ("method", "path"),
    [("POST", "/volumes"), ("POST", ATTACHING), ("DELETE", f"{ATTACHING}/*"), ("DELETE", "/volumes/*")],
)
def test_a_lost_reply_costs_only_time(stack, cloud, sandbox, method, path):
    sandbox.inject(Fault(method=method, path=path, lose_reply=True))
    stack.apply(plugged())
    assert (hosts(stack, cloud), len(sandbox.objects("volume"))) == (["host"], 1)


def test_a_volume_that_someone_else_has_attached_is_not_deleted(stack, cloud):
    stack.apply(plugged(plug=None))
    ids = stack.ids()
    body = {"volumeAttachment": {"volumeId": ids["disk"]}}
    cloud.request("compute", "POST", f"/servers/{ids['host']}/os-volume_attachments", body)
    with pytest.raises(OperationFailed, match=f"still attached to server {ids['host']}"):
        stack.apply(plugged(plug=None, disk=None))
    stack.apply(plugged(plug=None))
    assert stack.ids() == ids


@pytest.mark.admin
def test_qos_specs_follow_volume_types_that_are_all_made_again(stack, cloud):
    types = {name: res("OS::Cinder::VolumeType", name=name) for name in ("fast", "slow")}
    link = res("OS::Cinder::QoSAssociation", qos_specs=ref("specs"), volume_types=[ref(name) for name in types])
    stack.apply(hot({**types, "specs": res("OS::Cinder::QoSSpecs", specs={"total_iops_sec": 5}), "link": link}))
    cloud.request("block-storage", "DELETE", f"/types/{stack.ids()['fast']}")

    assert actions(stack.heal("slow")) == {"fast": "create", "slow": "replace", "link": "update"}
    assert stack.check() == {}
