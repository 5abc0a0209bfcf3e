from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import port, ref, res

NEUTRON = "OS::Neutron::"
FIRST, SECOND = ({"name": named(it), "description": it} for it in "ab")

VPN = {"router": "router1", "subnet": "private-subnet"}
HASH = {"auth_algorithm": "sha256"}
POLICY = {**FIRST, "encryption_algorithm": "aes-256", "pfs": "group14"}
PEER = {"peer_address": "192.0.2.7", "peer_id": "192.0.2.7", "peer_cidrs": ["10.9.0.0/24"], "psk": "between us"}
ENDS = {"vpnservice_id": ref("vpn"), "ikepolicy_id": ref("ike"), "ipsecpolicy_id": ref("ipsec")}
BESIDE_A_CONNECTION = {
    "vpn": res(f"{NEUTRON}VPNService", **VPN),
    "ike": res(f"{NEUTRON}IKEPolicy", **HASH),
    "ipsec": res(f"{NEUTRON}IPsecPolicy", **HASH),
}

PORTS = {name: port(device_id="a-server") for name in ("one", "two")}
PAIRS = {**PORTS, **{f"pair_{it}": res(f"{NEUTRON}PortPair", ingress=ref(it), egress=ref(it)) for it in PORTS}}
GROUPS = {f"group_{it}": res(f"{NEUTRON}PortPairGroup", port_pairs=[]) for it in PORTS}


def switch(*vlans):
    return [
        {"device_name": "tor-1", "interfaces": [{"name": "eth1"} | ({"segmentation_id": [*vlans]} if vlans else {})]}
    ]


class TestNeutronPlugins(Conformance):
    sampled = False
    cases = [
        Case(
            f"{NEUTRON}MeteringLabel",
            {},
            {**FIRST, "shared": True},
            replace={"description": "b"},
            shows={"description": "a", "shared": True},
            admin=True,
        ),
        Case(
            f"{NEUTRON}MeteringRule",
            {"metering_label_id": ref("label"), "remote_ip_prefix": "10.1.0.0/24"},
            {"direction": "egress", "excluded": True},
            replace={"remote_ip_prefix": "10.1.0.0/16"},
            needs={"label": res(f"{NEUTRON}MeteringLabel")},
            shows={"remote_ip_prefix": "10.1.0.0/24"},
            admin=True,
        ),
        Case(
            f"{NEUTRON}IKEPolicy",
            HASH,
            {**POLICY, "ike_version": "v2", "phase1_negotiation_mode": "main", "lifetime": {"value": 600}},
            update={**SECOND, "auth_algorithm": "sha512", "lifetime": {"value": 900}},
            shows={"lifetime": {"units": "seconds", "value": 600}},
        ),
        Case(
            f"{NEUTRON}IPsecPolicy",
            HASH,
            {**POLICY, "transform_protocol": "ah", "encapsulation_mode": "transport", "lifetime": {"value": 600}},
            update=SECOND,
            replace={"pfs": "group15"},
            shows={"transform_protocol": "ah"},
        ),
        Case(
            f"{NEUTRON}VPNService",
            VPN,
            {**FIRST, "admin_state_up": True},
            replace={"subnet": "heat-subnet"},
            shows={"status": "PENDING_CREATE"},
        ),
        Case(
            f"{NEUTRON}IPsecSiteConnection",
            {**ENDS, **PEER},
            {**FIRST, "admin_state_up": True, "mtu": 1400, "initiator": "response-only", "dpd": {"actions": "clear"}},
            update={**SECOND, "admin_state_up": False},
            replace={"psk": "another"},
            needs=BESIDE_A_CONNECTION,
            shows={"status": "ACTIVE", "dpd": {"action": "clear", "interval": 30, "timeout": 120}},
        ),
        Case(
            f"{NEUTRON}PortPair",
            {"ingress": ref("one"), "egress": ref("two")},
            {**FIRST, "service_function_parameters": {"correlation": "mpls"}},
            update=SECOND,
            replace={"service_function_parameters": {"weight": 2}},
            needs=PORTS,
        ),
        Case(
            f"{NEUTRON}PortPairGroup",
            {"port_pairs": [ref("pair_one")]},
            FIRST,
            update={**SECOND, "port_pairs": [ref("pair_two")]},
            needs=PAIRS,
        ),
        Case(
            f"{NEUTRON}FlowClassifier",
            {"logical_source_port": ref("one")},
            {
                **FIRST,
                "protocol": "tcp",
                "ethertype": "IPv4",
                "source_ip_prefix": "10.1.0.0/24",
                "destination_ip_prefix": "10.2.0.0/24",
                "source_port_range_min": 1024,
                "source_port_range_max": 2048,
                "destination_port_range_min": 80,
                "destination_port_range_max": 81,
                "logical_destination_port": ref("two"),
                "l7_parameters": {},
            },
            update=SECOND,
            replace={"destination_port_range_max": 90},
            needs=PORTS,
        ),
        Case(
            f"{NEUTRON}PortChain",
            {"port_pair_groups": [ref("group_one"), ref("group_two")]},
            {**FIRST, "flow_classifiers": [ref("web")], "chain_parameters": {"correlation": "nsh"}},
            update={**SECOND, "port_pair_groups": [ref("group_one")], "flow_classifiers": []},
            replace={"port_pair_groups": [ref("group_two"), ref("group_one")]},
            needs={**GROUPS, "web": res(f"{NEUTRON}FlowClassifier", protocol="udp")},
        ),
        Case(
            f"{NEUTRON}TaaS::TapService",
            {"port": ref("one")},
            FIRST,
            update=SECOND,
            replace={"port": ref("two")},
            needs=PORTS,
        ),
        Case(
            f"{NEUTRON}TaaS::TapFlow",
            {"port": ref("two"), "tap_service": ref("tap")},
            {**FIRST, "direction": "IN", "vlan_filter": "9,18-27"},
            update=SECOND,
            replace={"direction": "OUT"},
            needs={**PORTS, "tap": res(f"{NEUTRON}TaaS::TapService", port=ref("one"))},
        ),
        Case(
            f"{NEUTRON}L2Gateway",
            {"name": named("a"), "devices": switch(100)},
            update={"name": named("b"), "devices": switch(100, 200)},
            replace={"devices": switch()},
            admin=True,
        ),
        Case(
            f"{NEUTRON}L2GatewayConnection",
            {"l2_gateway_id": ref("gateway"), "network_id": "private", "segmentation_id": "100"},
            replace={"segmentation_id": "200"},
            needs={"gateway": res(f"{NEUTRON}L2Gateway", name=named("gateway"), devices=switch())},
            admin=True,
        ),
    ]
