"""Objects, and the older versions that a container with `X-Versions-Location` keeps of them."""

import hashlib
import json
import math
from email.utils import formatdate
from urllib.parse import unquote

from stoker.sandbox.api import Response
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_copied
from stoker.sandbox.services.objects import holders, versions
from stoker.sandbox.services.objects.holders import OBJECT
from stoker.sandbox.services.objects.metadata import VERSIONS, merged
from stoker.sandbox.store import Doc

_LONGEST_NAME = 1024
_CONTENT = ("_text", "bytes", "hash", "content_type", "headers")


def get(call: Call, container: str, name: str) -> Response:
    if (reply := head(call, container, name)).body is None:
        raise not_copied(f"the text of {container}/{name}")
    return reply


def head(call: Call, container: str, name: str) -> Response:
    """One that is copied from another cloud has no text."""
    doc = _required(call, holders.required(call, container), name)
    own = {} if "temp_url_sig" in call.params else doc["headers"]
    described = {"content-type": doc["content_type"], "content-length": str(doc["bytes"])}
    return Response(200, doc["_text"], {**own, **described, **_version(doc), "x-timestamp": doc["timestamp"]})


def put(call: Call, container: str, name: str) -> Response:
    if (length := len(name.encode())) > _LONGEST_NAME:
        raise Refusal(400, f"Object name length of {length} longer than {_LONGEST_NAME}")
    home = holders.required(call, container)
    if (old := _find(call, home, name)) and (location := home["headers"].get(VERSIONS)):
        if not (archive := holders.find(call, location)):
            raise Refusal(412, "A precondition for this request was not met.")
        _save(call, archive, _prefix(name) + old["timestamp"], old)
    text = call.body if isinstance(call.body, str) else "" if call.body is None else json.dumps(call.body)
    content = {
        "_text": text,
        "bytes": len(text.encode()),
        "hash": hashlib.md5(text.encode(), usedforsecurity=False).hexdigest(),
        "content_type": call.headers.get("content-type", "application/octet-stream"),
        "headers": merged(call, "object", {}),
    }
    versions.record(call, home, name, doc := _save(call, home, name, content))
    return Response(201, None, _version(doc))


def delete(call: Call, container: str, name: str) -> Response:
    """The newest of its older versions takes its place."""
    home = holders.required(call, container)
    if version := call.param("version-id"):
        versions.delete(call, home, name, version)
        return Response(204)
    versions.record(call, home, name)
    archive = holders.find(call, home["headers"].get(VERSIONS, ""))
    archived = holders.inside(call, OBJECT, archive) if archive else []
    if older := [doc for doc in archived if doc["name"].startswith(_prefix(name))]:
        _save(call, home, name, older[-1])
    call.store.remove((older[-1] if older else _required(call, home, name))["id"])
    return Response(204)


def delete_in_bulk(call: Call) -> Response:
    deleted = missing = 0
    for line in str(call.body).splitlines():
        container, _, name = unquote(line).lstrip("/").partition("/")
        try:
            delete(call, container, name)
            deleted += 1
        except Refusal:
            missing += 1
    return Response(200, {"Number Deleted": deleted, "Number Not Found": missing, "Errors": []})


def _find(call: Call, home: Doc, name: str) -> Doc | None:
    return call.store.get(f"{home['id']}/{name}", OBJECT)


def _required(call: Call, home: Doc, name: str) -> Doc:
    if not (doc := _find(call, home, name)):
        raise Refusal(404, "The resource could not be found.")
    return doc


def _save(call: Call, home: Doc, name: str, content: Doc) -> Doc:
    call.store.save(doc := holders.new(call, OBJECT, home, name) | {key: content[key] for key in _CONTENT})
    return doc


def _prefix(name: str) -> str:
    return f"{len(name.encode()):03x}{name}/"


def _version(doc: Doc) -> dict[str, str]:
    return {"etag": doc["hash"], "last-modified": formatdate(math.ceil(float(doc["timestamp"])), usegmt=True)}
