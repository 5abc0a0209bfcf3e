"""The compute hosts, their aggregates, and the zones that those make."""

from collections.abc import Iterable

from stoker.sandbox.api import Kind
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import TEXT, Field, envelope, map_of, nullable, parse, text
from stoker.sandbox.identity import ZONE
from stoker.sandbox.services.compute.service import METADATA_KEY, NAME, api
from stoker.sandbox.store import Doc, public

HOSTS = ("compute-1", "compute-2", "compute-3")
ZONE_KEY = "availability_zone"
FIELDS = {
    "name": Field(NAME, required=True),
    ZONE_KEY: Field(nullable(text(least=1, pattern=r"(?! )[^:]+(?<! )", what="the name of a zone"))),
}
HOST = {"host": Field(TEXT, required=True)}
CHANGES = {"metadata": Field(map_of(METADATA_KEY, nullable(TEXT)), required=True)}


def zones(call: Call) -> dict[str, str]:
    """By host."""
    zoned = (each for each in call.store.scan("aggregate") if ZONE_KEY in each["metadata"])
    return dict.fromkeys(HOSTS, ZONE) | {host: each["metadata"][ZONE_KEY] for each in zoned for host in each["hosts"]}


def _get(call: Call, number: str) -> Doc:
    """Its id is a small number, as a flavor's may be, so it is stored under its UUID."""
    call.require_admin("os-aggregates")
    if not number.isdecimal():
        raise Refusal(400, "The id of an aggregate must be an integer.")
    if aggregate := call.store.first("aggregate", "_keys", number):
        return aggregate
    raise not_found("aggregate", number)


def _show(call: Call, aggregate: Doc) -> Doc:
    shown = public(aggregate) | {"id": int(aggregate["_keys"][0]), ZONE_KEY: aggregate["metadata"].get(ZONE_KEY)}
    return shown | ({"uuid": aggregate["id"]} if call.version >= 41 else {})


def _save(call: Call, aggregate: Doc, status: int = 400) -> Doc:
    """`status` refuses a host in two zones, or a change of zone under a server."""
    others = [each for each in call.store.scan("aggregate") if each["id"] != aggregate["id"]]
    if any(each["name"] == aggregate["name"] for each in others):
        raise Refusal(409, f"Aggregate {aggregate['name']} already exists.")
    for other in others:
        named = {each["metadata"].get(ZONE_KEY) for each in (aggregate, other)} - {None}
        if len(named) > 1 and set(aggregate["hosts"]) & set(other["hosts"]):
            raise Refusal(status, f"A host is already in the zone {other['metadata'][ZONE_KEY]}.")
    before = zones(call)
    call.store.save(aggregate)
    if _have_servers(call, {host for host, zone in zones(call).items() if zone != before[host]}):
        raise Refusal(status, "A host with servers cannot change its zone.")
    return {"aggregate": _show(call, aggregate)}


def _have_servers(call: Call, hosts: Iterable[str]) -> bool:
    return any(server["_host"] == host for host in hosts for server in call.store.scan("server"))


def _set_metadata(aggregate: Doc, changes: Doc) -> None:
    if not changes.get(ZONE_KEY, True):
        raise Refusal(400, "The name of a zone cannot be empty.")
    aggregate["metadata"] = {key: it for key, it in (aggregate["metadata"] | changes).items() if it is not None}


@api.route("GET", "/os-aggregates")
def list_aggregates(call: Call) -> Doc:
    call.require_admin("os-aggregates:index")
    return {"aggregates": [_show(call, each) for each in call.store.scan("aggregate")]}


@api.route("POST", "/os-aggregates")
def create_aggregate(call: Call) -> Doc:
    call.require_admin("os-aggregates:create")
    values = parse(call, envelope(call, "aggregate"), FIELDS)
    times = {"created_at": call.stamp(".000000"), "updated_at": None, "deleted_at": None, "deleted": False}
    aggregate = call.new("aggregate", {"name": values["name"], "hosts": [], **times})
    aggregate["metadata"] = {ZONE_KEY: values[ZONE_KEY]} if values.get(ZONE_KEY) else {}
    aggregate["_keys"] = [str(call.store.add("aggregates", 1))]
    shown = _save(call, aggregate)["aggregate"]
    return {"aggregate": {name: value for name, value in shown.items() if name not in ("hosts", "metadata")}}


@api.route("GET", "/os-aggregates/*")
def show_aggregate(call: Call, number: str) -> Doc:
    return {"aggregate": _show(call, _get(call, number))}


@api.route("PUT", "/os-aggregates/*")
def update_aggregate(call: Call, number: str) -> Doc:
    aggregate, changes = _get(call, number), parse(call, envelope(call, "aggregate"), FIELDS, updating=True)
    aggregate["name"] = changes.pop("name", aggregate["name"])
    _set_metadata(aggregate, changes)
    return _save(call, aggregate)


@api.route("POST", "/os-aggregates/*/action")
def act(call: Call, number: str) -> Doc:
    aggregate = _get(call, number)
    action = next((it for it in ("add_host", "remove_host") if isinstance(call.body, dict) and it in call.body), "")
    if not action:
        _set_metadata(aggregate, parse(call, envelope(call, "set_metadata"), CHANGES)["metadata"])
        return _save(call, aggregate)
    host, hosts = parse(call, envelope(call, action), HOST)["host"], aggregate["hosts"]
    if host not in (HOSTS if action == "add_host" else hosts):
        raise not_found("compute_host", host)
    if action == "add_host" and host in hosts:
        raise Refusal(409, f"Aggregate {number} already has the host {host}.")
    aggregate["hosts"] = [*hosts, host] if action == "add_host" else [each for each in hosts if each != host]
    return _save(call, aggregate, 409)


@api.route("DELETE", "/os-aggregates/*")
def delete_aggregate(call: Call, number: str) -> None:
    aggregate = _get(call, number)
    if aggregate["hosts"]:
        raise Refusal(400, f"Aggregate {number} still has hosts.")
    call.store.remove(aggregate["id"])


@api.route("GET", "/os-availability-zone")
def list_zones(call: Call) -> Doc:
    names = sorted(set(zones(call).values()))
    return {"availabilityZoneInfo": [{"zoneName": it, "zoneState": {"available": True}, "hosts": None} for it in names]}


@api.route("GET", "/os-services")
def list_services(call: Call) -> Doc:
    call.require_admin("os-services:list")
    running = {"binary": "nova-compute", "status": "enabled", "state": "up"}
    placed = enumerate(zones(call).items(), 1)
    return {"services": [{"id": n, "host": host, "zone": zone, **running} for n, (host, zone) in placed]}


@api.route("GET", "/os-hypervisors")
def list_hosts(call: Call) -> Doc:
    call.require_admin("os-hypervisors:list")
    return {"hypervisors": [{"id": n, "hypervisor_hostname": host, "state": "up"} for n, host in enumerate(HOSTS, 1)]}


api.kinds["aggregate"] = Kind(_show, lambda call, aggregate: delete_aggregate(call, aggregate["_keys"][0]))
