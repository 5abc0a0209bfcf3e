"""What Cinder's volumes, snapshots and backups share."""

import ast
from collections.abc import Callable
from typing import Any

from stoker.sandbox.api import Api, Kind, matches, search
from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Field, map_of, nullable, text
from stoker.sandbox.identity import ZONE
from stoker.sandbox.quota_sets import Limit, serve_quotas
from stoker.sandbox.store import Doc, words

api = Api("block-storage", "/v3", versions=(3, 0, 71))

METADATA = map_of(text(least=1), TEXT)
LABELS = {"name": Field(nullable(TEXT), None), "description": Field(nullable(TEXT), None)}
FILTERS = ("name", "status", "volume_id", "availability_zone")
LIMITS = {
    **{f"{kind}s": Limit(kind) for kind in ("volume", "snapshot", "backup")},
    **{amount: Limit(amount) for amount in ("gigabytes", "backup_gigabytes")},
}


def stamp(call: Call) -> str:
    return call.stamp(".000000")


def change(call: Call, doc: Doc, **changes: Any) -> None:
    doc.update(changes, updated_at=stamp(call))
    call.store.save(doc)


def require_status(doc: Doc, action: str, *allowed: str) -> None:
    if doc["status"] not in allowed:
        states = f"its status must be {' or '.join(allowed)}, but is {doc['status']}"
        raise Refusal(400, f"Invalid {doc['_kind']}: to {action} {doc['id']}, {states}.")


def begin_creating(call: Call, kind: str, fields: Doc) -> Doc:
    doc = call.new(kind, {**fields, "status": "creating", "created_at": stamp(call), "updated_at": None})
    call.store.save(doc)
    call.later(doc, "creating", become, status="available")
    return doc


def begin_deleting(call: Call, doc: Doc) -> None:
    change(call, doc, status="deleting")
    call.later(doc, "deleting", vanish)


@step
def become(call: Call, doc: Doc, **changes: Any) -> None:
    change(call, doc, **({"status": "error"} if call.doomed else changes))


@step
def vanish(call: Call, doc: Doc) -> None:
    if call.doomed:
        change(call, doc, status="error_deleting")
    else:
        call.store.remove(doc["id"])


def serve(kind: str, show: Callable[[Call, Doc], Doc], check_deletable: Callable[[Call, Doc], None]) -> None:
    """Add the routes that list, show and delete a kind."""

    def listing(call: Call, *keep: str) -> Doc:
        filters = {name: call.params[name] for name in FILTERS if name in call.params}
        metadata = words(_metadata_filter(call))
        found = search(call, kind, {**filters, "metadata": metadata[:1]}, newest=True)
        wanted = (doc for doc in found if matches(doc, filters) and set(metadata) <= set(words(doc["metadata"])))
        return api.page(call, f"{kind}s", (show(call, doc) for doc in wanted), keep)

    def delete(call: Call, id_: str) -> None:
        doc = call.get(kind, id_)
        check_deletable(call, doc)
        begin_deleting(call, doc)

    def delete_now(call: Call, doc: Doc) -> None:
        check_deletable(call, doc)
        vanish(call, doc)

    summary = () if kind == "snapshot" else ("id", "name", "links")
    api.route("GET", f"/{kind}s")(lambda call: listing(call, *summary))
    api.route("GET", f"/{kind}s/detail")(listing)
    api.route("GET", f"/{kind}s/*")(lambda call, id_: {kind: show(call, call.get(kind, id_))})
    api.route("DELETE", f"/{kind}s/*", 202)(delete)
    api.kinds[kind] = Kind(show, delete_now)


def _metadata_filter(call: Call) -> Any:
    """Cinder takes a Python literal here, and so both kinds of quotation mark."""
    try:
        return METADATA(ast.literal_eval(call.param("metadata") or "{}"))
    except (ValueError, SyntaxError, TypeError):
        raise Refusal(400, "The metadata filter must be a map of strings.") from None


@api.route("GET", "/os-availability-zone")
def list_zones(call: Call) -> Doc:
    return {"availabilityZoneInfo": [{"zoneName": ZONE, "zoneState": {"available": True}}]}


@api.route("GET", "/messages", since=3)
def list_messages(call: Call) -> Doc:
    return {"messages": []}


@api.route("GET", "/limits")
def show_limits(call: Call) -> Doc:
    absolute = {
        "maxTotalVolumes": call.quota("volume"),
        "maxTotalVolumeGigabytes": call.quota("gigabytes"),
        "totalVolumesUsed": call.used("volume"),
        "totalGigabytesUsed": call.used("gigabytes"),
    }
    return {"limits": {"rate": [], "absolute": absolute}}


serve_quotas(api, LIMITS, deleted=200)
