from tests.conformance.case import Case
from tests.conformance.suite import Conformance
from tests.support import ref, res


class TestDesignate(Conformance):
    cases = [
        Case(
            "OS::Designate::Zone",
            {"name": "example.org.", "email": "a@example.org"},
            {"ttl": 60, "description": "one", "attributes": {"tier": "gold"}},
            update={"email": "b@example.org", "ttl": 90, "description": "two"},
            replace={"name": "example.net."},
            sdk="openstack.dns.v2.zone:Zone",
            beyond_sdk=("transferred_at", "version"),
        ),
        Case(
            "OS::Designate::Zone",
            # A description that leaves no room for the token.
            {"name": "example.org.", "type": "SECONDARY", "primaries": ["192.0.2.1:53"], "description": "x" * 160},
            update={"primaries": ["192.0.2.2:5353"]},
            label="secondary",
            lab=False,  # It would need a real primary.
        ),
        Case(
            "OS::Designate::RecordSet",
            {"zone": ref("zone"), "type": "A", "records": ["192.0.2.2", "192.0.2.1", "192.0.2.2"]},
            {"name": "www", "ttl": 60, "description": "<one>"},
            update={"records": ["192.0.2.3"], "ttl": 90, "description": "two"},
            replace={"type": "CNAME", "records": ["example.net."]},
            needs={"zone": res("OS::Designate::Zone", name="example.org.", email="a@example.org")},
            external=False,
            sdk="openstack.dns.v2.recordset:Recordset",
            beyond_sdk=("created_at", "version"),
        ),
    ]
