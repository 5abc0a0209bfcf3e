"""Neutron's less common types, and the properties that need more of a cloud than a conformance case has."""

from contextlib import ExitStack

import pytest

from stoker import InputError, OperationFailed, Stoker
from stoker.resources.neutron import TYPES
from stoker.resources.registry import find_type
from stoker.sandbox import ALT_PROJECT, Response, Sandbox
from tests.resources.test_neutron_routing import failing_after, leads_to, routed
from tests.support import Stack, actions, attr, change, dummy, hot, outputs, port, ref, res, server

lab, admin = pytest.mark.lab, pytest.mark.admin


def neutron(kind, **properties):
    return res(f"OS::Neutron::{kind}", **properties)


def route(number):
    return {"destination": f"10.70.{number}.0/24", "nexthop": "10.63.0.9"}


def route_set(*numbers):
    return neutron("ExtraRouteSet", router=ref("router"), routes=list(map(route, numbers)))


def routes(stack, cloud):
    return sorted(int(it["destination"].split(".")[2]) for it in cloud.get("router", stack.ids()["router"])["routes"])


def sub_port(name, number):
    return {"port": ref(name), "segmentation_type": "vlan", "segmentation_id": number}


@pytest.fixture
def elsewhere(tmp_path, clock):
    """Makes a stack on a sandbox of another class, or with other settings."""
    with ExitStack() as opened:

        def make(cloud):
            opened.callback(cloud.close)
            return Stack(opened.enter_context(Stoker(cloud, tmp_path / "other.db", clock=clock)), tmp_path)

        yield make


@lab
def test_an_old_template_is_ordered_though_it_says_nothing_of_gateways(stack, cloud):
    slow = {"depends_on": "pause"}
    host = server(networks=[{"network": ref("net")}, {"network": "private"}])
    template = routed(
        pause=dummy(wait_secs=2),
        router=neutron("Router"),
        gateway=neutron("RouterGateway", router_id=ref("router"), network_id="public") | slow,
        port=None,
        host=host,
        ip=res("OS::Nova::FloatingIP", pool="public"),
        tie=res("OS::Nova::FloatingIPAssociation", floating_ip=attr("ip", "ip"), server_id=ref("host")),
        out=neutron("ExtraRoute", router_id=ref("router"), destination="10.70.1.0/24", nexthop="172.24.0.9"),
    )
    stack.apply(template)
    assert actions(stack.heal("host", "gateway")) == {"host": "replace", "gateway": "replace", "tie": "update"}

    ids = stack.ids()
    nic = cloud.get("port", cloud.get("floatingip", ids["ip"])["port_id"])
    assert (nic["device_id"], nic["network_id"]) == (ids["host"], ids["net"])
    assert ids["gateway"] == f"{ids['router']}:{cloud.id_of('network', 'public')}"
    assert ids["out"] == f"{ids['router']}:10.70.1.0/24:172.24.0.9"
    assert stack.check() == {}


@admin
def test_a_nova_floating_ip_does_not_choose_between_external_networks(stack):
    stack.apply(hot({"second": neutron("ProviderNet", network_type="local", router_external=True)}))

    with pytest.raises(OperationFailed, match="2 external networks, so 'pool' must name one"):
        stack.apply(hot({"ip": res("OS::Nova::FloatingIP")}))


@lab
def test_routes_move_between_sets_and_follow_their_router_even_through_a_rollback(stack, cloud):
    stack.apply(routed(a=route_set(1, 2), b=route_set(3)))
    assert change(stack.plan(routed(a=route_set(2, 1, 4), b=route_set(3))), "a").disruption == "none"
    assert actions(stack.plan(routed(a=route_set(2, 1), b=route_set(3)))) == {}

    stack.apply(routed(a=route_set(1, 3), c=route_set(2)))
    assert routes(stack, cloud) == [1, 2, 3]

    renewed = neutron("Router", external_gateway_info={"network": "public"})
    moved = routed(a=route_set(1, 3), c=route_set(2), renewed=renewed)
    for name in ("a", "c", "interface"):
        resource = moved["resources"][name]
        moved["resources"][name] = resource | {"properties": resource["properties"] | {"router": ref("renewed")}}
    moved["resources"]["bad"] = failing_after("a")
    with pytest.raises(OperationFailed):
        stack.apply(moved, rollback=True)
    assert (routes(stack, cloud), stack.check()) == ([1, 2, 3], {})

    stack.heal("router")
    assert (routes(stack, cloud), stack.check(), leads_to(stack, cloud)) == ([1, 2, 3], {}, "port")


def test_routes_on_an_external_router_leave_those_of_others_alone(stack, cloud):
    router = cloud.id_of("router", "router1")
    theirs, own = ({"destination": f"10.70.{number}.0/24", "nexthop": "10.0.0.9"} for number in (1, 2))
    cloud.update("router", router, routes=[theirs])

    def template(*given):
        routes = {"set": neutron("ExtraRouteSet", router=ref("router"), routes=list(given))} if given else {}
        return hot({"router": {"type": "OS::Neutron::Router", "external_id": router}, **routes})

    for given in ([theirs], [own, theirs]):
        with pytest.raises(OperationFailed, match=r"already has a route to 10\.70\.1\.0/24"):
            stack.apply(template(*given))
        stack.apply(template(own))
    stack.apply(template())

    assert cloud.get("router", router)["routes"] == [theirs]


def test_a_cloud_without_an_extension_refuses_its_type_by_name_and_serves_the_rest(elsewhere):
    cloud = Sandbox(lacking={"extraroute-atomic"})
    stack = elsewhere(cloud)

    with pytest.raises(InputError, match=r"ExtraRouteSet' is not available: .* extension 'extraroute-atomic'"):
        stack.apply(routed(a=route_set(1)))
    stack.apply(routed(**{f"r{n}": neutron("ExtraRoute", router_id=ref("router"), **route(n)) for n in (1, 2)}))

    assert stack.check() == {}
    assert not any("extraroutes" in call.path for call in cloud.calls)


@lab
def test_a_trunk_follows_its_ports_and_keeps_the_sub_ports_of_others(stack, cloud):
    def template(first, second):
        trunks = {
            "one": neutron("Trunk", port=ref("p1"), sub_ports=first),
            "two": neutron("Trunk", port=ref("p2"), sub_ports=second, admin_state_up=False),
        }
        return hot({**{name: port() for name in ("p1", "p2", "a", "b", "theirs")}, **trunks})

    def carried(parent):
        paths = {id_: path for path, id_ in stack.ids().items()}
        sub_ports = cloud.get("port", stack.ids()[parent])["trunk_details"]["sub_ports"]
        return {paths[it["port_id"]]: it["segmentation_id"] for it in sub_ports}

    stack.apply(template([sub_port("a", 1)], [sub_port("b", 2)]))
    ids = stack.ids()
    added = {"port_id": ids["theirs"], "segmentation_type": "vlan", "segmentation_id": 9}
    cloud.request("network", "PUT", f"/trunks/{ids['one']}/add_subports", {"sub_ports": [added]})

    stack.apply(template([sub_port("b", 1)], [sub_port("a", 2)]))
    assert actions(stack.heal("b", "p2")) == {"b": "replace", "one": "update", "p2": "replace", "two": "replace"}

    assert (carried("p1"), carried("p2"), stack.check()) == ({"b": 1, "theirs": 9}, {"a": 2}, {})
    cloud.request("network", "PUT", f"/trunks/{ids['one']}/remove_subports", {"sub_ports": [added]})


@lab
def test_a_port_forward_follows_its_port_to_a_new_address(stack):
    def template(address):
        inside = {"internal_port": ref("port"), "internal_ip_address": address}
        forward = neutron("FloatingIPPortForward", floating_ip=ref("ip"), protocol="tcp", external_port=80, **inside)
        nic = port(network=ref("net"), fixed_ips=[{"ip_address": address}])
        return routed(port=nic, ip=neutron("FloatingIP", floating_network="public"), forward=forward)

    stack.apply(template("10.63.0.20"))

    assert actions(stack.apply(template("10.63.0.21"))) == {"port": "update", "forward": "replace"}
    assert actions(stack.heal("port")) == {"port": "replace", "forward": "replace"}
    assert stack.check() == {}
    assert actions(stack.heal("router")) == {"router": "replace", "interface": "replace", "forward": "replace"}
    assert stack.check() == {}


@admin
def test_what_an_rbac_policy_grants_is_seen_by_its_target_and_is_no_drift(stack, sandbox, cloud):
    def template(target=None):
        shared = {"object_type": "network", "object_id": "lent", "action": "access_as_shared", "target_tenant": target}
        return hot(
            {"net": neutron("Net", name="lent"), **({"share": neutron("RBACPolicy", **shared)} if target else {})}
        )

    for target, status in ((ALT_PROJECT, 200), ("*", 200), (None, 404)):
        stack.apply(template(target))
        assert stack.check() == {}
        assert (
            sandbox.request("network", "GET", f"/networks/{stack.ids()['net']}", project=ALT_PROJECT).status == status
        )

    cloud.update("network", stack.ids()["net"], shared=True)
    assert stack.check() == {"net": "drifted"}


@lab
@admin
def test_a_routed_network_has_a_subnet_on_each_segment(stack, cloud):
    vlan = {"network_type": "vlan", "physical_network": "public"}
    resources = {
        "net": neutron("ProviderNet", **vlan, segmentation_id=3921, shared=False),
        "far": neutron("Segment", network=ref("net"), **vlan, segmentation_id=3922),
        "a": neutron("Subnet", network=ref("net"), cidr="10.72.0.0/24", segment=attr("net", "segments", 0, "id")),
        "b": neutron("Subnet", network=ref("net"), cidr="10.72.1.0/24", segment=ref("far")),
    }
    stack.apply(hot(resources))

    ids = stack.ids()
    assert cloud.get("subnet", ids["a"])["segment_id"] not in (None, ids["far"])
    assert cloud.get("subnet", ids["b"])["segment_id"] == ids["far"]
    assert (stack.check(), actions(stack.plan(hot(resources)))) == ({}, {})
    with pytest.raises(InputError, match="b: this change to segment cannot be made"):
        stack.heal("far")


@admin
def test_a_limit_goes_back_to_what_it_was_and_others_stay(stack, cloud):
    def limits():
        quota = cloud.request("network", "GET", f"/quotas/{ALT_PROJECT}")[1]["quota"]
        return {name: limit for name, limit in quota.items() if limit != -1}

    cloud.request("network", "PUT", f"/quotas/{ALT_PROJECT}", {"quota": {"port": 7, "router": 8}})
    for given, expected in [
        ({"a": {"port": 1, "network": 2}}, {"port": 1, "network": 2, "router": 8}),
        ({"a": {"subnet": 3}, "b": {"port": 4}}, {"port": 4, "subnet": 3, "router": 8}),
        ({}, {"port": 7, "router": 8}),
    ]:
        stack.apply(hot({name: neutron("Quota", project=ALT_PROJECT, **it) for name, it in given.items()}))
        assert limits() == expected


@admin
def test_a_plan_refuses_the_changes_that_neutron_cannot_make(stack):
    def template(prefixes, shared, kind, label):
        dns = {"dns_name": label, "dns_domain": "example.org."}
        return hot(
            {
                "pool": neutron("SubnetPool", prefixes=prefixes),
                "scope": neutron("AddressScope", shared=shared),
                "net": neutron("ProviderNet", network_type=kind, physical_network="", segmentation_id=""),
                "ip": neutron("FloatingIP", floating_network="public", **dns),
            }
        )

    stack.apply(template(["10.71.0.0/23"], True, "vxlan", "a"))
    assert actions(stack.plan(template(["10.71.1.0/24", "10.71.0.0/24"], True, "vxlan", "a"))) == {}
    assert actions(stack.apply(template(["10.71.0.0/22"], True, "vxlan", "a"))) == {"pool": "update"}

    with pytest.raises(InputError) as refused:
        stack.plan(template(["10.71.0.0/23"], False, "local", "b"))

    assert [name for name in ("prefixes", "shared", "network_type", "dns_name") if name not in str(refused.value)] == []


def test_faults_between_properties_are_found_before_anything_is_made(stack):
    lengths = {"prefixes": ["10.71.0.0/16"], "min_prefixlen": 24, "max_prefixlen": 20}
    grant = {"object_type": "security_group", "object_id": "default", "target_tenant": "*"}
    faulty = {
        "'segmentation_id' cannot be given": neutron("ProviderNet", network_type="flat", segmentation_id=1),
        "vlan segment needs 'physical_network'": neutron("Segment", network="private", network_type="vlan"),
        "'min_prefixlen' must not be above": neutron("SubnetPool", **lengths),
        "only for a network": neutron("RBACPolicy", **grant, action="access_as_external"),
        "sets no limit": neutron("Quota", project=ALT_PROJECT),
        "needs a 'network'": neutron("RouterGateway", router_id="router1"),
        "cannot be given together": neutron(
            "SecurityGroupRule", security_group="default", remote_group="default", remote_ip_prefix="10.0.0.0/8"
        ),
    }
    for said, resource in faulty.items():
        with pytest.raises(InputError, match=said):
            stack.plan(hot({"it": resource}))


@admin
def test_any_property_and_any_item_may_be_unknown_in_a_plan(stack):
    unknown = attr("later", "show", "id")

    def within(declared):
        if declared.fields:
            return dict.fromkeys(declared.fields, unknown)
        return [within(declared.item), unknown] if declared.item else unknown

    resources = {"later": neutron("Net")}
    for index, name in enumerate(TYPES):
        declared = find_type(name).properties
        resources[f"whole{index}"] = res(name, **dict.fromkeys(declared, unknown))
        parts = {key: within(it) for key, it in declared.items() if it.required or it.item or it.fields}
        resources[f"parts{index}"] = res(name, **dict.fromkeys(declared, unknown) | parts)

    assert set(actions(stack.plan(hot(resources, outputs=outputs(id=ref("whole0")))))) == set(resources)


class Deployed(Sandbox):
    """A Neutron with agents, zones and SR-IOV, of which the sandbox has none."""

    def __init__(self):
        super().__init__(admin=True)
        self.hosted, self.beyond = set(), []

    def request(self, service, method, path, body=None, **sent):
        _, first, *rest = path.split("/")
        if first == "agents":
            (self.hosted.add if method == "POST" else self.hosted.remove)(rest[0])
            return Response(204)
        if path.endswith("-agents"):
            kind = rest[1].removesuffix("-agents")
            return Response(200, {"agents": [{"id": agent} for agent in self.hosted if agent.startswith(kind)]})
        for fields in body.values() if method == "POST" else ():
            self.beyond += [
                fields.pop(key) for key in ("availability_zone_hints", "propagate_uplink_status") & fields.keys()
            ]
        return super().request(service, method, path, body=body, **sent)


def test_agents_zones_and_uplinks_reach_a_neutron_that_has_them(elsewhere):
    stack = elsewhere(cloud := Deployed())
    zones = {"availability_zone_hints": ["z"]}

    def template(dhcp, **l3):
        return hot(
            {
                "net": neutron("Net", dhcp_agent_ids=dhcp, **zones),
                "provider": neutron("ProviderNet", network_type="local", **zones),
                "router": neutron("Router", **l3, **zones),
                "port": port(propagate_uplink_status=True),
            }
        )

    stack.apply(template(["dhcp1", "dhcp2"], l3_agent_id="l3a"))
    assert cloud.hosted == {"dhcp1", "dhcp2", "l3a"}
    assert sorted(cloud.beyond, key=str) == [True, ["z"], ["z"], ["z"]]

    stack.apply(template(["dhcp2", "dhcp3"], l3_agent_ids=["l3b"]))
    assert cloud.hosted == {"dhcp2", "dhcp3", "l3b"}
