from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import attr, param, port, ref, res

NET = {"net": res("OS::Neutron::Net")}
SUBNET = {**NET, "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24")}
GROUPS = {name: res("OS::Neutron::SecurityGroup") for name in ("group", "other")}
POLICY = {"policy": res("OS::Neutron::QoSPolicy")}
PORTS = {"port": port(), "other": port()}
OWN = {"tenant_id": param("OS::project_id")}
MORE = "resources/test_neutron_extensions.py"


def address_of(name):
    return attr(name, "fixed_ips", 0, "ip_address")


def route(number):
    return {"destination": f"10.70.{number}.0/24", "nexthop": "10.9.0.9"}


class TestNeutronCore(Conformance):
    elsewhere = {
        "OS::Neutron::Net": (("dhcp_agent_ids", "availability_zone_hints"), MORE),
        "OS::Neutron::Router": (("l3_agent_id", "l3_agent_ids", "availability_zone_hints"), MORE),
        "OS::Neutron::Subnet": (("segment",), MORE),
        "OS::Neutron::Port": (("propagate_uplink_status",), MORE),
        "OS::Neutron::SecurityGroupRule": (("remote_group",), MORE),
        "OS::Neutron::FloatingIP": (("dns_name", "dns_domain"), MORE),
    }
    cases = [
        Case(
            "OS::Neutron::Net",
            {},
            {
                "name": named("a"),
                "admin_state_up": True,
                "port_security_enabled": True,
                "tags": ["a"],
                "shared": False,
                "dns_domain": "a.example.",
                "qos_policy": ref("policy"),
                **OWN,
                "value_specs": {"mtu": 1400},
            },
            update={
                "name": named("b"),
                "admin_state_up": False,
                "port_security_enabled": False,
                "tags": ["b"],
                "dns_domain": "b.example.",
                "qos_policy": "",
                "value_specs": {"mtu": 1300},
            },
            needs=POLICY,
            shows={"admin_state_up": True, "subnets": [], "mtu": 1400},
            sdk="openstack.network.v2.network:Network",
            beyond_sdk=("qinq", "tenant_id"),
            admin=True,
        ),
        Case(
            "OS::Neutron::Subnet",
            {"network": ref("net"), "cidr": "10.9.0.0/24"},
            {
                "name": named("a"),
                "dns_nameservers": ["10.9.0.3"],
                "gateway_ip": "10.9.0.2",
                "enable_dhcp": True,
                "allocation_pools": [{"start": "10.9.0.20", "end": "10.9.0.30"}],
                "host_routes": [route(1)],
                "tags": ["a"],
                "value_specs": {"description": "a"},
            },
            update={
                "name": named("b"),
                "dns_nameservers": ["10.9.0.4"],
                "gateway_ip": "10.9.0.5",
                "enable_dhcp": False,
                "allocation_pools": [{"start": "10.9.0.20", "end": "10.9.0.40"}],
                "host_routes": [route(2)],
                "tags": ["b"],
            },
            replace=OWN | {"cidr": "10.9.0.0/25"},
            needs=NET,
            shows={"gateway_ip": "10.9.0.2", "host_routes": [route(1)]},
            sdk="openstack.network.v2.subnet:Subnet",
            beyond_sdk=("router:external",),
        ),
        Case(
            "OS::Neutron::Subnet",
            {
                "network": ref("net"),
                "subnetpool": ref("pool"),
                "prefixlen": 64,
                "ip_version": 6,
                "ipv6_ra_mode": "slaac",
                "ipv6_address_mode": "slaac",
            },
            needs={**NET, "pool": res("OS::Neutron::SubnetPool", prefixes=["fd00:9::/56"])},
            shows={"cidr": "fd00:9::/64"},
            label="pooled",
        ),
        Case(
            "OS::Neutron::Port",
            {"network": ref("net")},
            {
                "name": named("a"),
                "fixed_ips": [{"ip_address": "10.9.0.20"}],
                "security_groups": [ref("group")],
                "allowed_address_pairs": [{"ip_address": "10.9.0.50"}],
                "admin_state_up": True,
                "tags": ["a"],
                "device_id": "a",
                "device_owner": "a",
                "dns_name": "a",
                "binding:vnic_type": "normal",
                "port_security_enabled": True,
                "qos_policy": ref("policy"),
                "replacement_policy": "AUTO",
                "no_fixed_ips": False,
                "value_specs": {"description": "a"},
            },
            update={
                "name": named("b"),
                "fixed_ips": [{"ip_address": "10.9.0.21"}],
                "security_groups": [],
                "allowed_address_pairs": [],
                "admin_state_up": False,
                "tags": ["b"],
                "qos_policy": "",
                "device_id": "b",
                "device_owner": "b",
                "dns_name": "b",
                "binding:vnic_type": "direct",
                "port_security_enabled": False,
            },
            replace={"mac_address": "fa:16:3e:00:09:01"},
            needs={**SUBNET, "group": GROUPS["group"], **POLICY},
            shows={"device_id": "a"},
            null=("propagate_uplink_status",),
            sdk="openstack.network.v2.port:Port",
            admin=True,
        ),
        Case(
            "OS::Neutron::Router",
            {},
            {
                "name": named("a"),
                "admin_state_up": True,
                "tags": ["a"],
                "value_specs": {"description": "a"},
                "external_gateway_info": {"network": "public", "enable_snat": True},
            },
            update={
                "name": named("b"),
                "admin_state_up": False,
                "tags": ["b"],
                "external_gateway_info": {"network": "public", "enable_snat": False},
            },
            replace={"distributed": True, "ha": False, **OWN},
            sdk="openstack.network.v2.router:Router",
            beyond_sdk=("revision_number",),
            admin=True,
        ),
        Case(
            "OS::Neutron::RouterInterface",
            {"router": ref("router"), "subnet": ref("subnet")},
            replace={"subnet": None, "port": ref("port")},
            needs={**SUBNET, "router": res("OS::Neutron::Router"), "port": port()},
            null=("show",),
        ),
        Case(
            "OS::Neutron::FloatingIP",
            {"floating_network": "public"},
            {"port_id": ref("port"), "fixed_ip_address": address_of("port"), "value_specs": {"description": "a"}},
            update={"port_id": ref("other"), "fixed_ip_address": address_of("other")},
            replace={"floating_subnet": "public-subnet", "floating_ip_address": "172.24.209.9"},
            needs=PORTS,
            sdk="openstack.network.v2.floating_ip:FloatingIP",
            beyond_sdk=("port_forwardings",),
            admin=True,
        ),
        Case(
            "OS::Neutron::FloatingIPAssociation",
            {"floatingip_id": ref("ip"), "port_id": ref("port")},
            {"fixed_ip_address": address_of("port")},
            update={"port_id": ref("other"), "fixed_ip_address": address_of("other")},
            needs={**PORTS, "ip": res("OS::Neutron::FloatingIP", floating_network="public")},
            null=("show",),
            permanent=True,
        ),
        Case(
            "OS::Neutron::SecurityGroup",
            {},
            {"name": named("a"), "description": "a", "stateful": True, "rules": [{"protocol": "icmp"}]},
            update={"name": named("b"), "description": "b", "stateful": False, "rules": [{"protocol": "udp"}]},
            sdk="openstack.network.v2.security_group:SecurityGroup",
        ),
        Case(
            "OS::Neutron::SecurityGroupRule",
            {"security_group": ref("group")},
            {
                "direction": "egress",
                "ethertype": "IPv6",
                "protocol": "udp",
                "description": "a",
                "port_range_min": 53,
                "port_range_max": 54,
                "remote_ip_prefix": "fd00:9::/64",
            },
            replace={"security_group": ref("other")},
            needs=GROUPS,
            beyond_sdk=("normalized_cidr",),
            sdk="openstack.network.v2.security_group_rule:SecurityGroupRule",
        ),
    ]
