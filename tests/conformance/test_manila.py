from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

MANILA = "OS::Manila::"
FIRST, SECOND = ({"name": named(it), "description": it} for it in "ab")
SMALL = {"share_protocol": "NFS", "size": 1}


def client(address, **more):
    return {"access_to": address, "access_type": "ip", **more}


class TestManila(Conformance):
    sampled = False
    elsewhere = {
        f"{MANILA}Share": (("snapshot", "share_network"), "resources/test_manila.py"),
        f"{MANILA}ShareNetwork": (("nova_network",), "resources/test_manila.py"),
    }
    cases = [
        Case(
            f"{MANILA}SecurityService",
            {"type": "ldap"},
            {**FIRST, "dns_ip": "10.0.0.2", "server": "ldap", "domain": "example", "user": "me", "password": "mine"},
            update={**SECOND, "server": "other", "password": "yours"},
            replace={"type": "kerberos"},
        ),
        Case(
            f"{MANILA}ShareNetwork",
            {},
            {
                **FIRST,
                "neutron_network": "private",
                "neutron_subnet": "private-subnet",
                "security_services": [ref("one")],
            },
            update={
                **SECOND,
                "neutron_network": "heat-net",
                "neutron_subnet": "heat-subnet",
                "security_services": [ref("two")],
            },
            needs={name: res(f"{MANILA}SecurityService", type="ldap") for name in ("one", "two")},
            null=("cidr", "ip_version", "network_type", "segmentation_id"),
        ),
        Case(
            f"{MANILA}ShareType",
            {"name": named("a"), "driver_handles_share_servers": False},
            {"is_public": False, "snapshot_support": False, "extra_specs": {"tier": "gold", "copies": 2}},
            update={"extra_specs": {"tier": "silver"}},
            replace={"driver_handles_share_servers": True},
        ),
        Case(
            f"{MANILA}Share",
            SMALL,
            {
                **FIRST,
                "share_type": "default",
                "is_public": False,
                "metadata": {"team": "web", "tier": 1},
                "access_rules": [client("10.0.0.0/24"), client("10.0.1.7", access_level="ro")],
            },
            update={**SECOND, "metadata": {"team": "db"}, "access_rules": [client("10.0.1.7"), client("10.0.2.0/24")]},
            replace={"size": 2},
            shows={"status": "available"},
            null=("host", "share_server_id"),
        ),
    ]
