"""Networks, subnets and what all of Neutron's collections share."""

import pytest

pytestmark = pytest.mark.lab

NOBODY = "00000000-0000-4000-8000-000000000000"


def pool(start, end, prefix="192.168.8."):
    return {"start": f"{prefix}{start}", "end": f"{prefix}{end}"}


@pytest.fixture(scope="module")
def subnet(shared_cloud):
    return shared_cloud.subnet()


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"colour": "red"}, 400),
        ({"name": "x" * 256}, 400),
        ({"name": None}, 400),
        ({"name": 5}, 400),
        ({"status": "DOWN"}, 400),
        ({"admin_state_up": "perhaps"}, 400),
        ({"mtu": 9000}, 400),
        ({"dns_domain": "no.dot"}, 400),
        ({"project_id": "someone-else"}, 400),
        ({"shared": True}, 403),
        ({"router:external": True}, 403),
        ({"provider:network_type": "vxlan"}, 403),
        ({"qos_policy_id": NOBODY}, 404),
        ({"availability_zone_hints": ["nowhere"]}, 404),
        ({"shared": False, "admin_state_up": "false", "mtu": "1400", "dns_domain": "a.example."}, 201),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_network_request_is_checked(cloud, fields, status):
    assert cloud.add("network", status, **fields)


def test_an_update_changes_what_it_names_and_raises_the_revision(cloud):
    network = cloud.add("network", name="before", description="kept")
    changed = cloud.change("network", network, name="after")
    assert (changed["name"], changed["description"]) == ("after", "kept")
    assert changed["revision_number"] > network["revision_number"]
    cloud.change("network", network, 400, availability_zone_hints=[])
    cloud.change("network", network, 400, tags=["a"])
    cloud.change("network", network, 403, shared=False)


def test_another_project_can_neither_see_nor_change_an_object(cloud, subnet):
    stranger, path = cloud.neutron.stranger, f"/networks/{subnet['network_id']}"
    assert stranger.ids("/networks", id=subnet["network_id"]) == []
    stranger.put(path, {"network": {"name": "mine"}}, expect=404)
    stranger.delete(path, expect=404)
    stranger.post("/ports", {"port": {"network_id": subnet["network_id"]}}, expect=404)


def test_lists_are_filtered_and_paged(cloud):
    token = cloud.name()
    made = {cloud.add("network", description=token)["id"] for _ in range(3)}
    first = cloud.neutron.get("/networks", description=token, limit="2")
    assert "next" in [link["rel"] for link in first["networks_links"]]
    rest = cloud.neutron.ids("/networks", description=token, limit="2", marker=first["networks"][-1]["id"])
    assert sorted([each["id"] for each in first["networks"]] + rest) == sorted(made)
    assert cloud.neutron.show("/networks", id=[*rest, NOBODY], fields="id") == [{"id": rest[0]}]
    cloud.neutron.get("/networks", colour="red", expect=400)


def test_tags_are_set_apart_from_updates_and_can_be_searched(cloud):
    one, two = cloud.name(), cloud.name()
    cloud.add("network", 400, tags=[one])
    network = cloud.add("network")
    path = f"/networks/{network['id']}"
    cloud.neutron.put(f"{path}/tags", {"tags": [one]})
    cloud.neutron.put(f"{path}/tags/{two}", expect=201)
    assert cloud.neutron.ids("/networks", tags=f"{one},{two}") == [network["id"]]
    assert cloud.neutron.put(f"{path}/tags", {"tags": [two]}) == {"tags": [two]}
    assert cloud.neutron.ids("/networks", tags=f"{one},{two}") == []
    assert cloud.neutron.ids("/networks", **{"tags-any": f"{one},{two}"}) == [network["id"]]
    cloud.neutron.put(f"{path}/tags", {"tags": [one, one]}, expect=400)
    cloud.neutron.delete(f"{path}/tags/{one}", expect=404)
    cloud.neutron.delete(f"{path}/tags", expect=204)
    assert cloud.neutron.show(path)["tags"] == []


@pytest.mark.parametrize(
    ("fields", "gateway", "pools"),
    [
        ({"cidr": "192.168.8.0/24"}, "192.168.8.1", [pool(2, 254)]),
        ({"cidr": "192.168.8.77/24"}, "192.168.8.1", [pool(2, 254)]),
        ({"cidr": "192.168.8.0/24", "gateway_ip": None}, None, [pool(1, 254)]),
        ({"cidr": "192.168.8.0/24", "gateway_ip": "192.168.8.9"}, "192.168.8.9", [pool(1, 8), pool(10, 254)]),
        ({"cidr": "192.168.8.0/24", "gateway_ip": "192.168.9.1"}, "192.168.9.1", [pool(1, 254)]),
        ({"cidr": "fd00:8::/120", "ip_version": 6}, "fd00:8::", [pool(1, "ff", "fd00:8::")]),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_subnet_gets_a_gateway_and_the_rest_as_its_pool(cloud, subnet, fields, gateway, pools):
    made = cloud.add("subnet", **{"network_id": subnet["network_id"], "ip_version": 4, **fields})
    assert made["gateway_ip"] == gateway
    assert sorted(made["allocation_pools"], key=str) == sorted(pools, key=str)
    assert made["id"] in cloud.neutron.show(f"/networks/{subnet['network_id']}")["subnets"]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"cidr": "192.168.7.128/25"}, 400),
        ({"cidr": "not a range"}, 400),
        ({"cidr": "fd00::/64"}, 400),
        ({"cidr": "192.168.8.0/31"}, 400),
        ({"prefixlen": 24}, 400),
        ({"gateway_ip": "192.168.8.255"}, 400),
        ({"gateway_ip": ""}, 400),
        ({"allocation_pools": [pool(9, 5)]}, 400),
        ({"allocation_pools": [pool(5, 255)]}, 400),
        ({"allocation_pools": [pool(1, 9)]}, 409),
        ({"allocation_pools": [pool(5, 9), pool(9, 20)]}, 409),
        ({"dns_nameservers": ["192.168.8.2", "192.168.8.2"]}, 400),
        ({"host_routes": [{"destination": "10.9.0.0/16"}]}, 400),
        ({"ipv6_address_mode": "slaac"}, 400),
        ({"cidr": "fd00::/80", "ip_version": 6, "ipv6_address_mode": "slaac"}, 400),
        ({"network_id": NOBODY}, 404),
        ({"network_id": "private"}, 400),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_subnet_request_is_checked(cloud, subnet, fields, status):
    request = {"network_id": subnet["network_id"], "ip_version": 4, "cidr": "192.168.8.0/24", **fields}
    assert cloud.add("subnet", status, **request)["NeutronError"]["message"]


def test_subnets_take_their_ranges_from_a_pool_in_turn(cloud):
    made = cloud.add("subnetpool", name=cloud.name(), prefixes=["10.77.0.0/24"], default_prefixlen=26)
    assert made["default_prefixlen"] == "26"
    request = {"network_id": cloud.add("network")["id"], "ip_version": 4, "subnetpool_id": made["id"]}
    assert cloud.add("subnet", **request)["cidr"] == "10.77.0.0/26"
    assert cloud.add("subnet", **request, prefixlen=25)["cidr"] == "10.77.0.128/25"
    cloud.neutron.delete(f"/subnetpools/{made['id']}", expect=400)


def test_a_port_holds_its_subnet_and_network_and_a_network_takes_its_subnets_along(cloud):
    subnet = cloud.subnet()
    port = cloud.add("port", network_id=subnet["network_id"])
    assert cloud.neutron.delete(f"/subnets/{subnet['id']}", expect=409)["NeutronError"]["type"] == "SubnetInUse"
    refusal = cloud.neutron.delete(f"/networks/{subnet['network_id']}", expect=409)
    assert refusal["NeutronError"]["type"] == "NetworkInUse"
    cloud.neutron.delete(f"/ports/{port['id']}", expect=204)
    cloud.neutron.delete(f"/networks/{subnet['network_id']}", expect=204)
    cloud.neutron.get(f"/subnets/{subnet['id']}", expect=404)
