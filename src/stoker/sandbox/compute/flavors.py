"""Flavors. An administrator can add and delete them."""

from stoker.sandbox.api import Kind, search
from stoker.sandbox.call import Call
from stoker.sandbox.compute.service import NAME, api
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, envelope, integer, parse
from stoker.sandbox.store import Doc, public

FIELDS = {
    "id": Field(NAME),
    "name": Field(NAME, required=True),
    "vcpus": Field(integer(1), required=True),
    "ram": Field(integer(1), required=True),
    "disk": Field(integer(), required=True),
}
FILLED = {"OS-FLV-EXT-DATA:ephemeral": 0, "os-flavor-access:is_public": True, "_public": True}


def add_flavor(call: Call, given: Doc) -> Doc:
    call.require_admin("os-flavor-manage:create")
    flavor = call.new("flavor", parse(call, given, FIELDS) | FILLED)
    if call.store.get(flavor["id"]) or call.store.first("flavor", "name", flavor["name"]):
        raise Refusal(409, f"A flavor with the name {flavor['name']} or the id {flavor['id']} already exists.")
    call.store.save(flavor)
    return flavor


def _show(call: Call, flavor: Doc) -> Doc:
    shown = public(flavor) | {"swap": 0 if call.version >= 75 else "", "links": api.links("flavors", flavor["id"])}
    if call.version >= 55:
        shown["description"] = None
    if call.version >= 61:
        shown["extra_specs"] = {}
    if call.version < 102:
        shown |= {"rxtx_factor": 1.0, "OS-FLV-DISABLED:disabled": False}
    return shown


@api.route("POST", "/flavors")
def create_flavor(call: Call) -> Doc:
    return {"flavor": _show(call, add_flavor(call, envelope(call, "flavor")))}


@api.route("GET", "/flavors/detail")
def list_in_detail(call: Call, *keep: str) -> Doc:
    found = search(call, "flavor", {}, bad_marker=400)
    return api.page(call, "flavors", (_show(call, flavor) for flavor in found), keep)


@api.route("GET", "/flavors")
def list_flavors(call: Call) -> Doc:
    return list_in_detail(call, "id", "name", "links", "description")


@api.route("GET", "/flavors/*")
def show_flavor(call: Call, id_: str) -> Doc:
    return {"flavor": _show(call, call.get("flavor", id_))}


@api.route("DELETE", "/flavors/*", 202)
def delete_flavor(call: Call, id_: str) -> None:
    call.require_admin("os-flavor-manage:delete")
    call.store.remove(call.get("flavor", id_)["id"])


api.kinds["flavor"] = Kind(_show, lambda call, flavor: delete_flavor(call, flavor["id"]))
