"""Blazar. It keeps a lease's terms and its clock, and sets no host aside."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, Field, boolean, integer, list_of, nullable, one_of, parse, record, text
from stoker.sandbox.identity import ADMIN_PROJECT, ZONE
from stoker.sandbox.services.compute import add_flavor
from stoker.sandbox.services.compute.aggregates import HOSTS
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Table


def _error_document(refusal: Refusal) -> Doc:
    return {"error_code": refusal.status, "error_message": str(refusal), "error_name": refusal.status}


api = Api("reservation", "/v1", _error_document)


def _date(value: Any) -> str:
    return datetime.strptime(TEXT(value), "%Y-%m-%d %H:%M").isoformat(timespec="microseconds")


def _now(call: Call) -> str:
    return _date(datetime.fromtimestamp(call.now, UTC).strftime("%Y-%m-%d %H:%M"))


def _times(call: Call) -> Doc:
    return {"created_at": call.stamp("").replace("T", " "), "updated_at": None}


_FILTER = Field(text(2**24), required=True)
_TERMS = {
    "physical:host": {
        **dict.fromkeys(("min", "max"), Field(integer(1), required=True)),
        **dict.fromkeys(("hypervisor_properties", "resource_properties"), _FILTER),
        "before_end": Field(one_of("", "default", "snapshot"), "default"),
    },
    "virtual:instance": {
        **dict.fromkeys(("vcpus", "memory_mb", "disk_gb"), Field(integer(), required=True)),
        "amount": Field(integer(1), required=True),
        "affinity": Field(nullable(boolean), required=True),
        "resource_properties": _FILTER,
    },
}
_LEASE = {
    "name": Field(text(80), required=True),
    **dict.fromkeys(("start_date", "end_date"), Field(_date, required=True)),
    "before_end_date": Field(nullable(_date), None),
    "reservations": Field(list_of(OBJECT), []),
    "events": Field(list_of(record(event_type=Field(text(66), required=True), time=Field(_date, required=True))), []),
}
_HARDWARE = {
    "hypervisor_type": "QEMU",
    "hypervisor_version": 8002002,
    "cpu_info": '{"arch": "x86_64"}',
    "vcpus": 64,
    "memory_mb": 262144,
    "local_gb": 2048,
}


class _Blazar(Table):
    def given(self, call: Call) -> Any:
        """Only replies are wrapped."""
        return call.body

    def on_list(self, call: Call, *parents: str) -> Any:
        """It has neither filters nor pages."""
        return {self.plural: [self.show(call, doc) for doc in call.store.scan(self.kind) if call.sees(doc)]}


class _Leases(_Blazar):
    def creating(self, call: Call, doc: Doc) -> None:
        start, end, before_end = doc["start_date"], doc["end_date"], doc.pop("before_end_date")
        if start < _now(call):
            raise Refusal(400, "A lease cannot start in the past.")
        if end <= start:
            raise Refusal(400, "A lease must end after it starts.")
        if before_end and not start < before_end < end:
            raise Refusal(403, "The before_end_date is not within the lease.")
        own = {"start_lease": start, "end_lease": end} | ({"before_end_lease": before_end} if before_end else {})
        events = [*doc["events"], *({"event_type": kind, "time": time} for kind, time in own.items())]
        part = {"lease_id": doc["id"], **_times(call)}
        doc["events"] = [{"id": call.new_id(), **part, **event} for event in events]
        doc["reservations"] = [part | _reserve(call, given) for given in doc["reservations"]]
        doc |= {"user_id": call.project, "trust_id": call.random(16).hex(), **_times(call)}

    def deleting(self, call: Call, doc: Doc) -> None:
        for each in doc["reservations"]:
            if call.store.get(each["id"], "flavor"):
                call.store.remove(each["id"])

    def show(self, call: Call, doc: Doc) -> Doc:
        now = _now(call)
        stage = (doc["start_date"] <= now) + (doc["end_date"] <= now)
        return super().show(call, doc) | {
            "status": doc["status"] if doc["status"] == "ERROR" else ("PENDING", "ACTIVE", "TERMINATED")[stage],
            "reservations": [it | {"status": ("pending", "active", "deleted")[stage]} for it in doc["reservations"]],
            "events": [it | {"status": "DONE" if it["time"] <= now else "UNDONE"} for it in doc["events"]],
        }


def _reserve(call: Call, given: Doc) -> Doc:
    kind = str(given.get("resource_type"))
    if kind not in _TERMS:
        raise Refusal(400, f"The resource type {kind} cannot be reserved.")
    terms = parse(call, {key: value for key, value in given.items() if key in _TERMS[kind]}, _TERMS[kind])
    terms |= {"id": call.new_id(), "resource_id": call.new_id(), "resource_type": kind}
    if terms.get("max", 0) < terms.get("min", 0):
        raise Refusal(400, "The max of a reservation is less than its min.")
    if kind == "virtual:instance":
        size = {"vcpus": terms["vcpus"], "ram": terms["memory_mb"], "disk": terms["disk_gb"]}
        flavor = {"id": terms["id"], "name": f"reservation:{terms['id']}", **size}
        terms["flavor_id"] = add_flavor(replace(call, project=ADMIN_PROJECT), flavor)["id"]
    return terms | {"missing_resources": False, "resources_changed": False}


class _Hosts(_Blazar):
    def on_list(self, call: Call, *parents: str) -> Any:
        call.require_admin("blazar:oshosts:get")
        return super().on_list(call)

    def create(self, call: Call, given: Any, **fixed: Any) -> Doc:
        """Whatever it does not know is an extra capability."""
        call.require_admin("blazar:oshosts:post")
        if not isinstance(given, dict) or not given.get("name") or any(len(key) > 64 for key in given):
            raise Refusal(400, "A host needs a name, and no key may be longer than 64 characters.")
        found = [host for host in HOSTS if str(given["name"]) in host]
        if len(found) != 1:
            raise Refusal(409 if found else 404, f"{len(found)} hypervisors match '{given['name']}'.")
        if any(server["_host"] == found[0] for server in call.store.scan("server")):
            raise Refusal(409, f"The host {found[0]} has servers.")
        labels = {key: str(value) for key, value in given.items() if key not in ("name", "id") and key[:1] != "_"}
        known = {"hypervisor_hostname": found[0], "service_name": found[0], "availability_zone": ZONE, **_HARDWARE}
        state = {"status": None, "reservable": True, "trust_id": call.random(16).hex(), **_times(call)}
        doc = call.new(self.kind, {**labels, **known, **state})
        self.save(call, doc)
        return doc


_Leases(api, "lease", "/leases", _LEASE, {"degraded": False}, key="lease", update_method="", life=Life(ready="PENDING"))
_Hosts(
    api,
    "reservable_host",
    "/os-hosts",
    {},
    key="host",
    plural="hosts",
    owner="",
    update_method="",
    admin=True,
    unique=("hypervisor_hostname",),
)
