"""What Neutron's plug-ins refuse, and how a plan gets around it."""

import pytest

from stoker import InputError
from tests.conformance.test_neutron_plugins import BESIDE_A_CONNECTION, ENDS, HASH, NEUTRON, PEER, VPN
from tests.support import actions, attr, hot, outputs, port, ref, res, server

pytestmark = pytest.mark.lab


def vpn(**changed):
    return {**BESIDE_A_CONNECTION, "link": res(f"{NEUTRON}IPsecSiteConnection", **ENDS, **PEER), **changed}


def test_a_vpn_service_is_replaced_while_neutron_cannot_update_it_and_updated_once_it_can(stack):
    def service(name):
        return res(f"{NEUTRON}VPNService", name=name, **VPN)

    stack.apply(hot({"vpn": service("a")}))

    assert actions(stack.apply(hot({"vpn": service("b")}))) == {"vpn": "replace"}
    assert "vpn" not in actions(stack.apply(hot(vpn(vpn=service("b")))))
    assert actions(stack.apply(hot(vpn(vpn=service("c"))))) == {"vpn": "update"}


def test_a_connection_makes_way_for_a_change_to_its_policy(stack):
    stack.apply(hot(vpn()))

    plan = stack.apply(hot(vpn(ike=res(f"{NEUTRON}IKEPolicy", pfs="group14", **HASH))))

    assert actions(plan) == {"ike": "update", "link": "replace"}
    assert stack.check() == {}


def test_a_vpn_waits_for_its_routers_interface_and_keeps_it_from_going(stack):
    routed = {
        "net": res(f"{NEUTRON}Net"),
        "subnet": res(f"{NEUTRON}Subnet", network=ref("net"), cidr="10.77.0.0/24"),
        "router": res(f"{NEUTRON}Router", external_gateway_info={"network": "public"}),
        "vpn": res(f"{NEUTRON}VPNService", router_id=ref("router"), subnet_id=ref("subnet")),
        "way": res(f"{NEUTRON}RouterInterface", router=ref("router"), subnet=ref("subnet")),
    }
    stack.apply(hot(vpn(**routed)))
    del routed["way"]

    with pytest.raises(InputError, match="way: vpn is in the way"):
        stack.apply(hot(vpn(**routed)))


def test_a_key_is_shown_in_no_plan_and_no_output(stack):
    plan = stack.apply(hot(vpn(), outputs=outputs(key=attr("link", "psk"), whole=attr("link", "show"))))

    assert PEER["psk"] not in f"{plan} {plan.changes} {stack.show()}"


def test_a_pair_waits_for_its_server_and_its_users_make_way_for_its_replacement(stack):
    resources = {
        "nic": port(),
        "pair": res(f"{NEUTRON}PortPair", ingress=ref("nic"), egress=ref("nic")),
        "group": res(f"{NEUTRON}PortPairGroup", port_pairs=[ref("pair")]),
        "chain": res(f"{NEUTRON}PortChain", port_pair_groups=[ref("group")]),
        "vnf": server(networks=[{"port": ref("nic")}]),
    }
    stack.apply(hot(resources))

    assert actions(stack.heal("pair")) == dict.fromkeys(("pair", "group", "chain"), "replace")
    assert stack.check() == {}


@pytest.mark.parametrize(
    ("kind", "properties", "said"),
    [
        ("FlowClassifier", {"source_port_range_min": 80}, "a port range needs the 'protocol' tcp or udp"),
        ("FlowClassifier", {"source_ip_prefix": "fd00::/64"}, "not of the 'ethertype' IPv4"),
        ("IPsecSiteConnection", {**ENDS, **PEER, "dpd": {"timeout": 30}}, "must be longer than its interval"),
    ],
)
def test_what_neutron_is_sure_to_refuse_is_refused_by_the_plan(stack, kind, properties, said):
    with pytest.raises(InputError, match=said):
        stack.plan(hot({**BESIDE_A_CONNECTION, "it": res(NEUTRON + kind, **properties)}))
