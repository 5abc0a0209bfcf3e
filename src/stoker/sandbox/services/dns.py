"""Designate: zones and their record sets. No name server answers for them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address
from typing import Any

from stoker.sandbox.api import Api, phrase
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Check, Field, integer, list_of, map_of, nullable, one_of, text
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Link, Table

_POOL = "794ccc2c-d751-44fe-b57f-8894c9f5c842"
_NAME_SERVER = "ns1.sandbox.invalid."
_LABELS = r"(?:(?!-)[A-Za-z0-9_-]{1,63}(?<!-)\.)+"
_PAGING = {"limit", "marker", "sort_key", "sort_dir"}
_DESCRIPTION = Field(nullable(text(160)), None)
_LIFE = Life(creating="PENDING", ready="ACTIVE", updating="PENDING", deleting="PENDING", busy=None)


def _like(pattern: str) -> Check:
    return text(65535, 1, pattern, "a record of this type")


_RECORDS: dict[str, Check] = {
    "A": IPv4Address,
    "AAAA": IPv6Address,
    **dict.fromkeys(("CNAME", "NS", "PTR"), _like(_LABELS)),
    **dict.fromkeys(("TXT", "SPF"), _like(r'".*"|[^\s"]+')),
    "MX": _like(r"\d+ \S*\."),
    "SRV": _like(r"\d+ \d+ \d+ \S*\."),
    "SSHFP": _like(r"\d \d [0-9A-Fa-f]+"),
    "CAA": _like(r"[01] \S+ .+"),
    "CERT": _like(r"\S+ \d+ \S+ .+"),
    "NAPTR": _like(r"\d+ \d+ .+\."),
}


def _error_document(refusal: Refusal) -> Doc:
    kind = refusal.name or phrase(refusal.status).replace(" ", "")
    said: Doc = {"message": str(refusal)}
    if kind == "InvalidObject":
        said = {"errors": {"errors": [{"path": [], **said}]}}
    return {"code": refusal.status, "type": re.sub(r"\B(?=[A-Z])", "_", kind).lower(), **said}


api = Api("dns", "/v2", _error_document)


def _lies_in(name: str, zone: str) -> bool:
    return f".{name}".lower().endswith(f".{zone}".lower())


class Records(Table):
    """What zones and record sets share."""

    def on_list(self, call: Call, *parents: str) -> Any:
        if unknown := sorted(call.params.keys() - _PAGING - {"name", "type", "email", "ttl", "description"}):
            raise Refusal(400, f"Invalid filters {', '.join(unknown)}")
        # An administrator sees other projects only by asking for that.
        return super().on_list(replace(call, settings=replace(call.settings, admin=False)), *parents)

    def on_delete(self, call: Call, *ids: str) -> Any:
        doc = self.writable(call, *ids)
        self.deleting(call, doc)
        self.begin(call, doc, "PENDING", gone=True)
        return self.show(call, doc)

    def page(self, shown: list[Doc], following: str | None) -> Any:
        return {self.plural: shown, "links": {"next": following} if following else {}, "metadata": {}}

    def begin(self, call: Call, doc: Doc, status: str, *, gone: bool = False) -> None:
        if "created_at" in doc:
            doc |= {"_action": "DELETE" if gone else "UPDATE", "updated_at": call.stamp(".000000")}
        else:
            doc |= {"_action": "CREATE", "created_at": call.stamp(".000000"), "updated_at": None}
        doc |= {"version": doc.get("version", 0) + 1, "_name": doc["name"].lower()}
        super().begin(call, doc, status, gone=gone)

    def show(self, call: Call, doc: Doc) -> Doc:
        address = f"{api.url}{self.path.replace('*', doc.get('zone_id', ''))}/{doc['id']}"
        action = "NONE" if doc["status"] == "ACTIVE" else doc["_action"]
        return {**super().show(call, doc), "action": action, "links": {"self": address}}


class Zones(Records):
    def creating(self, call: Call, doc: Doc) -> None:
        name = doc["name"]
        if name.count(".") < 2:
            raise Refusal(400, "A zone's name needs more than one label.", "InvalidZoneName")
        for other in call.store.scan(self.kind):
            if other["_name"] == name.lower():
                raise Refusal(409, f"The zone {name} already exists.", "DuplicateZone")
            if other["_project"] != call.project and (_lies_in(name, other["name"]) or _lies_in(other["name"], name)):
                raise Refusal(403, f"Another project has a zone above or below {name}", "Forbidden")
        self.updating(call, doc, {}, doc)
        doc |= {"email": doc.get("email", "hostmaster@sandbox.invalid"), "ttl": doc.get("ttl") or 3600}
        soa = f"{_NAME_SERVER} {doc['email'].replace('@', '.')}. {doc['serial']} 3600 600 86400 3600"
        for kind, record in (("SOA", soa), ("NS", _NAME_SERVER)):
            own = {"name": name, "type": kind, "records": [record], "ttl": None, "description": None}
            under = {"zone_id": doc["id"], "zone_name": name, "project_id": call.project, "_implicit": True}
            RECORD_SETS.begin(call, call.new(RECORD_SETS.kind, {**own, **under, "status": "ACTIVE"}), "")

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        _refuse_if_going(old)
        if doc["type"] == "PRIMARY" and (doc["masters"] or not doc.get("email")):
            raise Refusal(400, "A primary zone needs an email, and takes no masters.", "InvalidObject")
        if doc["type"] == "SECONDARY" and (not doc["masters"] or changes.keys() & {"email", "ttl"}):
            raise Refusal(400, "A secondary zone needs masters, and takes no email or ttl.", "InvalidObject")
        doc["masters"] = [master.removesuffix(":53") for master in doc["masters"]]
        doc["serial"] = max(doc.get("serial", 0) + 1, int(call.now)) if doc["type"] == "PRIMARY" else 1

    def deleting(self, call: Call, doc: Doc) -> None:
        if any(self.below(call, doc)):
            raise Refusal(400, f"The zone {doc['name']} has subzones, which must go first.", "ZoneHasSubZone")

    def below(self, call: Call, zone: Doc) -> Iterable[Doc]:
        return (
            it for it in call.store.scan(self.kind) if it["id"] != zone["id"] and _lies_in(it["name"], zone["name"])
        )


class RecordSets(Records):
    def creating(self, call: Call, doc: Doc) -> None:
        zone, name = call.store[doc["zone_id"]], doc["name"]
        doc["zone_name"] = zone["name"]
        if not f".{name}".endswith(f".{zone['name']}") or any(
            _lies_in(name, it["name"]) for it in ZONES.below(call, zone)
        ):
            raise Refusal(400, f"{name} does not belong in the zone {zone['name']}", "InvalidRecordsetLocation")
        beside = {it["type"] for it in call.store.find(self.kind, "name", name) if it["zone_id"] == zone["id"]}
        if beside and "CNAME" in (doc["type"], *beside):
            raise Refusal(400, "A CNAME cannot share its name with other records.", "InvalidRecordsetLocation")
        if doc["type"] == "SRV" and not re.match(r"(_[^.]+\.){2}", name):
            raise Refusal(400, f"{name} does not begin with _service._protocol.", "InvalidObject")
        self.updating(call, doc, {}, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        self._change_zone(call, doc)
        doc["records"] = sorted(set(doc["records"]))
        if doc["type"] == "CNAME" and len(doc["records"]) > 1:
            raise Refusal(400, "A CNAME has only one record.")
        for record in doc["records"]:
            try:
                _RECORDS[doc["type"]](record)
            except ValueError:
                raise Refusal(400, f"'{record}' is not a valid {doc['type']} record.", "InvalidObject") from None

    def on_delete(self, call: Call, *ids: str) -> Any:
        self._change_zone(call, self.writable(call, *ids))
        return super().on_delete(call, *ids)

    def _change_zone(self, call: Call, doc: Doc) -> None:
        zone = call.store[doc["zone_id"]]
        _refuse_if_going(zone)
        if zone["type"] == "SECONDARY":
            call.require_admin("a change to the records of a secondary zone")
        if doc.get("_implicit"):
            raise Refusal(400, "Designate manages these records itself.")
        call.store.save({**zone, "serial": zone["serial"] + 1})


def _refuse_if_going(zone: Doc) -> None:
    if zone.get("_action") == "DELETE":
        raise Refusal(400, f"The zone {zone['name']} is being deleted.")


ZONES = Zones(
    api,
    "dns_zone",
    "/zones",
    {
        "name": Field(text(254, 1, _LABELS, "a name that ends in a dot"), required=True, update=False),
        "type": Field(one_of("PRIMARY", "SECONDARY"), "PRIMARY", update=False),
        "email": Field(text(255, 1, r"[^@]+@[^@]*[^@.]", "an email address")),
        "ttl": Field(nullable(integer())),
        "description": _DESCRIPTION,
        "masters": Field(list_of(TEXT), []),
        "attributes": Field(map_of(text(50), text(50)), {}, update=False),
    },
    {"pool_id": _POOL, "shared": False, "transferred_at": None},
    update_method="PATCH",
    statuses=(202, 202, 202),
    life=_LIFE,
)
RECORD_SETS = RecordSets(
    api,
    "dns_recordset",
    "/zones/*/recordsets",
    {
        "name": Field(text(254, 1, rf"(\*\.)?{_LABELS}", "a name that ends in a dot"), required=True, update=False),
        "type": Field(one_of(*_RECORDS), required=True, update=False),
        "records": Field(list_of(text(65535)), []),
        "ttl": Field(nullable(integer()), None),
        "description": _DESCRIPTION,
    },
    statuses=(202, 202, 202),
    unique=("zone_id", "_name", "type"),
    links={"zone_id": Link("dns_zone", cascade=True)},
    parents=("zone_id",),
    life=_LIFE,
)
