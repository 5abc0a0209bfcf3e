"""A check sees a change to what filters or steers traffic, even where the template sets nothing."""

import pytest

from tests.promises.test_obstacles import NIC, ROUTE, site
from tests.support import Stack, actions, hot, port, ref, res, server

pytestmark = pytest.mark.lab

ADDED = {"destination": "10.80.0.0/24", "nexthop": "10.64.1.77"}


def add_route(stack, cloud, route=ADDED):
    router = stack.ids()["router"]
    cloud.update("router", router, routes=[*cloud.get("router", router)["routes"], route])


def destinations(stack, cloud):
    return sorted(it["destination"] for it in cloud.get("router", stack.ids()["router"])["routes"])


def only_finding(stack):
    [finding] = stack.stoker.check(stack.name)
    return finding


def test_a_route_beside_the_declared_ones_is_named_and_removed(stack, cloud):
    stack.apply(site(route=ROUTE))
    add_route(stack, cloud)

    finding = only_finding(stack)

    assert finding.path == "router"
    assert "10.80.0.0/24 via 10.64.1.77" in finding.detail
    assert "10.70.0.0" not in finding.detail
    assert actions(stack.heal()) == {"router": "update"}
    assert (destinations(stack, cloud), stack.check()) == (["10.70.0.0/24"], {})


def test_a_route_on_a_router_that_declares_none_is_named_and_left(stack, cloud):
    stack.apply(site())
    add_route(stack, cloud)

    assert "10.80.0.0/24" in only_finding(stack).detail
    plan = stack.heal()

    assert (actions(plan), destinations(stack, cloud)) == ({}, ["10.80.0.0/24"])
    assert "others may rely on that" in plan.warnings[0].message
    cloud.update("router", stack.ids()["router"], routes=[])


def test_another_stacks_route_to_its_own_port_is_no_drift(stack, stoker, tmp_path):
    stack.apply(site(route=ROUTE))
    ids, other = stack.ids(), Stack(stoker, tmp_path / "other")
    hop = port(network=ids["net"], fixed_ips=[{"ip_address": ADDED["nexthop"]}])
    other.apply(hot({"hop": hop, "route": res("OS::Neutron::ExtraRoute", router_id=ids["router"], **ADDED)}))

    findings = stack.check()
    other.destroy()

    assert findings == {}


@pytest.mark.parametrize(
    ("path", "kind", "fields"),
    [
        ("subnet", "subnet", {"host_routes": [ADDED]}),
        ("nic", "port", {"allowed_address_pairs": [{"ip_address": "10.80.0.0/24"}]}),
        ("nic", "port", {"security_groups": []}),
    ],
)
def test_a_setting_that_others_may_rely_on_is_named_and_left(stack, cloud, path, kind, fields):
    stack.apply(site(routed=False, nic=NIC))
    cloud.update(kind, stack.ids()[path], **fields)

    finding = only_finding(stack)
    plan = stack.heal()

    assert (finding.path, actions(plan)) == (path, {})
    assert all(name in text for name in fields for text in (finding.detail, plan.warnings[0].message))


def test_a_gateway_that_was_set_by_hand_is_named_and_one_that_a_resource_sets_is_not(stack, cloud):
    gateway = res("OS::Neutron::RouterGateway", router_id=ref("other"), network="public")
    stack.apply(hot({name: res("OS::Neutron::Router") for name in ("router", "other")} | {"gateway": gateway}))
    public = {"network_id": cloud.id_of("network", "public")}
    cloud.update("router", stack.ids()["router"], external_gateway_info=public)

    assert stack.check() == {"router": "drifted"}


def test_port_security_that_was_switched_off_is_switched_on_again(stack, cloud):
    stack.apply(site(routed=False, nic=NIC))
    ids = stack.ids()
    cloud.update("port", ids["nic"], port_security_enabled=False, security_groups=[])
    cloud.update("network", ids["net"], port_security_enabled=False)

    assert actions(stack.heal()) == {"net": "update", "nic": "update"}

    nic = cloud.get("port", ids["nic"])
    assert (nic["port_security_enabled"], len(nic["security_groups"]), stack.check()) == (True, 1, {})


@pytest.mark.parametrize("later_name", ["one", "other"])
def test_a_key_of_value_specs_is_checked_like_a_property(stack, cloud, later_name):
    stack.apply(hot({"net": res("OS::Neutron::Net", name="one", value_specs={"mtu": 1400})}))
    cloud.update("network", stack.ids()["net"], mtu=1300)
    stack.apply(hot({"net": res("OS::Neutron::Net", name=later_name, value_specs={"mtu": 1400})}))

    assert actions(stack.heal()) == {"net": "update"}
    assert cloud.get("network", stack.ids()["net"])["mtu"] == 1400


def test_an_update_of_something_else_does_not_hide_a_change_by_hand(stack, cloud):
    def named(name):
        return site(nic=port(network=ref("net"), name=name), router=res("OS::Neutron::Router", name=name))

    stack.apply(named("one"))
    cloud.update("port", stack.ids()["nic"], port_security_enabled=False, security_groups=[])
    add_route(stack, cloud)

    stack.apply(named("other"))

    assert stack.check() == {"nic": "drifted", "router": "drifted"}
    stack.heal()
    assert stack.check() == {"router": "drifted"}
    cloud.update("router", stack.ids()["router"], routes=[])


@pytest.mark.parametrize(
    ("user", "by_hand"),
    [
        (NIC, []),
        (port(network=ref("net"), fixed_ips=[{"ip_address": "10.64.1.20"}]), ["10.64.1.20", "10.64.1.21"]),
        (server(networks=[{"network": ref("net"), "fixed_ip": "10.64.1.20"}]), ["10.64.1.21"]),
    ],
    ids=["lost", "added", "changed on a server"],
)
def test_a_change_of_addresses_is_healed(stack, cloud, user, by_hand):
    stack.apply(site(routed=False, user=user))
    [nic] = [it for it in cloud.list("port", network_id=stack.ids()["net"]) if it["device_owner"] != "network:dhcp"]
    cloud.update("port", nic["id"], fixed_ips=[{"ip_address": it} for it in by_hand])

    assert stack.check() == {"user": "drifted"}
    stack.heal()

    assert (len(cloud.get("port", nic["id"])["fixed_ips"]), stack.check()) == (1, {})


def test_a_list_shows_only_the_item_that_was_added_though_the_cloud_fills_in_the_others(stack, cloud):
    pairs = [{"ip_address": "10.1.0.1"}, {"ip_address": "10.1.0.2"}]
    stack.apply(hot({"nic": port(allowed_address_pairs=pairs)}))
    cloud.update("port", stack.ids()["nic"], allowed_address_pairs=[*pairs, {"ip_address": "0.0.0.0/0"}])

    detail = only_finding(stack).detail

    assert ("0.0.0.0/0" in detail, "10.1.0." in detail) == (True, False)
