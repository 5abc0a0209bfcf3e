"""A server's ports and addresses: which stay, which go, and which are handed over."""

import random

import pytest

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, attr, change, dummy, hot, moved, outputs, port, ref, res, server

lab = pytest.mark.lab

PRIVATE, OTHER, SUBNET = {"network": "private"}, {"network": "heat-net"}, {"subnet": "private-subnet"}
NONE = {"allocate_network": "none"}


def host(*entries, **properties):
    return hot({"host": server(networks=list(entries), **properties)})


def ports_of(stack, cloud, path="host"):
    return {each["id"]: each for each in cloud.list("port", device_id=stack.ids()[path])}


def unplug(stack, cloud, nic):
    cloud.request("compute", "DELETE", f"/servers/{stack.ids()['host']}/os-interface/{nic}")
    cloud.until(lambda: nic not in ports_of(stack, cloud))


def own_network():
    """The lab is shared, so a test that needs a certain address brings its own network."""
    subnet = res("OS::Neutron::Subnet", network=ref("net"), cidr=f"10.{random.randrange(100, 200)}.0.0/24")
    return {"net": res("OS::Neutron::Net"), "sub": subnet}, subnet["properties"]["cidr"].replace("0/24", "50")


@pytest.mark.parametrize(
    ("before", "after", "disruption", "kept"),
    [
        ([PRIVATE], [PRIVATE, OTHER], "none", 1),
        ([PRIVATE], [PRIVATE, PRIVATE], "none", 1),
        ([PRIVATE, OTHER], [OTHER], "restart", 1),
        ([SUBNET], [OTHER, SUBNET], "none", 1),
        ([SUBNET], [OTHER], "restart", 0),
        ([SUBNET], [SUBNET | {"port_extra_properties": {"admin_state_up": False}}], "none", 1),
        ([SUBNET], [SUBNET | {"port_extra_properties": {"mac_address": "FA:16:3E:00:00:09"}}], "restart", 0),
        ([PRIVATE], [PRIVATE | {"tag": "front"}], "restart", 0),
        ([PRIVATE], [PRIVATE | {"fixed_ip": "10.0.2.251"}], "restart", 0),
        ([NONE], [PRIVATE], "none", 0),
    ],
)
def test_an_edit_unplugs_only_what_it_must(stack, cloud, before, after, disruption, kept):
    stack.apply(host(*before))
    old = ports_of(stack, cloud)

    found = change(stack.apply(host(*after)), "host")

    new = ports_of(stack, cloud)
    assert (found.action, found.disruption) == ("update", disruption)
    assert (len(new), len(new.keys() & old.keys())) == (len(after), kept)
    assert len(cloud.leftovers()) == 1 + len(after)
    assert actions(stack.plan(host(*after))) == stack.check() == {}


@lab
def test_spelling_out_what_holds_is_no_change(stack, cloud):
    stack.apply(host(PRIVATE, OTHER))
    [address] = cloud.get("server", stack.ids()["host"])["addresses"]["private"]
    fixed = {"fixed_ip": address["addr"]}

    for entry in ({"uuid": "private"}, SUBNET, PRIVATE | SUBNET, PRIVATE | fixed, SUBNET | fixed):
        assert actions(stack.plan(host(entry, OTHER))) == {}
    assert actions(stack.plan(host(OTHER, PRIVATE))) == {}


@lab
def test_an_owned_port_follows_its_entry_and_goes_with_it(stack, cloud):
    extras = {"allowed_address_pairs": [{"ip_address": "10.9.0.0/24"}], "value_specs": {"description": "mine"}}
    stack.apply(host(SUBNET | {"port_extra_properties": extras, "tag": "front"}))
    [made] = ports_of(stack, cloud).values()
    assert (made["name"], made["description"], len(made["allowed_address_pairs"])) == ("host-port-0", "mine", 1)

    stack.apply(host(SUBNET | {"tag": "front"}, OTHER | {"tag": "back"}))
    both = ports_of(stack, cloud)
    assert (len(both), both[made["id"]]["allowed_address_pairs"]) == (2, [])

    stack.apply(host(NONE))
    assert [cloud.get("port", each) for each in both] == [None, None]


@lab
def test_an_owned_port_goes_even_if_its_server_went_first(stack, cloud):
    stack.apply(host(SUBNET))
    [owned] = ports_of(stack, cloud)
    cloud.delete("server", stack.ids()["host"])

    stack.destroy()

    assert cloud.get("port", owned) is None


@pytest.mark.parametrize("fault", [{"status": 400}, {"ends_in_error": True}])
def test_an_owned_port_goes_though_the_create_failed(stack, cloud, sandbox, fault):
    sandbox.inject(Fault(method="POST", path="/servers", **fault))
    with pytest.raises(OperationFailed):
        stack.apply(host(SUBNET))

    stack.destroy()

    assert cloud.leftovers() == []


def test_a_server_must_name_one_of_several_networks(stack):
    with pytest.raises(OperationFailed, match="Multiple possible networks"):
        stack.apply(host())


@lab
def test_a_replaced_port_is_plugged_into_the_same_server(stack, cloud):
    template = hot({"nic": port(replacement_policy="REPLACE_ALWAYS"), "host": server(networks=[{"port": ref("nic")}])})
    stack.apply(template)

    plan = stack.apply(template)

    assert actions(plan) == {"nic": "replace", "host": "update"}
    assert change(plan, "host").disruption == "restart"
    assert list(ports_of(stack, cloud)) == [stack.ids()["nic"]]


@lab
def test_a_check_tells_a_detached_port_from_a_deleted_one(stack, cloud):
    stack.apply(hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}, OTHER])}))
    ids = stack.ids()
    unplug(stack, cloud, ids["nic"])
    assert stack.check() == {"host": "drifted"}
    stack.heal()
    assert ids["nic"] in ports_of(stack, cloud)

    unplug(stack, cloud, ids["nic"])
    cloud.delete("port", ids["nic"])
    assert stack.check() == {"nic": "missing"}
    stack.heal()

    assert moved(ids, stack.ids()) == {"nic"}
    assert stack.ids()["nic"] in ports_of(stack, cloud)


def test_a_server_that_lost_its_own_port_gets_another(stack, cloud):
    stack.apply(host(PRIVATE))
    unplug(stack, cloud, *ports_of(stack, cloud))
    assert stack.check() == {"host": "drifted"}

    stack.heal()

    assert len(ports_of(stack, cloud)) == 1


@lab
@pytest.mark.parametrize("by", ["port", "network", "subnet"])
def test_an_address_is_handed_over_and_back(stack, cloud, by):
    network, address = own_network()
    entry = {
        "port": {"port": ref("nic")},
        "network": {"network": ref("net"), "fixed_ip": address},
        "subnet": {"subnet": ref("sub"), "fixed_ip": address},
    }[by]
    if by == "port":
        network["nic"] = port(network=ref("net"), fixed_ips=[{"ip_address": address}])

    def template(script, fail=False):
        gate = dummy(value=ref("host"), fail=fail)
        return hot({**network, "host": server(networks=[entry], user_data=script), "gate": gate})

    def addresses():
        return [held["ip_address"] for each in ports_of(stack, cloud).values() for held in each["fixed_ips"]]

    stack.apply(template("one"))
    before = stack.ids()

    with pytest.raises(OperationFailed):
        stack.apply(template("two", fail=True), rollback=True)
    assert (stack.ids()["host"], addresses()) == (before["host"], [address])

    assert change(stack.apply(template("two")), "host").order == "new first"
    assert stack.ids()["host"] != before["host"]
    assert (addresses(), stack.check()) == ([address], {})


def test_two_servers_swap_their_ports(stack, cloud):
    def template(first, second):
        hosts = {name: server(networks=[{"port": ref(nic)}]) for name, nic in (("a", first), ("b", second))}
        return hot({"x": port(), "y": port(), **hosts})

    stack.apply(template("x", "y"))
    ids = stack.ids()

    stack.apply(template("y", "x"))

    assert [list(ports_of(stack, cloud, name)) for name in "ab"] == [[ids["y"]], [ids["x"]]]


@lab
def test_a_floating_ip_follows_the_entry_that_names_it(stack, cloud):
    floating = res("OS::Neutron::FloatingIP", floating_network="public")

    def template(entry, script="one", fail=False):
        host = server(networks=[SUBNET | entry], user_data=script)
        return hot({"ip": floating, "host": host, "gate": dummy(value=attr("host", "first_address"), fail=fail)})

    def points_at():
        return cloud.get("floatingip", stack.ids()["ip"])["port_id"]

    named = {"floating_ip": ref("ip")}
    stack.apply(template(named))
    [first] = ports_of(stack, cloud)
    with pytest.raises(OperationFailed):
        stack.apply(template(named, "two", fail=True), rollback=True)
    assert points_at() == first

    stack.apply(template(named, "two"))
    assert points_at() in ports_of(stack, cloud).keys() - {first}

    assert change(stack.apply(template({}, "two")), "host").disruption == "restart"
    assert points_at() is None


def test_an_address_that_was_never_asked_for_is_handed_over_and_back(stack, cloud):
    def addresses():
        return [held["ip_address"] for each in ports_of(stack, cloud).values() for held in each["fixed_ips"]]

    stack.apply(host(PRIVATE))
    [address] = addresses()
    resources = {"host": server(networks=[PRIVATE | {"fixed_ip": address}], user_data="new")}
    with pytest.raises(OperationFailed, match="gate"):
        stack.apply(hot({**resources, "gate": dummy(value=ref("host"), fail=True)}), rollback=True)
    assert addresses() == [address]

    stack.apply(hot(resources))

    assert (addresses(), stack.check(), actions(stack.plan(hot(resources)))) == ([address], {}, {})


def test_only_a_floating_ip_that_was_there_first_leads_its_fixed_address(stack):
    def floating(**properties):
        return res("OS::Neutron::FloatingIP", floating_network="public", **properties)

    resources = {
        "early": floating(),
        "nic": port(),
        "host": server(networks=[SUBNET | {"floating_ip": ref("early")}, {"port": ref("nic")}]),
        "late": {**floating(port_id=ref("nic")), "depends_on": "host"},
    }
    read = outputs(addresses=attr("host", "addresses", "private"), networks=attr("host", "networks", "private"))

    stack.apply(hot(resources, outputs=read))

    addresses, networks = stack.outputs()["addresses"], stack.outputs()["networks"]
    assert [each["OS-EXT-IPS:type"] for each in addresses] == ["floating", "fixed", "fixed", "floating"]
    assert networks == [addresses[place]["addr"] for place in (1, 2, 0, 3)]


def test_a_server_heals_under_a_floating_ip_that_found_its_port_by_position(stack):
    floating = res(
        "OS::Neutron::FloatingIP", floating_network="public", port_id=attr("host", "addresses", "private", 0, "port")
    )
    stack.apply(hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}]), "ip": floating}))
    before = stack.ids()

    stack.heal("host")

    assert (moved(before, stack.ids()), stack.check()) == ({"host"}, {})
