"""What all Neutron types share, and networks, subnets and ports."""

import json

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import Stack, actions, attr, change, dummy, hot, moved, outputs, port, ref, res

lab = pytest.mark.lab


def neutron(kind, **properties):
    return res(f"OS::Neutron::{kind}", **properties)


def subnet(**properties):
    return neutron("Subnet", **{"network": ref("net"), "cidr": "10.61.0.0/24", **properties})


def on_net(sections=None, **resources):
    return hot({"net": neutron("Net"), "subnet": subnet(), **resources}, **(sections or {}))


def own_port(*addresses, **properties):
    return port(network=ref("net"), fixed_ips=[{"ip_address": each} for each in addresses], **properties)


def addresses(cloud, port_id):
    return [entry["ip_address"] for entry in cloud.get("port", port_id)["fixed_ips"]]


EVERYTHING = {
    "net": neutron("Net", tags=["b", "a"], dns_domain="a.test.", value_specs={"mtu": "1400", "description": "mine"}),
    "subnet": subnet(
        cidr="10.61.0.9/24",
        dns_nameservers=["10.61.0.9", "10.61.0.8"],
        host_routes=[{"destination": f"10.{n}.0.0/16", "nexthop": "10.61.0.2"} for n in (9, 8)],
    ),
    "six": subnet(cidr="FD00:61:0::/64", ip_version=6, ipv6_address_mode="slaac", ipv6_ra_mode="slaac"),
    "group": neutron(
        "SecurityGroup",
        description="mine",
        rules=[
            {"protocol": 6, "port_range_min": 1, "port_range_max": 65535, "remote_ip_prefix": "0.0.0.0/0"},
            {"protocol": "icmp", "ethertype": "IPv6", "remote_mode": "remote_group_id"},
        ],
    ),
    "rule": neutron("SecurityGroupRule", security_group=ref("group"), protocol="udp"),
    "port": own_port(
        "10.61.0.20",
        mac_address="FA-16-3E-61-00-0A",
        security_groups=[ref("group"), "default"],
        allowed_address_pairs=[{"ip_address": "10.61.0.64/26"}, {"ip_address": "10.61.0.30"}],
    ),
    "router": neutron("Router", external_gateway_info={"network": "public"}),
    "interface": neutron("RouterInterface", router=ref("router"), subnet=ref("subnet")),
    "ip": neutron("FloatingIP", floating_network="public"),
    "link": neutron("FloatingIPAssociation", floatingip_id=ref("ip"), port_id=ref("port")),
}


@lab
def test_what_neutron_respells_or_fills_in_is_no_change_and_no_drift_and_shows_no_token(stack):
    shown = outputs(
        **{name: attr(name, "show") for name in EVERYTHING},
        of_port=[attr("port", "network"), attr("port", "subnets")],
        address=attr("port", "fixed_ips", 0, "ip_address"),
        subnets=attr("net", "subnets"),
    )
    template = hot(EVERYTHING, outputs=shown)
    stack.apply(template)
    assert stack.check() == {}
    assert actions(stack.plan(template)) == {}
    ids, values = stack.ids(), stack.outputs()
    assert "stoker:" not in json.dumps(values)
    assert (values["net"]["description"], values["net"]["mtu"], values["address"]) == ("mine", 1400, "10.61.0.20")
    assert values["router"]["name"].startswith(f"{stack.name}-router-")
    assert set(values["subnets"]) == {ids["subnet"], ids["six"]}
    assert ids["interface"] == f"{ids['router']}:subnet_id={ids['subnet']}"


def test_a_plain_object_costs_one_write_for_each_step_and_one_read_to_plan_a_change(stack, sandbox):
    stack.apply(hot({"router": neutron("Router", name="a")}))
    stack.apply(hot({"router": neutron("Router", name="b")}))
    stack.destroy()
    extensions, quota, *calls = sandbox.calls
    assert (extensions.path, "/quotas/" in quota.path) == ("/extensions", True)
    assert [call.method for call in calls] == ["POST", "GET", "PUT", "GET", "DELETE"]


@pytest.mark.parametrize("fault", [{"lose_reply": True}, {"status": 500}])
@pytest.mark.parametrize(
    "path",
    [
        "/networks",
        "/subnets",
        "/ports",
        "/routers",
        "/floatingips",
        "/security-groups",
        "/security-group-rules",
        "/*/add_router_interface",
        "/floatingips/*",
        "/*/tags",
    ],
)
def test_an_unanswered_write_leaves_no_twin(stack, sandbox, path, fault):
    sandbox.inject(Fault(method="P*", path=path, **fault))
    stack.apply(hot(EVERYTHING))
    assert stack.check() == {}


def test_without_room_for_a_token_an_object_that_was_there_before_is_not_adopted(stack, sandbox, cloud):
    fields = {"name": "web", "description": "x" * 255}
    theirs = cloud.create("security_group", **fields)["id"]
    sandbox.inject(Fault(method="POST", lose_reply=True))
    stack.apply(hot({"group": neutron("SecurityGroup", **fields)}))
    ours = stack.ids()["group"]
    assert ours != theirs
    assert {each["id"] for each in cloud.list("security_group", **fields)} == {ours, theirs}
    cloud.delete("security_group", theirs)


@pytest.mark.parametrize(
    ("resource", "said"),
    [
        (neutron("Net", value_specs={"shared": True}), "'shared' is not allowed in value_specs"),
        (port(no_fixed_ips=True, fixed_ips=[{"subnet": "private-subnet"}]), "cannot be given together"),
        (neutron("Subnet", network="private"), "either 'cidr' or 'subnetpool'"),
        (subnet(prefixlen=24), "cannot be given together"),
        (subnet(ipv6_ra_mode="slaac"), "only for IPv6"),
        (subnet(ip_version=6, ipv6_ra_mode="slaac", ipv6_address_mode="dhcpv6-stateful"), "must be equal"),
        (subnet(gateway_ip="first"), "must be an IP address"),
        (neutron("Router", ha=True, distributed=True), "cannot be given together"),
        (neutron("Router", l3_agent_ids=["a", "b"]), "more than one agent"),
        (neutron("RouterInterface", router="router1"), "either 'subnet' or 'port'"),
        (neutron("RouterInterface", router="router1", subnet="a", port="b"), "cannot be given together"),
        (neutron("FloatingIP", floating_network="public", fixed_ip_address="10.0.0.9"), "needs 'port_id'"),
        (neutron("SecurityGroup", name="default"), "cannot be named"),
        (neutron("SecurityGroup", rules=[{"protocol": "256"}]), "from 0 to 255"),
        (neutron("SecurityGroupRule", security_group="default", port_range_min=2, port_range_max=1), "not be above"),
    ],
)
def test_properties_that_contradict_each_other_are_refused(stack, resource, said):
    with pytest.raises(InputError, match=said):
        stack.plan(hot({"net": neutron("Net"), "it": resource}))


REMOVABLE = {
    "network": ("Net", {}, {"name": "n", "dns_domain": "a.test.", "port_security_enabled": False, "tags": ["a"]}),
    "subnet": (
        "Subnet",
        {"network": ref("net"), "cidr": "10.62.0.0/24"},
        {
            "gateway_ip": "10.62.0.254",
            "allocation_pools": [{"start": "10.62.0.1", "end": "10.62.0.9"}],
            "dns_nameservers": ["10.62.0.2"],
            "host_routes": [{"destination": "10.9.0.0/16", "nexthop": "10.62.0.2"}],
            "enable_dhcp": False,
        },
    ),
    "port": (
        "Port",
        {"network": ref("net")},
        {"security_groups": [], "port_security_enabled": False, "dns_name": "a", "admin_state_up": False},
    ),
    "router": ("Router", {}, {"external_gateway_info": {"network": "public"}, "tags": ["a"]}),
    "security_group": ("SecurityGroup", {}, {"description": "mine", "stateful": False}),
}


@lab
@pytest.mark.parametrize("kind", REMOVABLE)
def test_a_property_is_set_in_place_and_goes_back_to_its_default_when_removed(stack, cloud, kind):
    name, least, more = REMOVABLE[kind]

    def apply(**properties):
        plan = stack.apply(hot({"net": neutron("Net"), "it": neutron(name, **least, **properties)}))
        live = cloud.get(kind, stack.ids()["it"])
        assert stack.check() == {}
        return actions(plan)["it"], {key: live[key] for key in more}

    _, fresh = apply()
    action, edited = apply(**more)
    assert action == "update"
    assert all(edited[key] != fresh[key] for key in more)
    assert apply() == ("update", fresh | {"description": ""} if "description" in more else fresh)


@lab
@pytest.mark.parametrize(("name", "empty"), [("gateway_ip", None), ("allocation_pools", [])])
def test_what_a_subnet_was_made_with_is_emptied_when_removed(stack, cloud, name, empty):
    given = REMOVABLE["subnet"][1] | REMOVABLE["subnet"][2]
    for properties in (given, {key: value for key, value in given.items() if key != name}):
        stack.apply(hot({"net": neutron("Net"), "it": neutron("Subnet", **properties)}))

    assert (cloud.get("subnet", stack.ids()["it"])[name], stack.check()) == (empty, {})


@lab
def test_value_specs_that_only_a_create_can_set_are_not_sent_again(stack, cloud):
    for mtu in (1400, 1300):
        stack.apply(hot({"net": neutron("Net", value_specs={"mtu": mtu, "vlan_transparent": False})}))
    assert cloud.get("network", stack.ids()["net"])["mtu"] == 1300


@lab
def test_drift_is_mended_in_place_and_what_others_filled_in_survives(stack, cloud):
    stack.apply(on_net(port=own_port("10.61.0.20", name="p", security_groups=[])))
    ids = stack.ids()
    cloud.update("subnet", ids["subnet"], dns_nameservers=["10.61.0.2"])
    cloud.update("port", ids["port"], name="q", fixed_ips=[{"ip_address": "10.61.0.21"}], device_id="theirs")
    assert stack.check() == {"subnet": "drifted", "port": "drifted"}
    assert actions(stack.heal()) == {"subnet": "update", "port": "update"}
    assert (stack.check(), stack.ids(), addresses(cloud, ids["port"])) == ({}, ids, ["10.61.0.20"])
    assert cloud.get("port", ids["port"])["device_id"] == "theirs"


@lab
@pytest.mark.parametrize(("gateway", "live"), [("", None), (None, None), ("auto", "10.61.0.1")])
def test_an_empty_gateway_means_none(stack, gateway, live):
    stack.apply(on_net({"outputs": outputs(it=attr("subnet", "gateway_ip"))}, subnet=subnet(gateway_ip=gateway)))
    assert (stack.outputs(), stack.check()) == ({"it": live}, {})


@lab
def test_empty_fixed_ips_leave_the_choice_to_neutron_and_empty_groups_mean_none(stack, cloud):
    stack.apply(on_net(port=own_port(security_groups=[]), bare=own_port(no_fixed_ips=True)))
    live, bare = (cloud.get("port", stack.ids()[name]) for name in ("port", "bare"))
    assert (len(live["fixed_ips"]), live["security_groups"]) == (1, [])
    assert (bare["fixed_ips"], len(bare["security_groups"])) == ([], 1)


@lab
def test_spelling_out_what_already_holds_is_no_change(stack, cloud):
    stack.apply(on_net(port=own_port()))
    live = cloud.get("port", stack.ids()["port"])
    for entry in ({"subnet_id": ref("subnet")}, {"ip_address": live["fixed_ips"][0]["ip_address"]}):
        spelled = neutron("Port", network_id=ref("net"), fixed_ips=[entry], mac_address=live["mac_address"].upper())
        assert actions(stack.apply(on_net(port=spelled, subnet=subnet(gateway_ip="10.61.0.1")))) == {}


def test_renaming_a_port_leaves_its_address_known(stack):
    reader = dummy(value=attr("port", "fixed_ips", 0, "ip_address"))
    stack.apply(on_net(port=own_port(name="a"), reader=reader))
    assert actions(stack.apply(on_net(port=own_port(name="b"), reader=reader))) == {"port": "update"}


@pytest.mark.parametrize(
    ("edit", "action", "disruption"),
    [
        (own_port("10.61.0.20", "10.61.0.10"), "update", "none"),
        (own_port("10.61.0.21"), "update", "restart"),
        (own_port(no_fixed_ips=True), "update", "restart"),
        (own_port("10.61.0.20", admin_state_up=False), "update", "restart"),
        (own_port("10.61.0.20", mac_address="fa:16:3e:61:00:01"), "replace", "restart"),
    ],
)
def test_a_port_is_disrupted_when_it_loses_an_address_or_its_traffic(stack, edit, action, disruption):
    stack.apply(on_net(port=own_port("10.61.0.20")))
    planned = change(stack.apply(on_net(port=edit)), "port")
    assert (planned.action, planned.disruption, stack.check()) == (action, disruption, {})


@lab
def test_an_added_address_comes_after_those_that_readers_know(stack):
    sections = {"outputs": outputs(first=attr("port", "fixed_ips", 0, "ip_address"))}
    stack.apply(on_net(sections, port=own_port("10.61.0.20")))
    stack.apply(on_net(sections, port=own_port("10.61.0.10", "10.61.0.20")))
    assert stack.outputs() == {"first": "10.61.0.20"}


@lab
def test_an_address_that_slaac_adds_is_no_change_and_moves_no_other(stack):
    def apply(edit):
        plan = stack.apply(on_net({"outputs": first}, six=EVERYTHING["six"], port=edit))
        return actions(plan).get("port"), stack.outputs()["it"]

    first = outputs(it=attr("port", "fixed_ips", 0, "ip_address"))
    _, chosen = apply(own_port())
    assert apply(own_port(chosen)) == (None, chosen)
    other = "10.61.0.21" if chosen == "10.61.0.20" else "10.61.0.20"
    assert apply(own_port(other)) == ("update", other)


@lab
def test_a_port_that_is_always_replaced_hands_over_its_address_and_its_readers_stay(stack, cloud):
    template = on_net(
        port=own_port("10.61.0.20", name="p", replacement_policy="REPLACE_ALWAYS"),
        reader=dummy(value={"list_join": [" ", [attr("port", "name"), attr("port", "fixed_ips", 0, "ip_address")]]}),
    )
    stack.apply(template)
    before = stack.ids()
    assert actions(stack.apply(template)) == {"port": "replace"}
    assert moved(before, stack.ids()) == {"port"}
    assert addresses(cloud, stack.ids()["port"]) == ["10.61.0.20"]


@lab
@pytest.mark.parametrize(
    "resources",
    [
        {"port": own_port("10.61.0.20", mac_address="fa:16:3e:61:00:01", value_specs={"bogus": 1})},
        {
            "port": own_port("10.61.0.20", mac_address="fa:16:3e:61:00:01"),
            "later": {**dummy(fail=True), "depends_on": "port"},
        },
    ],
    ids=["the new port fails", "a later step fails"],
)
def test_a_port_takes_its_address_back(stack, cloud, resources):
    stack.apply(on_net(port=own_port("10.61.0.20")))
    before = stack.ids()
    with pytest.raises(OperationFailed):
        stack.apply(on_net(**resources), rollback=True)
    assert (stack.ids(), addresses(cloud, before["port"])) == (before, ["10.61.0.20"])


@lab
@pytest.mark.parametrize(
    "unique",
    [own_port("10.61.0.20"), own_port(mac_address="fa:16:3e:61:00:02"), subnet(cidr="10.62.0.0/24")],
    ids=["address", "mac", "cidr"],
)
def test_what_holds_something_unique_can_be_renamed_and_replaced(stack, unique):
    stack.apply(on_net(old=unique))
    assert actions(stack.apply(on_net(new=unique))) == {"old": "delete", "new": "create"}
    before = stack.ids()
    stack.heal("new")
    assert (moved(before, stack.ids()), stack.check()) == ({"new"}, {})


@lab
def test_a_subnet_is_replaced_along_with_the_ports_on_it(stack):
    stack.apply(on_net(port=port(network=ref("net"), fixed_ips=[{"subnet": ref("subnet")}])))
    before = stack.ids()
    stack.heal("subnet", "port")
    assert (moved(before, stack.ids()), stack.check()) == ({"subnet", "port"}, {})


def test_an_external_object_is_read_and_never_written(stack, cloud):
    stack.apply(hot(EVERYTHING))
    ids, twin = stack.ids(), Stack(stack.stoker, stack.folder)
    borrowed = {name: {"type": each["type"], "external_id": ids[name]} for name, each in EVERYTHING.items()}
    writes = cloud.writes()
    twin.apply(hot(borrowed, outputs=outputs(cidr=attr("subnet", "cidr"))))
    assert (twin.outputs(), twin.check()) == ({"cidr": "10.61.0.0/24"}, {})
    twin.destroy()
    assert cloud.writes() == writes


@pytest.mark.parametrize(
    ("kind", "name"),
    [("floatingip", "ip"), ("port", "port"), ("security_group_rule", "rule")],
)
def test_a_lost_object_is_made_again_and_its_readers_follow(stack, cloud, kind, name):
    stack.apply(hot(EVERYTHING))
    cloud.delete(kind, stack.ids()[name])
    assert stack.check()[name] == "missing"
    assert actions(stack.heal())[name] == "create"
    assert stack.check() == {}


@pytest.mark.lab
def test_empty_allocation_pools_mean_the_whole_range(stack):
    def template(**properties):
        subnet = res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24", **properties)
        return hot({"net": res("OS::Neutron::Net"), "sub": subnet})

    stack.apply(template(allocation_pools=[]))

    assert stack.check() == actions(stack.plan(template())) == {}


@pytest.mark.lab
def test_value_specs_win_over_the_properties_of_a_port(stack, cloud):
    specs = {"port_security_enabled": "false", "admin_state_up": False}
    readers = {name: dummy(value=attr("nic", name)) for name in specs}
    template = hot({"nic": port(value_specs=specs), **readers}, outputs=outputs(up=attr("admin_state_up", "output")))
    stack.apply(template)
    assert (stack.outputs(), stack.check(), actions(stack.plan(template))) == ({"up": "False"}, {}, {})

    cloud.update("port", stack.ids()["nic"], port_security_enabled=True)
    assert stack.check() == {"nic": "drifted"}
    stack.heal()

    assert cloud.get("port", stack.ids()["nic"])["port_security_enabled"] is False
