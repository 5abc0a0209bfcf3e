"""A refusal names what is in the way only if the real service does."""

import pytest

pytestmark = pytest.mark.lab


def test_neutron_names_the_port_that_keeps_a_network_but_not_a_subnet_or_a_group(cloud):
    subnet, group = cloud.subnet(), cloud.add("security_group")
    port = cloud.add("port", network_id=subnet["network_id"], security_groups=[group["id"]])
    paths = f"/networks/{subnet['network_id']}", f"/subnets/{subnet['id']}", f"/security-groups/{group['id']}"

    assert [port["id"] in str(cloud.neutron.delete(path, expect=409)) for path in paths] == [True, False, False]


def test_neutron_does_not_name_the_floating_ip_that_keeps_a_gateway_or_an_interface(cloud):
    subnet, public = cloud.subnet(), cloud.seeded("public")
    router = cloud.add("router", external_gateway_info={"network_id": public})
    link, path = {"subnet_id": subnet["id"]}, f"/routers/{router['id']}"
    cloud.neutron.put(f"{path}/add_router_interface", link)
    cloud.undo.callback(cloud.neutron.put, f"{path}/remove_router_interface", link)
    port = cloud.add("port", network_id=subnet["network_id"])
    floating = cloud.add("floatingip", floating_network_id=public, port_id=port["id"])

    refusals = [
        cloud.neutron.put(f"{path}/remove_router_interface", link, expect=409),
        cloud.neutron.put(path, {"router": {"external_gateway_info": {}}}, expect=409),
    ]

    assert floating["id"] not in str(refusals)


def test_cinder_does_not_name_the_snapshot_that_keeps_a_volume(cloud):
    volume = cloud.volume()
    snapshot = cloud.cinder.make("/snapshots", {"snapshot": {"volume_id": volume["id"]}}, expect=202)
    cloud.cinder.settle(f"/snapshots/{snapshot['id']}", "available")

    assert snapshot["id"] not in str(cloud.cinder.delete(f"/volumes/{volume['id']}", expect=400))


def test_an_mtu_of_zero_gives_a_network_its_first_one_again(cloud):
    network = cloud.add("network")
    cloud.change("network", network, mtu=1300)

    assert cloud.change("network", network, mtu=0)["mtu"] == network["mtu"]


def test_cinder_makes_no_volume_of_a_type_whose_encryption_has_no_cipher(cloud):
    admin = cloud.cinder.admin
    type_id = admin.make("/types", {"volume_type": {"name": cloud.name()}}, expect=200)["id"]
    admin.post(f"/types/{type_id}/encryption", {"encryption": {"provider": "luks", "control_location": "front-end"}})

    refusal = admin.post("/volumes", {"volume": {"size": 1, "volume_type": type_id}}, expect=400)

    assert "Invalid encryption spec" in str(refusal)


def test_nova_renames_a_port_that_a_server_boots_with_and_attaches_none_that_has_another_name(cloud):
    network = cloud.subnet()["network_id"]
    first, second = (cloud.add("port", network_id=network, dns_name=name)["id"] for name in ("first", "second"))
    server = cloud.boot(networks=[{"port": first}])
    cloud.nova.settle(server, "ACTIVE")

    assert cloud.neutron.show(f"/ports/{first}")["dns_name"] == cloud.nova.show(server)["name"]
    cloud.nova.post(f"{server}/os-interface", {"interfaceAttachment": {"port_id": second}}, expect=500)


def test_cinder_gives_a_clone_no_type_that_may_be_on_another_back_end(cloud):
    type_id = cloud.cinder.admin.make("/types", {"volume_type": {"name": cloud.name()}}, expect=200)["id"]
    clone = {"source_volid": cloud.volume()["id"], "volume_type": type_id}

    assert "not compatible" in str(cloud.cinder.post("/volumes", {"volume": clone}, expect=400))
