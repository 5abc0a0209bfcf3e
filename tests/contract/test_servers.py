"""Servers. Each costs the lab seconds, so tests that leave one as they found it share it."""

import pytest

pytestmark = pytest.mark.lab


def id_of(path):
    return path.rpartition("/")[2]


def act(cloud, server, action, given=None, expect=202):
    return cloud.nova.post(f"{server}/action", {action: given}, expect=expect, version="2.85")


def from_volume(id_, **fields):
    return {"source_type": "volume", "destination_type": "volume", "uuid": id_, "boot_index": 0, **fields}


@pytest.fixture(scope="module")
def network(shared_cloud):
    return shared_cloud.subnet()["network_id"]


@pytest.fixture(scope="module")
def server(shared_cloud, network):
    path = shared_cloud.boot(networks=[{"uuid": network, "fixed_ip": "192.168.7.20"}], config_drive=True)
    shared_cloud.nova.settle(path, "ACTIVE")
    return path


def test_a_server_is_shown_as_the_microversion_has_it(cloud, server):
    old, new = cloud.nova.show(server), cloud.nova.show(server, version="2.47")
    assert (old["flavor"]["id"], new["flavor"]["original_name"]) == ("1", "m1.tiny")
    assert ("tags" in old, "tags" in new, "id" in new["flavor"]) == (False, True, False)
    [[address]] = old["addresses"].values()
    assert (address["addr"], address["OS-EXT-IPS:type"]) == ("192.168.7.20", "fixed")
    assert (old["config_drive"], old["security_groups"]) == ("True", [{"name": "default"}])
    cloud.nova.stranger.get(server, expect=404)


def test_servers_are_found_by_name_pattern_tag_status_and_change(cloud, server):
    name, mine = cloud.name(), [id_of(server)]
    renamed = cloud.nova.put(server, {"server": {"name": name}})["server"]
    cloud.nova.put(f"{server}/tags", {"tags": [name]}, expect=404)
    cloud.nova.put(f"{server}/tags", {"tags": [name]}, version="2.26")
    assert cloud.nova.ids("/servers", name=name[3:]) == cloud.nova.ids("/servers", name=f"^{name}$") == mine
    assert cloud.nova.ids("/servers/detail", tags=name, status="ACTIVE", version="2.26") == mine
    assert cloud.nova.ids("/servers/detail", tags=name, status="ERROR", version="2.26") == []
    assert cloud.nova.ids("/servers", name=name, **{"changes-since": renamed["created"]}) == mine
    assert cloud.nova.ids("/servers", name=name, **{"changes-since": "2999-01-01T00:00:00Z"}) == []
    assert cloud.nova.get("/servers", name=name, limit="1")["servers_links"][0]["rel"] == "next"
    assert cloud.nova.ids("/servers", name=name, marker=mine[0]) == []
    cloud.nova.get("/servers", colour="red", version="2.75", expect=400)


def test_metadata_is_merged_or_replaced(cloud, server):
    path = f"{server}/metadata"
    cloud.nova.put(path, {"metadata": {"a": "1"}})
    assert cloud.nova.post(path, {"metadata": {"b": "2"}}) == {"metadata": {"a": "1", "b": "2"}}
    cloud.nova.delete(f"{path}/a", expect=204)
    cloud.nova.delete(f"{path}/a", expect=404)
    assert cloud.nova.put(path, {"metadata": {}}) == {"metadata": {}}


def test_a_server_stops_and_starts_only_from_the_other_state(cloud, server):
    act(cloud, server, "os-start", expect=409)
    act(cloud, server, "os-stop")
    assert cloud.nova.settle(server, "SHUTOFF")["OS-EXT-STS:power_state"] == 4
    act(cloud, server, "os-stop", expect=409)
    act(cloud, server, "reboot", {"type": "SOFT"}, expect=409)
    act(cloud, server, "changePassword", {"adminPass": "new"}, expect=409)
    act(cloud, server, "os-start")
    cloud.nova.settle(server, "ACTIVE")
    act(cloud, server, "changePassword", {"adminPass": "new"})


def test_a_resize_waits_to_be_confirmed_or_reverted(cloud, server):
    act(cloud, server, "confirmResize", expect=409)
    act(cloud, server, "resize", {"flavorRef": "1"}, expect=400)
    for verdict, status, flavor in [("revertResize", 202, "1"), ("confirmResize", 204, "2")]:
        act(cloud, server, "resize", {"flavorRef": "2"})
        act(cloud, server, "os-stop", expect=409)
        assert cloud.nova.settle(server, "VERIFY_RESIZE")["flavor"]["id"] == "2"
        cloud.nova.post(f"{server}/metadata", {"metadata": {"a": "1"}}, expect=409)
        act(cloud, server, verdict, expect=status)
        assert cloud.nova.settle(server, "ACTIVE")["flavor"]["id"] == flavor


def test_a_rebuild_changes_the_image_and_keeps_the_address(cloud, server):
    [image], before = cloud.glance.ids("/images", name="heat_cirros_image"), cloud.nova.show(server)
    assert act(cloud, server, "rebuild", {"imageRef": image, "user_data": "aGk="})["server"]["status"] == "REBUILD"
    after = cloud.nova.settle(server, "ACTIVE")
    assert (after["image"]["id"], after["addresses"]) == (image, before["addresses"])


def test_a_detached_port_survives_unless_nova_made_it(cloud, server, network):
    path, given = f"{server}/os-interface", cloud.add("port", network_id=network)["id"]

    def attach(expect=200, **fields):
        return cloud.nova.post(path, {"interfaceAttachment": fields}, expect=expect)

    attach(port_id=given)
    attach(409, port_id=given)
    attach(409, net_id=network, fixed_ips=[{"ip_address": "192.168.7.20"}])
    made = attach(net_id=network)["interfaceAttachment"]["port_id"]
    assert cloud.neutron.show(f"/ports/{given}")["device_owner"] == "compute:nova"
    cloud.neutron.delete(f"/ports/{given}", expect=403)
    for port in (given, made):
        cloud.nova.delete(f"{path}/{port}", expect=202)
    cloud.nova.until(lambda: len(cloud.nova.show(path)) == 1)
    cloud.neutron.get(f"/ports/{made}", expect=404)
    assert cloud.neutron.show(f"/ports/{given}")["device_id"] == ""
    cloud.nova.delete(f"{path}/{given}", expect=202)


def test_an_attached_volume_is_held_until_it_is_detached(cloud, server):
    id_, path = cloud.volume()["id"], f"{server}/os-volume_attachments"
    volume, request = f"/volumes/{id_}", {"volumeAttachment": {"volumeId": id_}}
    flagged = {"volumeAttachment": {"volumeId": id_, "delete_on_termination": True}}
    cloud.nova.post(path, flagged, version="2.78", expect=400)
    assert cloud.nova.post(path, request)["volumeAttachment"]["device"] == "/dev/sdb"
    assert cloud.cinder.settle(volume, "in-use")["attachments"][0]["server_id"] == id_of(server)
    cloud.nova.post(path, request, expect=400)
    cloud.cinder.delete(volume, expect=400)
    cloud.cinder.post(f"{volume}/action", {"os-extend": {"new_size": 2}}, expect=400)
    cloud.cinder.post(f"{volume}/action", {"os-update_readonly_flag": {"readonly": True}}, expect=400)
    cloud.nova.put(f"{path}/{id_}", flagged, version="2.84", expect=400)
    cloud.nova.put(f"{path}/{id_}", flagged, version="2.85", expect=202)
    assert cloud.nova.show(f"{path}/{id_}", version="2.79")["delete_on_termination"] is True
    cloud.nova.delete(f"{path}/{id_}", expect=202)
    assert cloud.cinder.settle(volume, "available")["attachments"] == []
    cloud.nova.until(lambda: cloud.nova.show(path) == [])
    cloud.nova.delete(f"{path}/{id_}", expect=404)


def test_a_suspended_server_does_nothing_else_but_takes_its_volume_off_by_going(cloud):
    volume, server = cloud.volume()["id"], cloud.boot()
    cloud.nova.settle(server, "ACTIVE")
    cloud.nova.post(f"{server}/os-volume_attachments", {"volumeAttachment": {"volumeId": volume}})
    cloud.cinder.settle(f"/volumes/{volume}", "in-use")
    act(cloud, server, "resume", expect=409)
    act(cloud, server, "suspend")
    cloud.nova.settle(server, "SUSPENDED")
    act(cloud, server, "suspend", expect=409)
    act(cloud, server, "rebuild", {"imageRef": cloud.seeded("cirros")}, expect=409)
    cloud.nova.delete(f"{server}/os-volume_attachments/{volume}", expect=409)
    cloud.nova.remove(server)
    cloud.cinder.settle(f"/volumes/{volume}", "available")


def test_the_image_of_a_server_starts_queued_and_is_found_by_its_name(cloud, server):
    name = cloud.name()
    image = act(cloud, server, "createImage", {"name": name})["image_id"]
    cloud.glance.remove_later("/images", {"id": image})
    assert [(each["id"], each["status"]) for each in cloud.glance.show("/images", name=name)] == [(image, "queued")]
    assert cloud.glance.stranger.ids("/images", name=name) == []
    cloud.nova.post("/servers", {"server": cloud.server_request(imageRef=image)}, version="2.85", expect=400)
    cloud.nova.settle(server, "ACTIVE")
    cloud.glance.delete(f"/images/{image}", expect=204)
    cloud.glance.delete(f"/images/{image}", expect=404)
    act(cloud, server, "rebuild", {"imageRef": image}, expect=400)


def test_a_server_and_a_group_show_their_project(cloud, server, network):
    project = cloud.neutron.show(f"/networks/{network}")["project_id"]
    request = {"server_group": {"name": cloud.name(), "policies": ["affinity"]}}
    group = f"/os-server-groups/{cloud.nova.make('/os-server-groups', request, expect=200)['id']}"
    assert cloud.nova.show(server)["tenant_id"] == cloud.nova.show(group, version="2.13")["project_id"] == project
    assert "project_id" not in cloud.nova.show(group, version="2.12")


def test_a_console_that_the_cloud_lacks_is_refused(cloud, server):
    request = {"remote_console": {"protocol": "serial", "type": "serial"}}
    assert cloud.nova.post(f"{server}/remote-consoles", request, version="2.8", expect=400)["badRequest"]


def test_a_server_takes_with_it_only_what_was_made_for_it(cloud, network):
    port, root = cloud.add("port", network_id=network)["id"], cloud.volume(imageRef=cloud.seeded("cirros"))["id"]
    scratch = {"source_type": "blank", "destination_type": "volume", "volume_size": 1, "delete_on_termination": True}
    disks = [from_volume(root), scratch]
    server = cloud.boot(imageRef="", networks=[{"port": port}, {"uuid": network}], block_device_mapping_v2=disks)
    assert cloud.nova.show(server)["status"] == "BUILD"
    cloud.nova.put(f"{server}/tags", {"tags": ["early"]}, version="2.26", expect=409)
    built = cloud.nova.settle(server, "ACTIVE")
    [made_port] = set(cloud.neutron.ids("/ports", device_id=id_of(server))) - {port}
    [made_volume] = {each["id"] for each in built["os-extended-volumes:volumes_attached"]} - {root}
    assert built["image"] == ""
    cloud.nova.delete(f"{server}/os-volume_attachments/{root}", expect=400)
    cloud.nova.remove(server)
    cloud.neutron.get(f"/ports/{made_port}", expect=404)
    assert cloud.neutron.show(f"/ports/{port}")["device_id"] == ""
    cloud.cinder.settle(f"/volumes/{root}", "available")
    cloud.cinder.until(lambda: made_volume not in cloud.cinder.ids("/volumes"))
    [gone] = cloud.nova.show("/servers/detail", name=built["name"], **{"changes-since": built["created"]})
    assert gone["status"] == "DELETED"


def test_a_boot_volume_must_be_bootable(cloud):
    request = cloud.server_request(imageRef="", block_device_mapping_v2=[from_volume(cloud.volume()["id"])])
    refusal = cloud.nova.post("/servers", {"server": request}, version="2.85", expect=400)
    assert "not bootable" in refusal["badRequest"]["message"]


def test_the_fourth_member_of_an_anti_affinity_group_finds_no_host(cloud, network):
    request = {"server_group": {"name": cloud.name(), "policies": ["anti-affinity"]}}
    hints = {"group": cloud.nova.make("/os-server-groups", request, expect=200)["id"]}
    members = [cloud.nova.settle(cloud.boot(hints), "ACTIVE") for _ in range(3)]
    assert len({member["hostId"] for member in members}) == 3
    port, volume = cloud.add("port", network_id=network)["id"], cloud.volume()["id"]
    disks = [{"device_name": "vdb", "volume_id": volume}]
    fourth = cloud.boot(hints, networks=[{"port": port}], block_device_mapping=disks)
    assert cloud.nova.settle(fourth, "ERROR")["fault"]["message"].startswith("No valid host was found.")
    assert len(cloud.nova.show(f"/os-server-groups/{hints['group']}")["members"]) == 4
    assert cloud.neutron.show(f"/ports/{port}")["device_id"] == ""
    assert cloud.cinder.show(f"/volumes/{volume}")["status"] == "reserved"
    cloud.nova.delete(f"{fourth}/os-interface/{port}", expect=409)
    cloud.nova.delete(f"{fourth}/os-volume_attachments/{volume}", expect=409)
    act(cloud, fourth, "rebuild", {"imageRef": cloud.seeded("cirros")}, expect=409)
    act(cloud, fourth, "forceDelete")
    cloud.cinder.settle(f"/volumes/{volume}", "available")
