"""OS::Designate::RecordSet."""

from collections.abc import Iterable

from stoker.cloud import Cloud, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import Value, is_known
from stoker.resources.base import Peers, Properties, StepFailed
from stoker.resources.declaring import changeable, claim, one_of
from stoker.resources.designate import base
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Property, Shape

_TYPES = ("A", "AAAA", "CNAME", "MX", "SRV", "TXT", "SPF", "NS", "PTR", "SSHFP", "SOA", "CAA", "CERT", "NAPTR")
_LONGEST_LABEL = 63
_ORIGIN = "(the name of its zone)"


class RecordSet(base.DesignateType):
    """The DNS records of one name and type."""

    name = "OS::Designate::RecordSet"
    collection = base.RECORD_SETS
    loss = Disruption.RESTART
    properties = {
        "zone": Property(Shape.STRING, "Its zone.", required=True, refers="designate.zone"),
        "name": Property(
            Shape.STRING, "Its name, within the zone unless it ends in a dot.", constraints=base.NAME_LENGTH
        ),
        "type": Property(Shape.STRING, "The type of its records.", required=True, constraints=one_of(*_TYPES)),
        "records": changeable(Shape.LIST, "The data of each record.", required=True),
        "ttl": base.TTL,
        "description": base.DESCRIPTION,
    }
    cleared = {"description": None, "ttl": None}
    unique = ("name", "type")
    generated = True

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        settled = {name: value for name, value in wanted.items() if value != ""}
        if copy and _ORIGIN in copy.properties and copy.properties["zone"] == wanted["zone"]:
            return {**settled, _ORIGIN: copy.properties[_ORIGIN]}
        if not is_known(wanted["zone"]):
            return settled
        if zone := await cloud.read(base.ZONES, wanted["zone"]):
            return {**settled, _ORIGIN: zone["name"]}
        raise StepFailed(f"the zone {wanted['zone']} no longer exists")

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        new, old = wanted.get(name), copy.properties.get(name)
        if name == "name":
            return bool(_in_full(new, copy.properties) == _in_full(old, copy.properties))
        if name == "records" and is_known(new):
            return _distinct(new) == _distinct(old)
        return name == _ORIGIN or super().same(name, wanted, copy)

    def fields(self, properties: Properties, physical_name: str) -> Document:
        made_up = physical_name if physical_name.endswith(".") else physical_name[-_LONGEST_LABEL:].lstrip("-.")
        fields = super().fields(properties, made_up)
        return {**fields, "name": _in_full(fields["name"], properties), "records": _distinct(fields["records"])}

    def claims(self, properties: Properties) -> Iterable[str]:
        name = _in_full(properties.get("name"), properties)
        if not isinstance(name, str):
            return ()
        # A CNAME shares its name with no other record.
        kinds = _TYPES if properties["type"] == "CNAME" else [properties["type"]]
        return [it for kind in kinds for it in claim("record name", properties["zone"], name.lower(), kind)]

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """Designate makes a zone's own SOA and NS records."""
        is_the_zones = live["type"] in ("SOA", "NS") and live["name"] == live["zone_name"]
        return None if is_the_zones else await super().describe(project, live)


def _in_full(name: Value, properties: Properties) -> Value:
    is_relative = isinstance(name, str) and not name.endswith(".") and _ORIGIN in properties
    return f"{name}.{properties[_ORIGIN]}" if is_relative else name


def _distinct(records: Value) -> list[str]:
    """As Designate keeps them: each once, in no order."""
    return sorted(set(map(str, records)))
