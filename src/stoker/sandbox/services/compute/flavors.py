"""Flavors, with their extra specs and access lists."""

from typing import Any

from stoker.sandbox import catalog
from stoker.sandbox.api import Kind, marker_position
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, boolean, envelope, integer, nullable, parse, text
from stoker.sandbox.services.compute.service import METADATA, NAME, api
from stoker.sandbox.store import Doc, public

PUBLIC = "os-flavor-access:is_public"
EPHEMERAL = "OS-FLV-EXT-DATA:ephemeral"


def _factor(value: Any) -> float:
    if not isinstance(value, int | float | str) or not float(value) > 0:
        raise ValueError("it must be a number above 0")
    return float(value)


FIELDS = {
    "id": Field(nullable(text(least=1, pattern=r"(?! )[a-zA-Z0-9. _-]+(?<! )", what="a flavor id"))),
    "name": Field(NAME, required=True),
    "vcpus": Field(integer(1), required=True),
    "ram": Field(integer(1), required=True),
    "disk": Field(integer(), required=True),
    EPHEMERAL: Field(integer(), 0),
    "swap": Field(integer(), 0),
    "rxtx_factor": Field(_factor, until=102),
    PUBLIC: Field(boolean, True),
    "description": Field(nullable(text(65535)), since=55),
}


def add_flavor(call: Call, given: Doc) -> Doc:
    call.require_admin("os-flavor-manage:create")
    values = {name: value for name, value in parse(call, given, FIELDS).items() if value is not None}
    flavor = call.new("flavor", values | {"_public": values[PUBLIC]})
    if call.store.get(flavor["id"]) or call.store.first("flavor", "name", flavor["name"]):
        raise Refusal(409, f"A flavor with the name {flavor['name']} or the id {flavor['id']} already exists.")
    call.store.save(flavor)
    return flavor


def find_flavor(call: Call, id_: str, status: int = 404) -> Doc:
    return catalog.find(call, "flavor", id_, status)


def _show(call: Call, flavor: Doc) -> Doc:
    shown: Doc = {"description": None, "extra_specs": {}, "rxtx_factor": 1.0, "OS-FLV-DISABLED:disabled": False}
    shown |= public(flavor) | {"links": api.links("flavors", flavor["id"])}
    shown["swap"] = flavor.get("swap") or (0 if call.version >= 75 else "")
    absent = {
        "description": call.version < 55,
        "extra_specs": call.version < 61,
        **dict.fromkeys(("rxtx_factor", "OS-FLV-DISABLED:disabled"), call.version >= 102),
    }
    return {name: value for name, value in shown.items() if not absent.get(name)}


@api.route("POST", "/flavors")
def create_flavor(call: Call) -> Doc:
    return {"flavor": _show(call, add_flavor(call, envelope(call, "flavor")))}


@api.route("GET", "/flavors/detail")
def list_in_detail(call: Call, *keep: str) -> Doc:
    found = call.store.scan("flavor", after=marker_position(call, 400))
    return api.page(call, "flavors", (_show(call, each) for each in found if catalog.is_listed(call, each)), keep)


@api.route("GET", "/flavors")
def list_flavors(call: Call) -> Doc:
    return list_in_detail(call, "id", "name", "links", "description")


@api.route("GET", "/flavors/*")
def show_flavor(call: Call, id_: str) -> Doc:
    return {"flavor": _show(call, find_flavor(call, id_))}


@api.route("DELETE", "/flavors/*", 202)
def delete_flavor(call: Call, id_: str) -> None:
    call.require_admin("os-flavor-manage:delete")
    call.store.remove(find_flavor(call, id_)["id"])


@api.route("POST", "/flavors/*/os-extra_specs")
def set_specs(call: Call, id_: str) -> Doc:
    call.require_admin("os-flavor-extra-specs:create")
    given = parse(call, call.body, {"extra_specs": Field(METADATA, required=True)})
    flavor = find_flavor(call, id_)
    call.store.save(flavor | {"extra_specs": flavor.get("extra_specs", {}) | given["extra_specs"]})
    return given


@api.route("DELETE", "/flavors/*/os-extra_specs/*")
def delete_spec(call: Call, id_: str, key: str) -> None:
    call.require_admin("os-flavor-extra-specs:delete")
    catalog.drop_spec(call, find_flavor(call, id_), "extra_specs", key)


@api.route("GET", "/flavors/*/os-flavor-access")
def list_access(call: Call, id_: str) -> Doc:
    call.require_admin("os-flavor-access")
    return {
        "flavor_access": [{"flavor_id": id_, "tenant_id": it} for it in catalog.access_list(find_flavor(call, id_))]
    }


@api.route("POST", "/flavors/*/action")
def change_access(call: Call, id_: str) -> Doc:
    flavor = find_flavor(call, id_)
    if flavor[PUBLIC] and call.is_admin:
        raise Refusal(409, "A public flavor has no access list to change.")
    catalog.change_access(call, flavor, "addTenantAccess", "removeTenantAccess", "tenant")
    return list_access(call, id_)


api.kinds["flavor"] = Kind(_show, lambda call, flavor: delete_flavor(call, flavor["id"]))
