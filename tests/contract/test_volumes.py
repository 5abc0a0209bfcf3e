"""Cinder on its own."""

import json

import pytest

pytestmark = pytest.mark.lab

NOBODY = "00000000-0000-4000-8000-000000000000"


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"size": 0}, 400),
        ({"size": None}, 400),
        ({"colour": "red"}, 400),
        ({"metadata": {"number": 1}}, 400),
        ({"multiattach": True}, 400),
        ({"availability_zone": "nowhere"}, 400),
        ({"imageRef": NOBODY}, 400),
        ({"volume_type": "gold"}, 404),
        ({"snapshot_id": NOBODY}, 404),
        ({"source_volid": NOBODY}, 404),
        ({"backup_id": NOBODY}, 404),
    ],
    ids=str,
)
def test_a_volume_request_is_checked(cloud, fields, status):
    assert cloud.cinder.post("/volumes", {"volume": {"size": 1, **fields}}, version="3.60", expect=status)


def test_a_volume_starts_as_creating_and_is_found_by_its_metadata(cloud):
    metadata = {"token": cloud.name()}
    made = cloud.cinder.make("/volumes", {"volume": {"size": "1", "metadata": metadata}}, expect=202)
    path = f"/volumes/{made['id']}"
    assert (made["status"], made["size"], made["volume_type"]) == ("creating", 1, "__DEFAULT__")
    assert cloud.cinder.settle(path, "available")["bootable"] == "false"
    assert cloud.cinder.ids("/volumes/detail", metadata=json.dumps(metadata)) == [made["id"]]
    assert cloud.cinder.ids("/volumes/detail", metadata=json.dumps(metadata | {"other": "x"})) == []
    cloud.cinder.stranger.get(path, expect=404)
    assert cloud.cinder.post(f"{path}/metadata", {"metadata": {"a": "1"}}) == {"metadata": metadata | {"a": "1"}}
    assert cloud.cinder.put(f"{path}/metadata", {"metadata": {"b": "2"}}) == {"metadata": {"b": "2"}}
    cloud.cinder.delete(f"{path}/metadata/a", expect=404)
    cloud.cinder.delete(f"{path}/metadata/b")
    assert cloud.cinder.put(path, {"volume": {"name": "renamed"}})["volume"]["name"] == "renamed"


def test_a_volume_grows_but_never_shrinks(cloud):
    path = f"/volumes/{cloud.volume()['id']}"
    cloud.cinder.post(f"{path}/action", {"os-extend": {"new_size": 1}}, expect=400)
    cloud.cinder.post(f"{path}/action", {"os-extend": {"new_size": 2}}, expect=202)
    assert cloud.cinder.settle(path, "available")["size"] == 2
    cloud.cinder.post(f"{path}/action", {"os-retype": {"new_type": "__DEFAULT__"}}, expect=400)
    cloud.cinder.post(f"{path}/action", {"os-retype": {"new_type": "gold"}}, expect=404)


def test_the_readonly_flag_shows_in_the_metadata(cloud):
    path = f"/volumes/{cloud.volume()['id']}"
    cloud.cinder.post(f"{path}/action", {"os-update_readonly_flag": {"readonly": True}}, expect=202)
    cloud.cinder.put(f"{path}/metadata", {"metadata": {"a": "1"}})
    assert cloud.cinder.show(path)["metadata"] == {"a": "1", "readonly": "True"}


def test_copies_inherit_size_and_image_and_a_snapshot_holds_its_volume(cloud):
    volume = cloud.volume(imageRef=cloud.seeded("cirros"), size=2)
    snapshot = cloud.cinder.make("/snapshots", {"snapshot": {"volume_id": volume["id"]}}, expect=202)
    assert cloud.cinder.settle(f"/snapshots/{snapshot['id']}", "available")["size"] == 2
    cloud.cinder.delete(f"/volumes/{volume['id']}", expect=400)
    for source in ({"snapshot_id": snapshot["id"]}, {"source_volid": volume["id"]}):
        cloud.cinder.post("/volumes", {"volume": {"size": 1, **source}}, expect=400)
        copy = cloud.volume(size=None, **source)
        assert (copy["size"], copy["bootable"], copy["volume_image_metadata"]["image_name"]) == (2, "true", "cirros")


def test_backups_can_be_looked_for_by_name(cloud):
    assert cloud.cinder.ids("/backups/detail", name=cloud.name()) == []
    cloud.cinder.delete(f"/backups/{NOBODY}", expect=404)
