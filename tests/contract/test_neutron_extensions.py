"""Trunks, extra routes, port forwardings, RBAC policies and address scopes."""

import pytest

from tests.contract.test_routers import interface

pytestmark = pytest.mark.lab


def test_a_trunk_holds_its_ports_and_is_locked_while_it_is_down(cloud):
    network = cloud.add("network")["id"]
    parent, child, spare = (cloud.add("port", network_id=network)["id"] for _ in range(3))

    def change(verb, port, expect=200):
        body = {"sub_ports": [{"port_id": port, "segmentation_type": "vlan", "segmentation_id": 5}]}
        return cloud.neutron.put(f"/trunks/{trunk['id']}/{verb}_subports", body, expect=expect)

    trunk = cloud.add("trunk", port_id=parent)
    assert [it["port_id"] for it in change("add", child)["sub_ports"]] == [child]
    assert cloud.neutron.show(f"/ports/{parent}")["trunk_details"]["trunk_id"] == trunk["id"]
    for port in (parent, child):
        cloud.add("trunk", 409, port_id=port)
        cloud.neutron.delete(f"/ports/{port}", expect=409)
    change("add", spare, 409)
    change("remove", spare, 404)
    cloud.change("trunk", trunk, 400, sub_ports=[])
    cloud.change("trunk", trunk, admin_state_up=False)
    change("remove", child, 409)
    cloud.neutron.delete(f"/trunks/{trunk['id']}", expect=409)
    cloud.change("trunk", trunk, admin_state_up=True)


def test_routes_and_port_forwardings_hold_the_interface_that_they_lead_through(cloud):
    subnet, public = cloud.subnet(), cloud.seeded("public")
    router = cloud.add("router", external_gateway_info={"network_id": public})
    interface(cloud, "add", router, subnet_id=subnet["id"])

    def reroute(verb, nexthop, expect=200):
        body = {"router": {"routes": [{"destination": "10.70.0.0/24", "nexthop": nexthop}]}}
        return cloud.neutron.put(f"/routers/{router['id']}/{verb}_extraroutes", body, expect=expect)

    reroute("add", "192.168.7.1", 400)
    reroute("add", "192.168.8.9", 400)
    assert [len(reroute("add", "192.168.7.9")["router"]["routes"]) for _ in range(2)] == [1, 1]
    interface(cloud, "remove", router, 409, subnet_id=subnet["id"])
    assert [reroute("remove", "192.168.7.9")["router"]["routes"] for _ in range(2)] == [[], []]

    port = cloud.add("port", network_id=subnet["network_id"], fixed_ips=[{"ip_address": "192.168.7.20"}])
    floating = cloud.add("floatingip", floating_network_id=public)
    path = f"/floatingips/{floating['id']}/port_forwardings"
    fields = {"protocol": "tcp", "external_port": 80, "internal_port": 80, "internal_port_id": port["id"]}
    body = {"port_forwarding": {**fields, "internal_ip_address": "192.168.7.20"}}
    cloud.neutron.make(path, body, expect=201)
    cloud.neutron.post(path, body, expect=400)
    cloud.change("floatingip", floating, 409, port_id=port["id"])
    cloud.neutron.delete(f"/floatingips/{floating['id']}", expect=409)
    interface(cloud, "remove", router, 409, subnet_id=subnet["id"])
    cloud.change("port", port, fixed_ips=[{"ip_address": "192.168.7.21"}])
    assert cloud.neutron.ids(path) == []


def test_a_network_that_is_shared_with_a_project_stays_so_while_that_has_a_port(cloud):
    network, theirs = cloud.add("network")["id"], cloud.neutron.stranger
    project = theirs.make("/networks", {"network": {}}, expect=201)["project_id"]
    grant = {"object_type": "network", "object_id": network, "action": "access_as_shared"}

    cloud.neutron.post("/rbac-policies", {"rbac_policy": {**grant, "target_tenant": "*"}}, expect=403)
    body = {"rbac_policy": {**grant, "target_tenant": project}}
    policy = cloud.neutron.make("/rbac-policies", body, expect=201)
    cloud.neutron.post("/rbac-policies", body, expect=409)
    assert [it.show(f"/networks/{network}")["shared"] for it in (cloud.neutron, theirs)] == [False, True]
    theirs.make("/ports", {"port": {"network_id": network}}, expect=201)
    cloud.neutron.delete(f"/rbac-policies/{policy['id']}", expect=409)


def test_the_pools_of_an_address_scope_are_merged_and_do_not_overlap(cloud):
    cloud.add("address_scope", 400, ip_version=4, description="It has none.")
    scope = cloud.add("address_scope", ip_version=4)["id"]
    within = {"name": cloud.name(), "address_scope_id": scope}

    assert cloud.add("subnetpool", prefixes=["10.71.1.0/24", "10.71.0.0/24"], **within)["prefixes"] == ["10.71.0.0/23"]
    cloud.add("subnetpool", 409, prefixes=["10.71.1.0/25"], **within)
    cloud.add("subnetpool", 400, prefixes=["fd00::/48"], **within)
    cloud.neutron.delete(f"/address-scopes/{scope}", expect=409)
