from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

NET = {"net": res("OS::Neutron::Net")}


class TestNeutronCore(Conformance):
    cases = [
        Case(
            "OS::Neutron::Net",
            {},
            {"name": named("a"), "admin_state_up": True, "port_security_enabled": True, "tags": ["a"]},
            update={"name": named("b"), "admin_state_up": False, "port_security_enabled": False, "tags": ["b"]},
            shows={"admin_state_up": True, "subnets": []},
            null=("qos_policy_id",),
            sdk="openstack.network.v2.network:Network",
            beyond_sdk=("qinq", "tenant_id"),
        ),
        Case(
            "OS::Neutron::Subnet",
            {"network": ref("net"), "cidr": "10.9.0.0/24"},
            {"name": named("a"), "dns_nameservers": ["10.9.0.3"]},
            update={"name": named("b"), "dns_nameservers": ["10.9.0.4"]},
            replace={"cidr": "10.8.0.0/24"},
            needs=NET,
            sdk="openstack.network.v2.subnet:Subnet",
            beyond_sdk=("router:external",),
        ),
    ]
