"""What a new cloud holds, and how each service says no."""

import pytest

pytestmark = pytest.mark.lab

NOBODY = "00000000-0000-4000-8000-000000000000"


@pytest.mark.parametrize(
    ("id_", "name", "sizes"),
    [("1", "m1.tiny", (1, 512, 1)), ("2", "m1.small", (1, 2048, 20)), ("4", "m1.large", (4, 8192, 80))],
)
def test_flavors_are_found_by_id_and_not_by_name(cloud, id_, name, sizes):
    flavor = cloud.nova.show(f"/flavors/{id_}")
    assert (flavor["name"], flavor["vcpus"], flavor["ram"], flavor["disk"]) == (name, *sizes)
    assert id_ in cloud.nova.ids("/flavors")
    cloud.nova.get(f"/flavors/{name}", expect=404)


def test_images_are_listed_by_name_and_shown_without_an_envelope(cloud):
    [id_] = cloud.glance.ids("/images", name="heat_cirros_image")
    image = cloud.glance.get(f"/images/{id_}")
    assert (image["status"], image["visibility"], image["min_disk"]) == ("active", "public", 0)
    assert cloud.glance.ids("/images", name="eq:heat_cirros_image") == [id_]
    assert cloud.glance.ids("/images", name="cirro") == []
    assert cloud.glance.get("/images", limit="1")["next"].startswith("/v2/images?")
    cloud.glance.delete(f"/images/{id_}", expect=403)


def test_only_the_external_network_is_seen_by_another_project(cloud):
    cloud.neutron.stranger.get(f"/networks/{cloud.seeded('private')}", expect=404)
    assert cloud.neutron.stranger.ids("/networks", **{"router:external": "true"}) == [cloud.seeded("public")]
    assert cloud.neutron.show("/subnets", name="private-subnet")[0]["cidr"] == "10.0.0.0/22"
    assert cloud.neutron.show("/routers", name="router1")[0]["external_gateway_info"]["enable_snat"]


def test_there_is_one_zone_and_a_default_volume_type(cloud):
    for service in (cloud.nova, cloud.cinder):
        assert [zone["zoneName"] for zone in service.show("/os-availability-zone")] == ["nova"]
    assert "__DEFAULT__" in [each["name"] for each in cloud.cinder.show("/types")]
    assert cloud.nova.show("/limits")["absolute"]["maxServerMeta"] == 128


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("/qos/policies", "policies"),
        ("/segments", "segments"),
        ("/address-scopes", "address_scopes"),
        ("/subnetpools", "subnetpools"),
    ],
)
def test_other_collections_can_be_searched(cloud, path, key):
    assert cloud.neutron.get(path, name=cloud.name()) == {key: []}


def test_neutron_lists_its_extensions(cloud):
    assert {"router", "port-security", "qos"} <= {each["alias"] for each in cloud.neutron.show("/extensions")}


def test_what_is_an_operators_is_forbidden(cloud):
    [router] = cloud.neutron.ids("/routers", name="router1")
    assert cloud.nova.get("/os-hypervisors", expect=403)["forbidden"]
    assert cloud.cinder.get("/qos-specs", expect=403)["forbidden"]
    cloud.neutron.get(f"/networks/{cloud.seeded('private')}/dhcp-agents", expect=403)
    cloud.neutron.get(f"/routers/{router}/l3-agents", expect=403)


def test_cinder_has_user_messages_from_3_3(cloud):
    cloud.cinder.get("/messages", expect=404)
    assert cloud.cinder.get("/messages", resource_uuid=NOBODY, version="3.5") == {"messages": []}


def test_each_service_has_its_own_error_document(cloud):
    assert cloud.nova.get(f"/servers/{NOBODY}", expect=404)["itemNotFound"]["code"] == 404
    assert NOBODY in cloud.cinder.get(f"/volumes/{NOBODY}", expect=404)["itemNotFound"]["message"]
    assert cloud.neutron.get(f"/ports/{NOBODY}", expect=404)["NeutronError"]["type"] == "PortNotFound"
    assert cloud.glance.get(f"/images/{NOBODY}", expect=404)["code"] == "404 Not Found"


def test_a_microversion_above_the_maximum_is_not_acceptable(cloud):
    assert "maximum is 2.104" in cloud.nova.get("/flavors", version="2.105", expect=406)["computeFault"]["message"]
    assert "maximum is 3.71" in cloud.cinder.get("/types", version="3.72", expect=406)["computeFault"]["message"]


def test_an_image_is_made_empty_and_its_id_serves_once(cloud):
    cloud.glance.post("/images", {"visibility": "public"}, expect=403)
    cloud.glance.post("/images", {"count": 1}, expect=400)
    made = cloud.glance.post("/images", {"tags": [tag := cloud.name()], "disk_format": "raw"}, expect=201)
    path = f"/images/{made['id']}"
    cloud.undo.callback(cloud.glance.remove, path)

    assert (made["status"], made["visibility"], made["size"]) == ("queued", "shared", None)
    assert cloud.glance.ids("/images", tag=tag, visibility="all") == [made["id"]]
    cloud.glance.post(f"{path}/actions/deactivate", expect=403)
    cloud.glance.post(f"{path}/members", {"member": NOBODY})
    cloud.glance.post(f"{path}/members", {"member": NOBODY}, expect=409)
    assert [each["member_id"] for each in cloud.glance.get(f"{path}/members")["members"]] == [NOBODY]
    cloud.glance.ask("PATCH", path, [], expect=415)
    cloud.glance.delete(path, expect=204)
    cloud.glance.post("/images", {"id": made["id"]}, expect=409)
