"""Zaqar: queues, subscriptions and signed URLs. A queue keeps its latest messages, and passes none on."""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from stoker.sandbox.api import Api, Kind, Response, phrase
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import OBJECT, TEXT, UUID, Field, anything, integer, list_of, nullable, one_of, parse, text
from stoker.sandbox.store import Doc, public

_PAGE = 10
_MESSAGES_KEPT = 1000
_JSON_PATCH = "application/openstack-messaging-v2.0-json-patch"
_SETTINGS = {
    "_max_messages_post_size": Field(integer(1, 262144), 262144),
    "_default_message_ttl": Field(integer(60, 1209600), 3600),
    "_default_message_delay": Field(integer(0, 900), 0),
    "_dead_letter_queue": Field(anything, None),
    "_dead_letter_queue_messages_ttl": Field(integer(60, 1209600), None),
    "_max_claim_count": Field(integer(), None),
    "_enable_encrypt_messages": Field(one_of(True, False), False),
}
_SUBSCRIPTION = {
    "subscriber": Field(text(2**16, pattern=r"((trust\+)?https?|mailto):.*", what="a subscriber"), required=True),
    "ttl": Field(integer(60, 250_000_000_000), 3600),
    "options": Field(nullable(OBJECT, {}), {}),
}
_MESSAGE = {"body": Field(anything, required=True), "ttl": Field(integer(60, 1209600), 3600)}
_SHARE = {
    "paths": Field(list_of(one_of("messages", "subscriptions", "claims")), []),
    "methods": Field(list_of(TEXT), []),
    "expires": Field(lambda value: datetime.fromisoformat(TEXT(value)).replace(tzinfo=UTC), None),
}


class _Zaqar(Api):
    def answer(self, call: Call, method: str) -> Response:
        parse(call, {"Client-ID": call.headers.get("client-id")}, {"Client-ID": Field(UUID)})
        if not all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name in call.path.split("/")[2:3]):
            raise Refusal(400, "A queue's name has up to 64 letters, digits, underscores, dots and dashes.")
        return super().answer(call, method)


api = _Zaqar("messaging", "/v2", lambda it: {"title": phrase(it.status), "description": str(it)})
for _kind in ("queue", "subscription"):
    api.kinds[_kind] = Kind(lambda call, doc: public(doc), lambda call, doc: call.store.remove(doc["id"]))


def _own(call: Call, docs: Iterable[Doc]) -> list[Doc]:
    """Even an administrator has only its own project's."""
    return [doc for doc in docs if doc["_project"] == call.project]


def _page(call: Call, plural: str, by: str, shown: Iterable[Doc]) -> Doc:
    """Every page that is not empty has a next."""
    items = sorted((it for it in shown if it[by] > (call.param("marker") or "")), key=lambda it: it[by])[:_PAGE]
    queries = [urlencode({**call.params, "marker": last[by]}, doseq=True) for last in items[-1:]]
    return {plural: items, "links": [{"rel": "next", "href": f"/v2{call.path}?{query}"} for query in queries]}


def _queue(call: Call, name: str) -> Doc | None:
    return next(iter(_own(call, call.store.find("queue", "name", name))), None)


def _with_settings(call: Call, metadata: Any) -> Doc:
    if not isinstance(metadata, dict):
        raise Refusal(400, "A queue's metadata must be an object.")
    return parse(call, {key: metadata[key] for key in metadata.keys() & _SETTINGS}, _SETTINGS) | metadata


def _ensure(call: Call, name: str, metadata: Any) -> bool:
    """Whether the queue is new. One that exists is left as it is."""
    _with_settings(call, metadata)
    if is_new := not _queue(call, name):
        call.store.save(call.new("queue", {"name": name, "metadata": metadata}))
    return is_new


@api.route("GET", "/queues")
def list_queues(call: Call) -> Doc:
    shown = (
        {"name": it["name"], "href": f"/v2/queues/{it['name']}"}
        | ({"metadata": _with_settings(call, it["metadata"])} if call.param("detailed") == "true" else {})
        for it in _own(call, call.store.scan("queue"))
        if (call.param("name") or "") in it["name"]
    )
    return _page(call, "queues", "name", shown)


@api.route("PUT", "/queues/*")
def put_queue(call: Call, name: str) -> Response:
    return Response(201 if _ensure(call, name, call.body or {}) else 204)


@api.route("GET", "/queues/*")
def show_queue(call: Call, name: str) -> Doc:
    """One that does not exist has the defaults."""
    return _with_settings(call, (_queue(call, name) or {}).get("metadata", {}))


@api.route("PATCH", "/queues/*")
def patch_queue(call: Call, name: str) -> Doc:
    if call.headers.get("content-type") != _JSON_PATCH:
        raise Refusal(415, f"A PATCH must be of the type {_JSON_PATCH}.")
    if not (queue := _queue(call, name)):
        raise not_found("queue", name)
    operation = {
        "op": Field(one_of("add", "replace", "remove"), required=True),
        "path": Field(text(2**16, pattern="/metadata/[^/]+", what="a key of the metadata"), required=True),
        "value": Field(anything, None),
    }
    for change in (parse(call, it, operation) for it in (call.body if isinstance(call.body, list) else [None])):
        key = change["path"].removeprefix("/metadata/").replace("~1", "/").replace("~0", "~")
        if change["op"] != "add" and key not in {*queue["metadata"], *_SETTINGS}:
            raise Refusal(409, f"The metadata has no {key}.")
        queue["metadata"][key] = change["value"]
        if change["op"] == "remove":
            del queue["metadata"][key]
    call.store.save(queue)
    return _with_settings(call, queue["metadata"])


@api.route("DELETE", "/queues/*", 204)
def delete_queue(call: Call, name: str) -> None:
    if queue := _queue(call, name):
        call.store.remove(queue["id"])


@api.route("POST", "/queues/*/messages", 201)
def post_messages(call: Call, name: str) -> Doc:
    if not (isinstance(call.body, dict) and isinstance(given := call.body.get("messages"), list) and given):
        raise Refusal(400, "There are no messages to post.")
    posted = [parse(call, it, _MESSAGE) | {"id": call.random(12).hex(), "_since": call.now} for it in given]
    _ensure(call, name, {})
    queue = _queue(call, name) or {}
    call.store.save(queue | {"_messages": [*queue.get("_messages", ()), *posted][-_MESSAGES_KEPT:]})
    return {"resources": [f"/v2{call.path}/{it['id']}" for it in posted]}


@api.route("GET", "/queues/*/messages")
def list_messages(call: Call, name: str) -> Doc:
    held = (_queue(call, name) or {}).get("_messages", [])
    start = next((index + 1 for index, it in enumerate(held) if it["id"] == call.param("marker")), 0)
    limit = parse(call, {"limit": call.param("limit") or _PAGE}, {"limit": Field(integer(1, 20))})["limit"]
    page = [_show(call, it) for it in held[start : start + limit]]
    links = [{"rel": "next", "href": f"/v2{call.path}?marker={it['id']}"} for it in page[-1:]]
    return {"messages": page, "links": links}


@api.route("POST", "/queues/*/share")
def share_queue(call: Call, name: str) -> Doc:
    given, now = parse(call, call.body, _SHARE), datetime.fromtimestamp(call.now, UTC)
    if (expires := given["expires"] or now + timedelta(days=1)) <= now:
        raise Refusal(400, "The URL would have expired already.")
    signed = {
        "paths": sorted(f"/v2/queues/{name}/{path}" for path in given["paths"] or ["messages"]),
        "methods": sorted(given["methods"] or ["GET"]),
        "project": call.project,
        "expires": expires.strftime("%Y-%m-%dT%H:%M:%S"),
    }
    return {**signed, "signature": hashlib.sha256(f"{call.store.number('salt')} {signed}".encode()).hexdigest()}


def _subscriptions(call: Call, queue: str) -> list[Doc]:
    return _own(call, call.store.find("subscription", "_keys", queue))


def _subscription(call: Call, queue: str, field: str, value: str) -> Doc | None:
    return next((it for it in _subscriptions(call, queue) if it[field] == value), None)


def _show(call: Call, doc: Doc) -> Doc:
    return public(doc) | {"age": int(call.now - doc["_since"])}


@api.route("GET", "/queues/*/subscriptions")
def list_subscriptions(call: Call, queue: str) -> Doc:
    return _page(call, "subscriptions", "id", (_show(call, it) for it in _subscriptions(call, queue)))


@api.route("POST", "/queues/*/subscriptions", 201)
def subscribe(call: Call, queue: str) -> Doc:
    """Nobody confirms one here, and an unconfirmed one is answered with again."""
    given = parse(call, call.body, _SUBSCRIPTION)
    _ensure(call, queue, {})
    if not (doc := _subscription(call, queue, "subscriber", given["subscriber"])):
        if given["subscriber"].startswith("trust+"):
            given["options"].setdefault("trust_id", call.random(16).hex())
        doc = call.new("subscription", {**given, "source": queue, "confirmed": False})
        call.store.save(doc | {"_keys": [queue], "_since": call.now})
    return {"subscription_id": doc["id"]}


@api.route("GET", "/queues/*/subscriptions/*")
def show_subscription(call: Call, queue: str, id_: str) -> Doc:
    if not (doc := _subscription(call, queue, "id", id_)):
        raise not_found("subscription", id_)
    return _show(call, doc)


@api.route("PATCH", "/queues/*/subscriptions/*", 204)
def patch_subscription(call: Call, queue: str, id_: str) -> None:
    doc = call.store[show_subscription(call, queue, id_)["id"]] | parse(call, call.body, _SUBSCRIPTION, updating=True)
    if (_subscription(call, queue, "subscriber", doc["subscriber"]) or doc)["id"] != id_:
        raise Refusal(409, "The queue has this subscriber already.")
    call.store.save(doc)


@api.route("DELETE", "/queues/*/subscriptions/*", 204)
def unsubscribe(call: Call, queue: str, id_: str) -> None:
    if _subscription(call, queue, "id", id_):
        call.store.remove(id_)
