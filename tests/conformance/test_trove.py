from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

TYPE = "OS::Trove::Instance"
SMALL = {"flavor": "m1.small", "size": 2}
MEMBER = {"flavor": "m1.small", "volume_size": 2, "networks": [{"network": "private"}]}


def user(name, *databases, **more):
    return {"name": name, "password": "pass_word", "databases": list(databases), **more}


class TestTrove(Conformance):
    elsewhere = {TYPE: (("restore_point",), "resources/test_trove.py")}
    cases = [
        Case(
            TYPE,
            SMALL,
            {
                "name": named("a"),
                "datastore_type": "mysql",
                "datastore_version": "5.7",
                "availability_zone": "nova",
                "networks": [{"network": "private", "fixed_ip": "10.0.1.7"}],
                "databases": [{"name": "shop"}, {"name": "old"}],
                "users": [user("web", "shop", "old"), user("cron", "old", host="10.0.0.%")],
            },
            update={
                "name": named("b"),
                "flavor": "m1.medium",
                "databases": [{"name": "shop"}, {"name": "new", "character_set": "latin1"}],
                "users": [user("web", "shop", "new", password="other_word"), user("audit", "new")],
            },
            replace={"datastore_version": "8.0"},
            shows={"hostname": "10.0.1.7"},
            sdk="openstack.database.v1.instance:Instance",
            beyond_sdk=("availability_zone", "databases", "flavorRef", "ip", "nics", "operating_status", "users"),
        ),
        Case(
            TYPE,
            {"flavor": "m1.medium", "size": 3, "replica_of": ref("source"), "replica_count": 1},
            update={"size": 4},
            needs={"source": res(TYPE, **SMALL)},
            null=("hostname",),
            unseen=("size",),
            label="replica",
        ),
        Case(
            "OS::Trove::Cluster",
            {"datastore_type": "mariadb", "datastore_version": "11.4", "instances": [MEMBER] * 3},
            {"name": named("a")},
            replace={"instances": [MEMBER] * 4},
        ),
    ]
