"""Ports, their addresses and their security."""

import pytest

pytestmark = pytest.mark.lab

NOBODY = "00000000-0000-4000-8000-000000000000"
TAKEN = {"mac_address": "fa:16:3f:00:00:01", "fixed_ips": [{"ip_address": "192.168.7.5"}]}
SSH = {"direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22}


def addresses(port):
    return sorted(ip["ip_address"] for ip in port["fixed_ips"])


@pytest.fixture(scope="module")
def subnet(shared_cloud):
    made = shared_cloud.subnet()
    shared_cloud.add("port", network_id=made["network_id"], **TAKEN)
    return made


@pytest.fixture(scope="module")
def group(shared_cloud):
    made = shared_cloud.add("security_group", name=shared_cloud.name())
    shared_cloud.add("security_group_rule", security_group_id=made["id"], **SSH)
    return made


def test_a_port_gets_an_address_a_mac_and_the_default_group(cloud, subnet):
    port = cloud.add("port", network_id=subnet["network_id"])
    assert [ip["subnet_id"] for ip in port["fixed_ips"]] == [subnet["id"]]
    assert port["mac_address"].startswith("fa:16:3e:")
    assert port["security_groups"] == cloud.neutron.ids("/security-groups", name="default")
    assert (port["status"], port["device_id"], port["binding:vnic_type"]) == ("DOWN", "", "normal")
    wanted = [f"ip_address={addresses(port)[0]}", f"subnet_id={subnet['id']}"]
    assert cloud.neutron.ids("/ports", fixed_ips=wanted) == [port["id"]]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"fixed_ips": TAKEN["fixed_ips"]}, 409),
        ({"mac_address": TAKEN["mac_address"]}, 409),
        ({"mac_address": "nonsense"}, 400),
        ({"fixed_ips": [{"ip_address": "192.168.99.5"}]}, 400),
        ({"fixed_ips": [{"ip_address": "192.168.7.255"}]}, 400),
        ({"fixed_ips": [{"ip_address": "192.168.7.6"}, {"ip_address": "192.168.7.6"}]}, 400),
        ({"fixed_ips": [{"subnet": "by-name"}]}, 400),
        ({"fixed_ips": [{"subnet_id": NOBODY}]}, 404),
        ({"fixed_ips": [{}]}, 400),
        ({"security_groups": [NOBODY]}, 404),
        ({"security_groups": ["default"]}, 400),
        ({"port_security_enabled": False, "allowed_address_pairs": [{"ip_address": "10.1.0.0/24"}]}, 409),
        ({"allowed_address_pairs": [{"ip_address": "10.1.0.1", "mac_address": None}]}, 400),
        ({"binding:vnic_type": "wireless"}, 400),
        ({"binding:host_id": "somewhere"}, 403),
        ({"dns_name": "under_score"}, 400),
        ({"propagate_uplink_status": True}, 400),
    ],
    ids=str,
)
def test_a_port_request_is_checked(cloud, subnet, fields, status):
    assert cloud.add("port", status, network_id=subnet["network_id"], **fields)["NeutronError"]["message"]


def test_a_port_is_kept_in_neutrons_own_spelling(cloud, subnet):
    given = {"dns_name": "Web", "mac_address": "FA:16:3F:00:00:AB", "tags": ["dropped"], "security_groups": None}
    port = cloud.add("port", network_id=subnet["network_id"], **given)
    assert [port[key] for key in given] == ["web", "fa:16:3f:00:00:ab", [], []]


def test_only_its_owner_makes_ports_on_the_external_network(cloud):
    assert cloud.add("port", 403, network_id=cloud.seeded("public"))["NeutronError"]["type"] == "PolicyNotAuthorized"


def test_an_update_keeps_the_addresses_that_still_fit(cloud, subnet):
    port = cloud.add("port", network_id=subnet["network_id"], fixed_ips=[{"ip_address": "192.168.7.10"}])
    assert addresses(cloud.change("port", port, fixed_ips=[{"subnet_id": subnet["id"]}])) == ["192.168.7.10"]
    both = [{"subnet_id": subnet["id"]}, {"ip_address": "192.168.7.11"}]
    assert addresses(cloud.change("port", port, fixed_ips=both)) == ["192.168.7.10", "192.168.7.11"]
    cloud.change("port", port, 409, fixed_ips=TAKEN["fixed_ips"])
    assert addresses(cloud.change("port", port, fixed_ips=[])) == []
    assert cloud.add("port", network_id=subnet["network_id"], fixed_ips=[{"ip_address": "192.168.7.10"}])
    cloud.change("port", port, 400, network_id=subnet["network_id"])
    cloud.change("port", port, 403, mac_address="fa:16:3f:00:00:02")


def test_a_pool_runs_out_and_fills_again(cloud):
    subnet = cloud.subnet(allocation_pools=[{"start": "192.168.7.10", "end": "192.168.7.11"}])
    on = {"network_id": subnet["network_id"]}
    first, second = cloud.add("port", **on), cloud.add("port", **on)
    assert sorted(addresses(first) + addresses(second)) == ["192.168.7.10", "192.168.7.11"]
    assert cloud.add("port", 409, **on)["NeutronError"]["type"] == "IpAddressGenerationFailure"
    cloud.neutron.delete(f"/ports/{first['id']}", expect=204)
    assert addresses(cloud.add("port", **on)) == addresses(first)
    cloud.change("subnet", subnet, allocation_pools=[{"start": "192.168.7.10", "end": "192.168.7.12"}])
    assert addresses(cloud.add("port", **on)) == ["192.168.7.12"]


def test_slaac_addresses_come_from_the_mac_even_for_ports_that_exist(cloud):
    on = {"network_id": cloud.add("network")["id"]}
    early = cloud.add("port", **on, mac_address="fa:16:3f:00:00:08")
    assert early["fixed_ips"] == []
    cloud.add("subnet", **on, cidr="fd00:7::/64", ip_version=6, ipv6_address_mode="slaac", ipv6_ra_mode="slaac")
    assert addresses(cloud.add("port", **on, mac_address="fa:16:3f:00:00:09")) == ["fd00:7::f816:3fff:fe00:9"]
    assert addresses(cloud.neutron.show(f"/ports/{early['id']}")) == ["fd00:7::f816:3fff:fe00:8"]


def test_groups_and_pairs_need_port_security(cloud, subnet, group):
    on = {"network_id": subnet["network_id"]}
    assert cloud.add("port", **on, port_security_enabled=False)["security_groups"] == []
    cloud.add("port", 400, **on, port_security_enabled=False, security_groups=[group["id"]])
    port = cloud.add("port", **on, security_groups=[group["id"]], allowed_address_pairs=[{"ip_address": "10.1.0.1"}])
    assert port["allowed_address_pairs"] == [{"ip_address": "10.1.0.1", "mac_address": port["mac_address"]}]
    cloud.neutron.delete(f"/security-groups/{group['id']}", expect=409)
    cloud.change("port", port, 409, port_security_enabled=False, allowed_address_pairs=[])
    cloud.change("port", port, port_security_enabled=False, allowed_address_pairs=[], security_groups=[])


def test_a_new_group_lets_everything_out(cloud, group):
    rules = {(rule["direction"], rule["ethertype"], rule["protocol"]) for rule in group["security_group_rules"]}
    assert rules == {("egress", "IPv4", None), ("egress", "IPv6", None)}
    cloud.add("security_group", 409, name="default")


def test_a_rule_goes_with_the_group_that_it_names(cloud, group):
    remote = cloud.add("security_group", name=cloud.name())
    rule = cloud.add("security_group_rule", security_group_id=group["id"], remote_group_id=remote["id"], **SSH)
    cloud.neutron.delete(f"/security-groups/{remote['id']}", expect=204)
    cloud.neutron.get(f"/security-group-rules/{rule['id']}", expect=404)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, 409),
        ({"protocol": "6", "description": "differs"}, 409),
        ({"remote_ip_prefix": "0.0.0.0/0"}, 409),
        ({"direction": "egress", "protocol": None, "port_range_min": None, "port_range_max": None}, 409),
        ({"port_range_min": 23}, 400),
        ({"port_range_min": 0}, 400),
        ({"port_range_max": None}, 400),
        ({"port_range_max": 65536}, 400),
        ({"protocol": None}, 400),
        ({"protocol": "gre"}, 400),
        ({"protocol": "carrier-pigeon"}, 400),
        ({"protocol": "icmp", "port_range_max": 256}, 400),
        ({"remote_ip_prefix": "::/0"}, 400),
        ({"remote_group_id": NOBODY}, 404),
    ],
    ids=str,
)
def test_a_rule_request_is_checked(cloud, group, fields, status):
    assert cloud.add("security_group_rule", status, security_group_id=group["id"], **SSH | fields)["NeutronError"]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"protocol": "UDP", "port_range_min": "22"}, {"protocol": "udp", "port_range_min": 22}),
        ({"protocol": 17}, {"protocol": "17"}),
        ({"protocol": "icmp", "ethertype": "ipv6"}, {"protocol": "ipv6-icmp", "ethertype": "IPv6"}),
        ({"port_range_min": 1, "port_range_max": 65535}, {"port_range_min": None, "port_range_max": None}),
        ({"remote_ip_prefix": "10.1.2.3/8"}, {"remote_ip_prefix": "10.1.2.3/8", "normalized_cidr": "10.0.0.0/8"}),
        ({"remote_ip_prefix": "10.1.2.3"}, {"remote_ip_prefix": "10.1.2.3/32"}),
    ],
    ids=str,
)
def test_a_rule_is_kept_in_neutrons_own_spelling(cloud, group, given, kept):
    made = cloud.add("security_group_rule", security_group_id=group["id"], **SSH | given)
    rule = cloud.neutron.show(f"/security-group-rules/{made['id']}")
    assert {key: rule[key] for key in kept} == kept
