"""Accounts and containers."""

from datetime import UTC, datetime

from stoker.sandbox.api import Response
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.services.objects.metadata import merged
from stoker.sandbox.store import Doc

CONTAINER, OBJECT, VERSION = "swift_container", "swift_object", "swift_version"

_LONGEST_NAME = 256
_LARGEST_PAGE = 10_000
_TICKS_A_SECOND = 100_000


def account(call: Call) -> Doc:
    """Every project has one, so it is of no kind that is listed."""
    id_ = f"AUTH_{call.project}"
    return call.store.get(id_) or {"id": id_, "_kind": "swift_account", "_project": call.project, "headers": {}}


def find(call: Call, container: str) -> Doc | None:
    return call.store.get(f"AUTH_{call.project}/{container}", CONTAINER)


def required(call: Call, container: str) -> Doc:
    if not (doc := find(call, container)):
        raise Refusal(404, "The resource could not be found.")
    return doc


def new(call: Call, kind: str, parent: Doc, name: str) -> Doc:
    """No two have the same timestamp, as versions are named by it."""
    ticks = max(int(call.now * _TICKS_A_SECOND), call.store.number("swift ticks")) + 1
    call.store.set_number("swift ticks", ticks)
    place = {"id": f"{parent['id']}/{name}", "_kind": kind, "_project": call.project, "_keys": [parent["id"]]}
    return {**place, "name": name, "timestamp": f"{ticks / _TICKS_A_SECOND:016.5f}", "headers": {}}


def inside(call: Call, kind: str, parent: Doc) -> list[Doc]:
    return sorted(call.store.find(kind, "_keys", parent["id"]), key=lambda doc: doc["name"].encode())


def list_containers(call: Call) -> Response:
    doc = account(call)
    rows = [_row(it, **_usage(inside(call, OBJECT, it))) for it in inside(call, CONTAINER, doc)]
    totals = {
        "x-account-container-count": len(rows),
        "x-account-object-count": sum(row["count"] for row in rows),
        "x-account-bytes-used": sum(row["bytes"] for row in rows),
    }
    return _page(call, rows, doc["headers"] | totals)


def post_account(call: Call) -> Response:
    doc = account(call)
    call.store.save(doc | {"headers": merged(call, "account", doc["headers"])})
    return Response(204)


def list_objects(call: Call, container: str) -> Response:
    doc = required(call, container)
    held = inside(call, OBJECT, doc)
    totals = dict(zip(("x-container-object-count", "x-container-bytes-used"), _usage(held).values(), strict=True))
    rows = [_row(it, **{key: it[key] for key in ("bytes", "hash", "content_type")}) for it in held]
    if "versions" in call.params:
        kept = inside(call, VERSION, doc)
        plain = (it for it in held if all(it["timestamp"] != other["version_id"] for other in kept))
        rows = [_row(it, version_id=it.get("version_id", "null")) for it in (*kept, *plain)]
    return _page(call, rows, {**doc["headers"], **totals, "x-timestamp": doc["timestamp"]})


def put_container(call: Call, container: str) -> Response:
    if (length := len(container.encode())) > _LONGEST_NAME:
        raise Refusal(400, f"Container name length of {length} longer than {_LONGEST_NAME}")
    existing = find(call, container)
    doc = existing or new(call, CONTAINER, account(call), container)
    call.store.save(doc | {"headers": merged(call, "container", doc["headers"])})
    return Response(202 if existing else 201)


def post_container(call: Call, container: str) -> Response:
    doc = required(call, container)
    call.store.save(doc | {"headers": merged(call, "container", doc["headers"])})
    return Response(204)


def delete_container(call: Call, container: str) -> Response:
    remove(call, required(call, container))
    return Response(204)


def remove(call: Call, doc: Doc) -> None:
    if call.store.first(OBJECT, "_keys", doc["id"]):
        raise Refusal(409, "There was a conflict when trying to complete your request.")
    if call.store.first(VERSION, "_keys", doc["id"]):
        raise Refusal(409, "The container still has versions.")
    call.store.remove(doc["id"])


def _usage(held: list[Doc]) -> dict[str, int]:
    return {"count": len(held), "bytes": sum(it["bytes"] for it in held)}


def _row(doc: Doc, **more: object) -> Doc:
    modified = datetime.fromtimestamp(float(doc["timestamp"]), UTC)
    return {"name": doc["name"], "last_modified": f"{modified:%Y-%m-%dT%H:%M:%S.%f}", **more}


def _page(call: Call, rows: list[Doc], headers: Doc) -> Response:
    limit, marker, prefix = (call.param(name) or "" for name in ("limit", "marker", "prefix"))
    size = float(limit) if limit.isdecimal() else _LARGEST_PAGE
    if size > _LARGEST_PAGE:
        raise Refusal(412, f"Maximum limit is {_LARGEST_PAGE}")
    wanted = [row for row in rows if row["name"].startswith(prefix) and row["name"].encode() > marker.encode()]
    page = wanted[: min(int(size), call.settings.page_size)]
    return Response(200, page, {name: str(value) for name, value in headers.items()})
