"""Routers, their interfaces, and floating IPs."""

import pytest

from stoker import InputError, OperationFailed
from tests.support import actions, attr, change, dummy, hot, moved, port, ref, res, server

lab = pytest.mark.lab

ROUTER = res("OS::Neutron::Router", external_gateway_info={"network": "public"})
INTERFACE = res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet"))


def floating_ip(**properties):
    return res("OS::Neutron::FloatingIP", floating_network="public", **properties)


def association(ip="ip", to="port"):
    return res("OS::Neutron::FloatingIPAssociation", floatingip_id=ref(ip), port_id=ref(to))


def own_port(address="10.63.0.20", **properties):
    return port(network=ref("net"), fixed_ips=[{"ip_address": address}], **properties)


def routed(**resources):
    """A network with a way out and a port. None leaves a resource out."""
    given = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.63.0.0/24"),
        "router": ROUTER,
        "interface": INTERFACE,
        "port": own_port(),
        "ip": floating_ip(port_id=ref("port")),
        **resources,
    }
    return hot({name: resource for name, resource in given.items() if resource})


def failing_after(name):
    return {**dummy(fail=True), "depends_on": name}


def leads_to(stack, cloud, ip="ip"):
    ids = stack.ids()
    target = cloud.get("floatingip", ids[ip])["port_id"]
    return next((path for path, each in ids.items() if each == target), target)


@pytest.mark.parametrize(
    "resources",
    [
        {},
        {"ip": floating_ip(port_id=attr("host", "addresses", ref("net"), 0, "port"))},
    ],
    ids=["a port", "a server's port"],
)
def test_a_floating_ip_waits_for_the_interfaces_on_its_own_network_alone(stack, resources):
    others = {
        "far": res("OS::Neutron::Net"),
        "far_subnet": res("OS::Neutron::Subnet", network=ref("far"), cidr="10.64.0.0/24"),
        "far_interface": res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("far_subnet")),
        "host": server(networks=[{"network": ref("net")}]),
        "port": port(network=ref("net"), fixed_ips=[]),
    }
    stack.apply(routed(**others, **resources))
    needs = {resource.path: set(resource.needs) for resource in stack.show().resources}
    assert needs["ip"] & {"interface", "far_interface"} == {"interface"}
    assert needs["port"] == {"net", "subnet"}


@lab
@pytest.mark.parametrize(
    "edit",
    [own_port("10.63.0.21"), own_port(mac_address="fa:16:3e:63:00:01")],
    ids=["a new address", "a new port with the old address"],
)
def test_a_floating_ip_follows_its_port(stack, cloud, edit):
    stack.apply(routed())
    before = stack.ids()
    stack.apply(routed(port=edit))
    assert (leads_to(stack, cloud), stack.ids()["ip"], stack.check()) == ("port", before["ip"], {})


@lab
def test_a_floating_ip_goes_back_to_the_old_port_on_rollback(stack, cloud):
    stack.apply(routed())
    before = stack.ids()
    with pytest.raises(OperationFailed):
        stack.apply(routed(port=own_port(mac_address="fa:16:3e:63:00:02"), later=failing_after("ip")), rollback=True)
    assert (leads_to(stack, cloud), stack.ids(), stack.check()) == ("port", before, {})


@lab
def test_a_replaced_router_takes_over_the_interface_and_the_floating_ips(stack, cloud):
    stack.apply(routed())
    before = stack.ids()
    assert change(stack.heal("router"), "interface").disruption == "restart"
    assert moved(before, stack.ids()) == {"router", "interface"}
    assert cloud.get("floatingip", before["ip"])["router_id"] == stack.ids()["router"]


@lab
def test_a_renamed_interface_is_not_undone_by_its_old_self(stack, cloud):
    stack.apply(routed())
    stack.apply(routed(interface=None, renamed=INTERFACE))
    assert (leads_to(stack, cloud), stack.check()) == ("port", {})


@pytest.mark.parametrize(
    "edit",
    [
        {"interface": None, "new": INTERFACE},
        {"other": ROUTER, "interface": None, "new": res(INTERFACE["type"], router=ref("other"), subnet=ref("subnet"))},
        {"link": None, "new": association()},
    ],
    ids=["an interface is renamed", "an interface is moved", "an association is renamed"],
)
def test_a_rollback_leaves_the_old_attachment_in_force(stack, cloud, edit):
    linked = {"ip": floating_ip(), "link": association()}
    stack.apply(routed(**linked))
    before = stack.ids()
    with pytest.raises(OperationFailed) as caught:
        stack.apply(routed(**linked | edit, later=failing_after("new")), rollback=True)
    assert [failure.path for failure in caught.value.failures] == ["later"]
    assert (leads_to(stack, cloud), stack.ids(), stack.check()) == ("port", before, {})


@lab
def test_a_lost_interface_is_made_again(stack, cloud):
    stack.apply(routed(ip=None))
    ids = stack.ids()
    cloud.request("network", "PUT", f"/routers/{ids['router']}/remove_router_interface", {"subnet_id": ids["subnet"]})
    assert stack.check() == {"interface": "missing"}
    assert actions(stack.heal()) == {"interface": "create"}
    assert stack.check() == {}


@lab
def test_an_interface_that_someone_else_made_is_neither_adopted_nor_removed(stack, cloud):
    with pytest.raises(OperationFailed, match="already has a port"):
        stack.apply(hot({"interface": res(INTERFACE["type"], router="router1", subnet="private-subnet")}))
    stack.destroy()
    on_router = cloud.list("port", device_id=cloud.id_of("router", "router1"))
    assert cloud.id_of("network", "private") in {each["network_id"] for each in on_router}


@lab
def test_an_interface_does_not_take_along_a_port_that_is_kept(stack):
    stack.apply(routed(ip=None, interface=res(INTERFACE["type"], router=ref("router"), port=ref("port"))))
    ids = stack.ids()
    assert (ids["interface"], stack.check()) == (f"{ids['router']}:port_id={ids['port']}", {})
    with pytest.raises(InputError, match="deletes a port along with"):
        stack.plan(routed(ip=None, interface=None))


@pytest.mark.parametrize("mac", [{}, {"mac_address": "fa:16:3e:63:00:03"}])
def test_the_port_of_an_interface_can_be_replaced(stack, mac):
    interface = res(INTERFACE["type"], router=ref("router"), port=ref("port"))
    stack.apply(routed(ip=None, interface=interface, port=own_port("10.63.0.1", **mac)))
    before = stack.ids()
    stack.heal("port", delete_first=[] if mac else ["port"])
    assert (moved(before, stack.ids()), stack.check()) == ({"port", "interface"}, {})


@lab
def test_a_port_keeps_its_floating_ip_however_the_template_words_it(stack, cloud):
    def on_private(**resources):
        stack.apply(hot({"port": port(), **resources}))
        return leads_to(stack, cloud, "ip" if "ip" in resources else "renamed"), stack.check()

    assert on_private(ip=floating_ip(port_id=ref("port"))) == ("port", {})
    assert on_private(ip=floating_ip(), link=association()) == ("port", {})
    assert on_private(ip=floating_ip(), renamed_link=association()) == ("port", {})
    assert on_private(ip=floating_ip(port_id=ref("port"))) == ("port", {})
    assert on_private(renamed=floating_ip(port_id=ref("port"))) == ("port", {})
    assert on_private(renamed=floating_ip()) == (None, {})


@lab
def test_two_ports_can_swap_their_floating_ips(stack, cloud):
    ends = {"a": port(), "b": port(), "one": floating_ip(), "two": floating_ip()}
    stack.apply(hot({**ends, "first": association("one", "a"), "second": association("two", "b")}))
    plan = stack.apply(hot({**ends, "first": association("two", "a"), "second": association("one", "b")}))
    assert actions(plan) == {"first": "update", "second": "update"}
    assert (leads_to(stack, cloud, "one"), leads_to(stack, cloud, "two")) == ("b", "a")


@lab
def test_an_association_that_was_undone_by_hand_is_made_again(stack, cloud):
    stack.apply(hot({"port": port(), "ip": floating_ip(), "link": association()}))
    cloud.update("floatingip", stack.ids()["ip"], port_id=None)
    assert stack.check() == {"link": "drifted"}
    stack.heal()
    assert leads_to(stack, cloud) == "port"


def test_a_change_that_neutron_cannot_make_is_refused_by_the_plan(stack):
    stack.apply(hot({"ip": floating_ip(dns_name="a", dns_domain="a.test.")}))
    with pytest.raises(InputError, match="dns_name"):
        stack.plan(hot({"ip": floating_ip(dns_name="b", dns_domain="a.test.")}))
