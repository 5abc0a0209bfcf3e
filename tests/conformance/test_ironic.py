from tests.conformance.case import Case
from tests.conformance.suite import Conformance

CABLE = {"switch_id": "0a:1b:2c:3d:4e:5f", "port_id": "eth1"}


class TestIronic(Conformance):
    sampled = False
    cases = [
        Case(
            "OS::Ironic::Port",
            {"node": "metal-1", "address": "52:54:00:AA:00:01"},
            {
                "portgroup": "bond-1",
                "local_link_connection": CABLE,
                "pxe_enabled": False,
                "extra": {"rack": "a"},
                "is_smartnic": False,
            },
            update={"address": "52:54:00:aa:00:02", "pxe_enabled": True, "extra": {"rack": "b"}},
            shows={"address": "52:54:00:aa:00:01", "local_link_connection": CABLE},
            null=("physical_network",),
            admin=True,
        ),
        Case(
            "OS::Ironic::Port",
            {"node": "metal-1", "address": "52:54:00:aa:00:03"},
            {"physical_network": "public"},
            update={"physical_network": "other"},
            replace={"node": "metal-2"},
            null=("portgroup_uuid",),
            admin=True,
            label="moved",
        ),
    ]
