from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance

HOSTS = {"resource_type": "physical:host", "min": 1, "max": 2, "resource_properties": '["==", "$rack", "a"]'}
SERVERS = {"resource_type": "virtual:instance", "amount": 2, "vcpus": 1, "memory_mb": 512, "disk_gb": 1}
LEASE = {"name": named("a"), "start_date": "2990-01-01 10:00", "end_date": "2990-01-10 10:00", "reservations": [HOSTS]}


class TestBlazar(Conformance):
    cases = [
        Case(
            "OS::Blazar::Lease",
            LEASE,
            {
                "reservations": [HOSTS, SERVERS],
                "before_end_date": "2990-01-09 10:00",
                "events": [{"event_type": "notification", "time": "2990-01-05 10:00"}],
            },
            replace={"end_date": "2990-01-11 10:00"},
            shows={"status": "PENDING", "start_date": "2990-01-01T10:00:00.000000", "degraded": False},
            null=("updated_at",),
        ),
        Case(
            "OS::Blazar::Host",
            {"name": "compute-1"},
            {"extra_capability": {"rack": "a", "gpus": 2}},
            replace={"extra_capability": {"rack": "b"}},
            shows={"hypervisor_hostname": "compute-1", "extra_capability": {"rack": "a", "gpus": "2"}},
            null=("status", "updated_at"),
        ),
    ]
