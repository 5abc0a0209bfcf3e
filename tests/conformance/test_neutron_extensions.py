from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.conformance.test_neutron_core import MORE, NET, OWN, POLICY, PORTS, SUBNET, address_of, route
from tests.support import port, ref, res, server

ROUTED = {
    **SUBNET,
    "router": res("OS::Neutron::Router"),
    "interface": res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
}
STRANGER = "5" * 32
HISTORY = ("created_at", "updated_at", "revision_number")
SDK = "openstack.network.v2."


def sub_port(number):
    return {"port": ref("other"), "segmentation_type": "vlan", "segmentation_id": number}


def qos_rule(kind, module, least, more, update):
    return Case(
        f"OS::Neutron::QoS{kind}Rule",
        {"policy": ref("policy"), **least},
        more,
        update=update,
        replace=OWN,
        needs=POLICY,
        external=False,
        sdk=f"{SDK}qos_{module}_rule:QoS{kind.replace('Dscp', 'DSCP')}Rule",
    )


class TestNeutronExtensions(Conformance):
    elsewhere = {"OS::Neutron::ProviderNet": (("availability_zone_hints",), MORE)}
    cases = [
        Case("OS::Nova::FloatingIP", {}, {"pool": "public"}),
        Case(
            "OS::Nova::FloatingIPAssociation",
            {"floating_ip": ref("ip"), "server_id": ref("host")},
            update={"server_id": ref("other")},
            needs={"ip": res("OS::Nova::FloatingIP", pool="public"), "host": server(), "other": server()},
            null=("show",),
            permanent=True,
        ),
        Case(
            "OS::Neutron::RouterGateway",
            {"router_id": ref("router"), "network": "public"},
            replace={"router_id": ref("other")},
            needs={name: res("OS::Neutron::Router") for name in ("router", "other")},
            null=("show",),
        ),
        Case(
            "OS::Neutron::ProviderNet",
            {"network_type": "vlan", "physical_network": "public", "shared": False},
            {
                "segmentation_id": 3911,
                "name": named("a"),
                "admin_state_up": True,
                "port_security_enabled": True,
                "router_external": False,
                "dns_domain": "a.example.",
                "tags": ["a"],
            },
            update={"segmentation_id": 3912, "name": named("b"), "port_security_enabled": False, "tags": ["b"]},
            replace={"tenant_id": STRANGER},
            shows={"status": "ACTIVE", "subnets": []},
            sdk=f"{SDK}network:Network",
            beyond_sdk=("qinq", "tenant_id"),
        ),
        Case(
            "OS::Neutron::Segment",
            {"network": ref("net"), "network_type": "vlan", "physical_network": "public", "segmentation_id": 3913},
            {"name": named("a"), "description": "a"},
            update={"name": named("b"), "description": "b"},
            replace={"segmentation_id": 3914},
            needs=NET,
            sdk=f"{SDK}segment:Segment",
            beyond_sdk=HISTORY,
        ),
        Case(
            "OS::Neutron::Trunk",
            {"port": ref("port")},
            {"sub_ports": [sub_port(10)], "name": named("a"), "description": "a", "admin_state_up": False},
            update={"sub_ports": [sub_port(11)], "name": named("b"), "description": "b"},
            replace={"port": ref("third")},
            needs={**PORTS, "third": port()},
            sdk=f"{SDK}trunk:Trunk",
            beyond_sdk=HISTORY,
        ),
        Case(
            "OS::Neutron::ExtraRouteSet",
            {"router": ref("router")},
            {"routes": [route(1), route(2)]},
            update={"routes": [route(2)]},
            needs=ROUTED,
            null=("show",),
        ),
        Case(
            "OS::Neutron::ExtraRoute",
            {"router_id": ref("router"), **route(1)},
            replace=route(2),
            needs=ROUTED,
            null=("show",),
        ),
        Case(
            "OS::Neutron::QoSPolicy",
            {},
            {"name": named("a"), "description": "a", "shared": False},
            update={"name": named("b"), "description": "b", "shared": True},
            replace={"tenant_id": STRANGER},
            shows={"rules": []},
            sdk=f"{SDK}qos_policy:QoSPolicy",
            beyond_sdk=HISTORY,
        ),
        qos_rule(
            "BandwidthLimit",
            "bandwidth_limit",
            {"max_kbps": 100},
            {"max_burst_kbps": 10},
            {"max_kbps": 200, "max_burst_kbps": 20, "direction": "ingress"},
        ),
        qos_rule("DscpMarking", "dscp_marking", {"dscp_mark": 8}, {}, {"dscp_mark": 46}),
        qos_rule("MinimumBandwidth", "minimum_bandwidth", {"min_kbps": 1}, {}, {"min_kbps": 2, "direction": "ingress"}),
        qos_rule("MinimumPacketRate", "minimum_packet_rate", {"min_kpps": 1}, {}, {"min_kpps": 2, "direction": "any"}),
        Case(
            "OS::Neutron::SubnetPool",
            {"prefixes": ["10.71.0.0/24", "10.71.1.0/24"]},
            {
                "name": named("a"),
                "address_scope": ref("scope"),
                "default_quota": 64,
                "is_default": False,
                "min_prefixlen": 24,
                "default_prefixlen": 26,
                "max_prefixlen": 28,
                "tags": ["a"],
            },
            update={
                "name": named("b"),
                "address_scope": "",
                "default_quota": 32,
                "min_prefixlen": 25,
                "default_prefixlen": 27,
                "max_prefixlen": 29,
                "tags": ["b"],
            },
            replace={"shared": True, **OWN},
            admin=True,
            needs={"scope": res("OS::Neutron::AddressScope", shared=True)},
            sdk=f"{SDK}subnet_pool:SubnetPool",
        ),
        Case(
            "OS::Neutron::AddressScope",
            {},
            {"name": named("a"), "shared": False},
            update={"name": named("b")},
            replace={"ip_version": 6, **OWN},
            sdk=f"{SDK}address_scope:AddressScope",
        ),
        Case(
            "OS::Neutron::RBACPolicy",
            {
                "object_type": "network",
                "object_id": ref("net"),
                "action": "access_as_shared",
                "target_tenant": STRANGER,
            },
            update={"target_tenant": "b" * 32},
            replace={"action": "access_as_external", **OWN},
            needs=NET,
            sdk=f"{SDK}rbac_policy:RBACPolicy",
        ),
        Case(
            "OS::Neutron::FloatingIPPortForward",
            {
                "floating_ip": ref("ip"),
                "protocol": "tcp",
                "external_port": 2222,
                "internal_port": ref("port"),
                "internal_ip_address": address_of("port"),
            },
            {"internal_port_number": 22},
            update={"protocol": "udp", "external_port": 2223, "internal_port_number": 23},
            replace={"internal_port": ref("other"), "internal_ip_address": address_of("other")},
            needs={**PORTS, "ip": res("OS::Neutron::FloatingIP", floating_network="public")},
            external=False,
            sdk=f"{SDK}port_forwarding:PortForwarding",
            beyond_sdk=("external_port_range", "internal_port_range"),
        ),
        Case(
            "OS::Neutron::Quota",
            {"project": ref("project"), "network": 1},
            dict.fromkeys(("floatingip", "port", "rbac_policy", "router", "subnet", "subnetpool"), 2),
            update={"network": 3, "port": -1, "security_group": 4, "security_group_rule": 40},
            needs={"project": res("OS::Keystone::Project")},
            null=("show",),
            permanent=True,
            external=False,
        ),
    ]
