"""Routers and floating IPs."""

import pytest

pytestmark = pytest.mark.lab


def interface(cloud, verb, router, expect=200, **body):
    reply = cloud.neutron.put(f"/routers/{router['id']}/{verb}_router_interface", body, expect=expect)
    if (verb, expect) == ("add", 200):
        path = f"/routers/{router['id']}/remove_router_interface"
        cloud.undo.callback(cloud.neutron.send, "PUT", path, body, {}, None)
    return reply


def test_an_interface_takes_the_gateway_address_and_holds_its_router(cloud):
    subnet, twin, router = cloud.subnet(), cloud.subnet(), cloud.add("router")
    port = f"/ports/{interface(cloud, 'add', router, subnet_id=subnet['id'])['port_id']}"
    seen = cloud.neutron.show(port)
    assert (seen["device_owner"], seen["fixed_ips"][0]["ip_address"]) == ("network:router_interface", "192.168.7.1")
    interface(cloud, "add", router, 400, subnet_id=subnet["id"])
    interface(cloud, "add", router, 400, subnet_id=twin["id"])
    interface(cloud, "add", cloud.add("router"), 409, subnet_id=subnet["id"])
    for path in (port, f"/routers/{router['id']}", f"/subnets/{subnet['id']}"):
        cloud.neutron.delete(path, expect=409)
    cloud.change("subnet", subnet, 409, gateway_ip=None)
    interface(cloud, "remove", router, subnet_id=subnet["id"])
    interface(cloud, "remove", router, 404, subnet_id=subnet["id"])
    cloud.neutron.get(port, expect=404)


def test_a_port_that_served_as_an_interface_is_deleted_with_it(cloud):
    subnet, router = cloud.subnet(gateway_ip=None), cloud.add("router")
    interface(cloud, "add", router, 400, subnet_id=subnet["id"])
    port = cloud.add("port", network_id=subnet["network_id"])
    assert interface(cloud, "add", router, port_id=port["id"])["subnet_id"] == subnet["id"]
    interface(cloud, "add", router, 409, port_id=port["id"])
    interface(cloud, "remove", router, port_id=port["id"])
    cloud.neutron.get(f"/ports/{port['id']}", expect=404)


def test_a_gateway_is_on_an_external_network_and_keeps_its_address(cloud):
    public = {"network_id": cloud.seeded("public")}
    cloud.add("router", 400, external_gateway_info={"network_id": cloud.seeded("private")})
    cloud.add("router", 403, external_gateway_info=public | {"enable_snat": True})
    cloud.add("router", 403, distributed=False)
    router = cloud.add("router", external_gateway_info=public)
    again = cloud.change("router", router, external_gateway_info=public)
    assert again["external_gateway_info"] == router["external_gateway_info"]
    assert cloud.neutron.ids("/ports", device_id=router["id"]) == []
    assert cloud.change("router", router, external_gateway_info={})["external_gateway_info"] is None


def test_a_floating_ip_needs_a_route_and_then_holds_it(cloud):
    public, subnet = cloud.seeded("public"), cloud.subnet()
    port = cloud.add("port", network_id=subnet["network_id"])
    router = cloud.add("router", external_gateway_info={"network_id": public})
    refusal = cloud.add("floatingip", 404, floating_network_id=public, port_id=port["id"])
    assert refusal["NeutronError"]["type"] == "ExternalGatewayForFloatingIPNotFound"
    interface(cloud, "add", router, subnet_id=subnet["id"])
    floating = cloud.add("floatingip", floating_network_id=public, port_id=port["id"])
    assert (floating["router_id"], floating["fixed_ip_address"]) == (router["id"], port["fixed_ips"][0]["ip_address"])
    cloud.add("floatingip", 409, floating_network_id=public, port_id=port["id"])
    interface(cloud, "remove", router, 409, subnet_id=subnet["id"])
    cloud.change("router", router, 409, external_gateway_info={})
    assert cloud.change("floatingip", floating, description="kept")["port_id"] == port["id"]
    assert cloud.change("floatingip", floating, port_id=None)["fixed_ip_address"] is None
    cloud.change("floatingip", floating, port_id=port["id"])
    cloud.neutron.delete(f"/ports/{port['id']}", expect=204)
    assert cloud.neutron.show(f"/floatingips/{floating['id']}")["port_id"] is None


def test_a_floating_ip_request_is_checked(cloud):
    public = cloud.seeded("public")
    cloud.add("floatingip", 400, floating_network_id=cloud.seeded("private"))
    cloud.add("floatingip", 400, floating_network_id=public, fixed_ip_address="10.0.0.9")
    cloud.add("floatingip", 403, floating_network_id=public, floating_ip_address="172.24.200.9")
    [subnet] = cloud.neutron.ids("/subnets", network_id=public)
    assert cloud.add("floatingip", floating_network_id=public, subnet_id=subnet)["floating_ip_address"][:7] == "172.24."
