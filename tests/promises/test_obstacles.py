"""What is in the way of a step goes first, lets go, or refuses the plan. The cloud never refuses half way."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, attr, change, dummy, hot, moved, outputs, port, ref, res, server, volume

lab = pytest.mark.lab


def site(cidr="10.64.1.0/24", *, routed=True, outside=True, subnet=None, **more):
    resources = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr=cidr, **(subnet or {})),
    }
    if routed:
        way_out = {"external_gateway_info": {"network": "public"}} if outside else {}
        resources["router"] = res("OS::Neutron::Router", **way_out)
        resources["interface"] = res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet"))
    return hot({**resources, **more})


def floating(**properties):
    return res("OS::Neutron::FloatingIP", floating_network="public", **properties)


NIC = port(network=ref("net"))
BOUND = {"nic": NIC, "ip": floating(port_id=ref("nic"))}
FORWARD = res(
    "OS::Neutron::FloatingIPPortForward",
    floating_ip=ref("ip"),
    protocol="tcp",
    external_port=22,
    internal_port=ref("nic"),
    internal_ip_address=attr("nic", "fixed_ips", 0, "ip_address"),
)
ROUTE = res("OS::Neutron::ExtraRoute", router_id=ref("router"), destination="10.70.0.0/24", nexthop="10.64.1.9")
GATEWAY_PORT = {
    "nic": port(network=ref("net"), fixed_ips=[{"subnet": ref("subnet"), "ip_address": "10.64.1.1"}]),
    "interface": res("OS::Neutron::RouterInterface", router=ref("router"), port=ref("nic")),
}


def addressed(address):
    """A server with a port of its own, and a floating IP that finds that port by the server's attribute."""
    host = server(networks=[{"subnet": ref("subnet"), "fixed_ip": address}])
    ip = floating(port_id=attr("host", "addresses", ref("net"), 0, "port")) | {"depends_on": "interface"}
    return site(host=host, ip=ip)


def trunked(*, carries):
    carried = [{"port": ref("nic"), "segmentation_type": "vlan", "segmentation_id": 7}]
    trunk = res("OS::Neutron::Trunk", port=ref("parent"), sub_ports=carried if carries else [])
    host = server(networks=[{"port": attr("trunk", "port_id")}, *([] if carries else [{"port": ref("nic")}])])
    return site(routed=False, nic=NIC, parent=port(), trunk=trunk, host=host)


PAIRS = {
    "an interface on a port becomes one on the subnet": (site(**GATEWAY_PORT), site()),
    "a subnet grows under an interface on a port": (site(**GATEWAY_PORT), site("10.64.0.0/16", **GATEWAY_PORT)),
    "a server's own port gets another address": (addressed("10.64.1.20"), addressed("10.64.1.21")),
    "a server's port becomes a sub-port": (trunked(carries=False), trunked(carries=True)),
    "a floating IP goes with the gateway": (site(**BOUND), site(nic=NIC, outside=False)),
    "a port takes a dropped interface's address": (
        site(),
        site(routed=False, nic=port(network=ref("net"), fixed_ips=[{"ip_address": "10.64.1.1"}])),
    ),
    "a forward gives way to a plain association": (site(nic=NIC, ip=floating(), forward=FORWARD), site(**BOUND)),
    "a subnet grows around its range": (site(**BOUND, route=ROUTE), site("10.64.0.0/16", **BOUND, route=ROUTE)),
    "a subnet gets another range": (site(**BOUND), site("10.64.2.0/24", **BOUND)),
    "the gateway changes under an interface": (site(**BOUND), site(subnet={"gateway_ip": "10.64.1.254"}, **BOUND)),
}


@lab
@pytest.mark.parametrize("edit", PAIRS)
def test_the_update_completes_and_so_does_the_way_back(stack, edit):
    first, second = PAIRS[edit]
    stack.apply(first)
    ip = stack.ids().get("ip")

    for template in (second, first):
        stack.apply(template)
        assert (stack.check(), actions(stack.plan())) == ({}, {})

    assert stack.ids().get("ip") == ip or "ip" not in second["resources"]


@lab
@pytest.mark.parametrize("cidr", ["10.64.2.0/24", "10.64.0.0/16"])
def test_a_server_that_names_only_its_network_follows_the_subnet_and_its_readers_follow_it(stack, cloud, cidr):
    resources = {
        "host": server(networks=[{"network": ref("net")}]),
        "reader": dummy(value=attr("host", "first_address")),
    }
    shown = {"outputs": outputs(read=attr("reader", "output"))}
    stack.apply(site(**resources) | shown)
    before = stack.ids()

    plan = stack.apply(site(cidr, **resources) | shown)

    [[held]] = [it["fixed_ips"] for it in cloud.list("port", device_id=before["host"])]
    assert (held["subnet_id"], held["ip_address"]) == (stack.ids()["subnet"], stack.outputs()["read"])
    assert (change(plan, "host").disruption, moved(before, stack.ids())) == ("restart", {"subnet", "interface"})
    assert "in the way of the delete of subnet" in change(plan, "host").reasons[0]


@lab
def test_a_new_port_does_not_land_on_a_subnet_that_goes(stack, cloud):
    stack.apply(site(routed=False))

    stack.apply(site("10.64.2.0/24", routed=False, nic=NIC))

    assert [it["subnet_id"] for it in cloud.get("port", stack.ids()["nic"])["fixed_ips"]] == [stack.ids()["subnet"]]


def test_a_server_is_not_left_without_a_subnet(stack):
    resources = site(routed=False, host=server(networks=[{"network": ref("net")}]))["resources"]
    stack.apply(hot(resources))
    del resources["subnet"]

    with pytest.raises(InputError, match="subnet: host is in the way"):
        stack.apply(hot(resources))


@pytest.mark.parametrize("rollback", [False, True])
def test_a_failure_at_any_write_can_go_on_or_go_back(stack, sandbox, cloud, rollback):
    first, second = site(**BOUND), site("10.64.0.0/16", **BOUND)
    for writes in range(8):
        stack.apply(first)
        sandbox.inject(Fault(method="[PD]*", status=400, skip=writes))
        with pytest.raises(OperationFailed) as failed:
            stack.apply(second, rollback=rollback)
        assert failed.value.rolled_back == rollback
        if not rollback:
            stack.apply()

        ids = stack.ids()
        assert (stack.check(), cloud.get("floatingip", ids["ip"])["port_id"]) == ({}, ids["nic"])


@lab
def test_a_strangers_port_refuses_an_update_before_any_write_and_is_named_by_a_destroy(stack, stoker, cloud):
    stack.apply(site(routed=False))
    before = stack.ids()
    stranger = cloud.create("port", network_id=before["net"])["id"]

    with pytest.raises(InputError, match=f"subnet: the port {stranger} .*is in the way"):
        stack.apply(site("10.64.2.0/24", routed=False))
    assert stack.ids() == before
    plan = stoker.plan_destroy(stack.name)
    assert stranger in plan.warnings[0].message
    with pytest.raises(OperationFailed, match=f"In the way: the port {stranger}"):
        stoker.apply(plan)
    cloud.delete("port", stranger)


@lab
def test_a_setting_that_is_taken_out_becomes_what_a_new_object_has(stack, cloud):
    unfiltered = {"network": "private", "port_extra_properties": {"port_security_enabled": False}}
    small = res("OS::Neutron::Net", value_specs={"mtu": 1300})
    stack.apply(hot({"host": server(networks=[unfiltered]), "net": small, "plain": res("OS::Neutron::Net")}))

    stack.apply(hot({"host": server(), "net": res("OS::Neutron::Net"), "plain": res("OS::Neutron::Net")}))

    ids = stack.ids()
    [nic] = cloud.list("port", device_id=ids["host"])
    assert (nic["port_security_enabled"], len(nic["security_groups"])) == (True, 1)
    assert cloud.get("network", ids["net"])["mtu"] == cloud.get("network", ids["plain"])["mtu"]


@lab
def test_a_check_sees_that_a_servers_port_was_opened_and_a_heal_closes_it(stack, cloud):
    stack.apply(hot({"host": server()}))
    [nic] = cloud.list("port", device_id=stack.ids()["host"])
    cloud.update("port", nic["id"], port_security_enabled=False, security_groups=[])

    assert stack.check() == {"host": "drifted"}
    stack.heal()

    assert cloud.get("port", nic["id"])["security_groups"] == nic["security_groups"]


def test_a_lists_drift_names_only_the_items_that_differ(stack, stoker, cloud):
    rules = [{"protocol": "tcp", "port_range_min": it, "port_range_max": it} for it in (80, 443)]
    stack.apply(hot({"group": res("OS::Neutron::SecurityGroup", rules=rules)}))
    added = {"direction": "ingress", "protocol": "udp", "port_range_min": 5353, "port_range_max": 5353}
    cloud.create("security_group_rule", security_group_id=stack.ids()["group"], **added)

    [finding] = stoker.check(stack.name)

    assert ("5353" in finding.detail, "443" in finding.detail) == (True, False)


@pytest.mark.admin
def test_a_multiattach_boot_volume_can_be_replaced(stack):
    kind = res("OS::Cinder::VolumeType", name="shared", metadata={"multiattach": "<is> True"})
    host = res(
        "OS::Nova::Server",
        flavor="m1.tiny",
        networks=[{"network": "private"}],
        block_device_mapping_v2=[{"volume_id": ref("disk")}],
    )
    stack.apply(hot({"kind": kind, "disk": volume(image="cirros", volume_type=ref("kind")), "host": host}))

    assert actions(stack.heal("disk")) == {"disk": "replace", "host": "replace"}


def strangers_port(cloud, **fields):
    return cloud.create("port", network_id=cloud.id_of("network", "private"), **fields)["id"]


@lab
def test_a_group_that_a_stranger_uses_refuses_an_update_and_is_named_by_a_destroy(stack, cloud):
    stack.apply(hot({"group": res("OS::Neutron::SecurityGroup")}))
    stranger = strangers_port(cloud, security_groups=[stack.ids()["group"]])

    try:
        with pytest.raises(InputError, match=rf"the port {stranger} \(of project \w+\) is in the way"):
            stack.apply(hot({}))
        with pytest.raises(OperationFailed, match=f"In the way: the port {stranger}"):
            stack.destroy()
    finally:
        cloud.delete("port", stranger)


@lab
def test_a_snapshot_that_keeps_a_volume_is_named(stack, cloud):
    stack.apply(hot({"disk": volume()}))
    made = cloud.request("block-storage", "POST", "/snapshots", {"snapshot": {"volume_id": stack.ids()["disk"]}})[1]
    path = f"/snapshots/{(snapshot := made['snapshot']['id'])}"
    cloud.until(lambda: cloud.request("block-storage", "GET", path)[1]["snapshot"]["status"] == "available")

    try:
        with pytest.raises(InputError, match=f"the snapshot {snapshot}.* is in the way"):
            stack.apply(hot({}))
        with pytest.raises(OperationFailed, match=f"In the way: the snapshot {snapshot}"):
            stack.destroy()
    finally:
        cloud.request("block-storage", "DELETE", path)
        cloud.until(lambda: cloud.request("block-storage", "GET", path)[0] == 404)


def test_a_route_comes_back_when_the_move_of_its_interface_is_rolled_back(stack, sandbox, cloud):
    stack.apply(site(route=ROUTE))
    elsewhere = site(other=res("OS::Neutron::Router"), route=ROUTE | {"properties": dict(ROUTE["properties"])})
    elsewhere["resources"]["interface"]["properties"]["router"] = ref("other")
    elsewhere["resources"]["route"]["properties"]["router_id"] = ref("other")
    sandbox.inject(Fault(method="PUT", path="*/add_router_interface", status=400))

    with pytest.raises(OperationFailed):
        stack.apply(elsewhere, rollback=True)

    assert (len(cloud.get("router", stack.ids()["router"])["routes"]), stack.check()) == (1, {})


@pytest.mark.admin
def test_a_new_floating_ip_takes_no_address_in_a_subnet_that_goes(stack):
    def outside(cidr, **more):
        net = res("OS::Neutron::Net", value_specs={"router:external": True})
        return hot({"net": net, "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr=cidr), **more})

    stack.apply(outside("10.64.1.0/24"))
    ip = res("OS::Neutron::FloatingIP", floating_network=ref("net"))
    stack.apply(outside("10.64.2.0/24", ip=ip) | {"outputs": outputs(address=attr("ip", "floating_ip_address"))})

    assert stack.outputs()["address"].startswith("10.64.2.")


@pytest.mark.admin
def test_a_rule_for_any_direction_takes_the_place_of_one_for_a_single_direction(stack):
    def policy(name, direction):
        rule = res("OS::Neutron::QoSMinimumPacketRateRule", policy=ref("policy"), min_kpps=1, direction=direction)
        return hot({"policy": res("OS::Neutron::QoSPolicy"), name: rule})

    for template in (policy("one", "egress"), policy("other", "any"), policy("one", "ingress")):
        stack.apply(template)

    assert stack.check() == {}


def volume_type(name):
    return res("OS::Cinder::VolumeType", name=name)


def profiled(provider):
    profile = res("OS::Octavia::FlavorProfile", provider_name=provider, flavor_data="{}")
    return {"profile": profile, "flavor": res("OS::Octavia::Flavor", flavor_profile=ref("profile"))}


TYPED = {"kind": volume_type("a"), "disk": volume(volume_type=ref("kind"))}
ENCRYPTION = res("OS::Cinder::EncryptedVolumeType", volume_type=ref("kind"), provider="luks")


@pytest.mark.admin
@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (TYPED, {**TYPED, "encryption": ENCRYPTION}, "encryption: disk is in the way"),
        (TYPED, {**TYPED, "kind": res("OS::Cinder::VolumeType", name="a", metadata={"a": "b"})}, "disk is in the way"),
        (
            {"group": res("OS::Neutron::SecurityGroup"), "nic": port(security_groups=[ref("group")])},
            {"group": res("OS::Neutron::SecurityGroup", stateful=False), "nic": port(security_groups=[ref("group")])},
            "group: nic is in the way",
        ),
        (site(subnet={"gateway_ip": "10.64.1.9"})["resources"], site()["resources"], "'gateway_ip: auto'"),
        (profiled("amphora"), profiled("octavia"), "profile: flavor is in the way"),
        (
            {"one": volume_type("a"), "other": volume_type("b")},
            {"one": volume_type("b"), "other": volume_type("a")},
            "other needs what one gives up|one needs what other gives up",
        ),
        (
            {"one": volume_type("a")},
            {"one": volume_type("b") | {"depends_on": "other"}, "other": volume_type("a")},
            "other needs what one gives up",
        ),
    ],
)
def test_what_the_cloud_cannot_do_in_one_update_is_refused_before_any_write(stack, cloud, first, second, said):
    stack.apply(hot(first))
    writes = cloud.writes()

    with pytest.raises(InputError, match=said):
        stack.apply(hot(second))

    assert cloud.writes() == writes


def test_a_heal_names_the_server_to_which_a_volume_was_moved_by_hand(stack, cloud):
    attachment = res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk"))
    stack.apply(hot({"host": server(), "other": server(), "disk": volume(), "attachment": attachment}))
    ids = stack.ids()
    own, other = (f"/servers/{ids[it]}/os-volume_attachments" for it in ("host", "other"))
    cloud.request("compute", "DELETE", f"{own}/{ids['disk']}")
    cloud.until(lambda: cloud.get("volume", ids["disk"])["status"] == "available")
    cloud.request("compute", "POST", other, {"volumeAttachment": {"volumeId": ids["disk"]}})
    cloud.until(lambda: cloud.get("volume", ids["disk"])["status"] == "in-use")

    with pytest.raises(InputError, match=rf"\(on server {ids['other']}\) is in the way"):
        stack.heal()
    cloud.request("compute", "DELETE", f"{other}/{ids['disk']}")
    cloud.until(lambda: cloud.get("volume", ids["disk"])["status"] == "available")


@pytest.mark.parametrize("order", [1, -1], ids=["named later", "named at first"])
def test_a_floating_ip_makes_way_for_one_that_asks_for_its_address_in_other_words(stack, cloud, order):
    plain = {"floating_network": "public", "port_id": ref("nic")}
    naming = plain | {"fixed_ip_address": attr("nic", "fixed_ips", 0, "ip_address")}

    for name, properties in [("one", plain), ("other", naming)][::order]:
        stack.apply(hot({"nic": port(), name: res("OS::Neutron::FloatingIP", **properties)}))

    assert [it["id"] for it in cloud.list("floatingip", port_id=stack.ids()["nic"])] == [stack.ids()[name]]


def test_a_name_follows_the_resource_that_takes_it_over_from_one_that_is_removed(stack, cloud):
    for name in ("old", "new"):
        stack.apply(hot({name: res("OS::Neutron::Net", name=stack.name), "nic": port(network=stack.name)}))

    assert cloud.get("port", stack.ids()["nic"])["network_id"] == stack.ids()["new"]
