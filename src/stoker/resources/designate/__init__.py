"""The types of Designate, the DNS service."""

TYPES = {"OS::Designate::RecordSet": "record_set", "OS::Designate::Zone": "zone"}
