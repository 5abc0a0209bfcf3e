"""A server's name, metadata and tags."""

from stoker.sandbox.api import Response
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, envelope, parse
from stoker.sandbox.services.compute.boot import EDITABLE
from stoker.sandbox.services.compute.service import METADATA, TAGS, api, change, check_metadata, require_state
from stoker.sandbox.services.compute.views import show
from stoker.sandbox.store import Doc

STABLE = ("active", "paused", "suspended", "stopped")


@api.route("PUT", "/servers/*")
def update_server(call: Call, id_: str) -> Doc:
    changes = parse(call, envelope(call, "server"), EDITABLE, updating=True)
    server = call.get("server", id_)
    change(call, server, _hostname=changes.pop("hostname", server["_hostname"]), **changes)
    return {"server": show(call, server)}


def _set_metadata(call: Call, server: Doc, metadata: Doc) -> Doc:
    require_state(server, "update metadata", *STABLE)
    check_metadata(metadata)
    change(call, server, metadata=metadata)
    return {"metadata": metadata}


def _given_metadata(call: Call, key: str = "metadata") -> Doc:
    return dict(parse(call, call.body, {key: Field(METADATA, required=True)})[key])


@api.route("GET", "/servers/*/metadata")
def show_metadata(call: Call, id_: str) -> Doc:
    return {"metadata": call.get("server", id_)["metadata"]}


@api.route("PUT", "/servers/*/metadata")
def replace_metadata(call: Call, id_: str) -> Doc:
    return _set_metadata(call, call.get("server", id_), _given_metadata(call))


@api.route("POST", "/servers/*/metadata")
def merge_metadata(call: Call, id_: str) -> Doc:
    server = call.get("server", id_)
    return _set_metadata(call, server, server["metadata"] | _given_metadata(call))


@api.route("GET", "/servers/*/metadata/*")
def show_item(call: Call, id_: str, key: str) -> Doc:
    metadata = call.get("server", id_)["metadata"]
    if key not in metadata:
        raise Refusal(404, "Metadata item was not found")
    return {"meta": {key: metadata[key]}}


@api.route("PUT", "/servers/*/metadata/*")
def set_item(call: Call, id_: str, key: str) -> Doc:
    server, item = call.get("server", id_), _given_metadata(call, "meta")
    if list(item) != [key]:
        raise Refusal(400, "The body must hold the one item that the path names.")
    _set_metadata(call, server, server["metadata"] | item)
    return {"meta": item}


@api.route("DELETE", "/servers/*/metadata/*", 204)
def delete_item(call: Call, id_: str, key: str) -> None:
    show_item(call, id_, key)
    server = call.get("server", id_)
    _set_metadata(call, server, {name: value for name, value in server["metadata"].items() if name != key})


def _set_tags(call: Call, id_: str, tags: list[str]) -> Doc:
    checked = parse(call, {"tags": tags}, {"tags": Field(TAGS)})["tags"]
    server = call.get("server", id_)
    require_state(server, "update tags", *STABLE, idle=False)
    call.store.save(server | {"tags": sorted(set(checked))})  # Tags do not count as a change to the server.
    return show_tags(call, id_)


@api.route("GET", "/servers/*/tags", since=26)
def show_tags(call: Call, id_: str) -> Doc:
    return {"tags": call.get("server", id_)["tags"]}


@api.route("PUT", "/servers/*/tags", since=26)
def replace_tags(call: Call, id_: str) -> Doc:
    return _set_tags(call, id_, envelope(call, "tags"))


@api.route("DELETE", "/servers/*/tags", 204, since=26)
def clear_tags(call: Call, id_: str) -> None:
    _set_tags(call, id_, [])


@api.route("GET", "/servers/*/tags/*", 204, since=26)
def require_tag(call: Call, id_: str, tag: str) -> None:
    if tag not in call.get("server", id_)["tags"]:
        raise Refusal(404, f"Server {id_} has no tag '{tag}'")


@api.route("PUT", "/servers/*/tags/*", since=26)
def add_tag(call: Call, id_: str, tag: str) -> Response:
    tags = call.get("server", id_)["tags"]
    _set_tags(call, id_, list({*tags, tag}))
    return Response(204 if tag in tags else 201)


@api.route("DELETE", "/servers/*/tags/*", 204, since=26)
def delete_tag(call: Call, id_: str, tag: str) -> None:
    require_tag(call, id_, tag)
    _set_tags(call, id_, [each for each in call.get("server", id_)["tags"] if each != tag])
