"""QoS specs, and the volume types that have them. Some of the writes here are GETs, as in Cinder."""

from stoker.sandbox import catalog
from stoker.sandbox.api import Kind, search
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Field, envelope, list_of, parse
from stoker.sandbox.services.storage.service import api
from stoker.sandbox.services.storage.volume_types import SPECS
from stoker.sandbox.store import Doc, public


def _get(call: Call, id_: str) -> Doc:
    call.require_admin("volume_extension:qos_specs_manage")
    return call.get("qos_specs", id_)


def _given(call: Call) -> Doc:
    specs: Doc = parse(call, {"qos_specs": envelope(call, "qos_specs")}, {"qos_specs": Field(SPECS)})["qos_specs"]
    if specs.get("consumer", "both") not in ("front-end", "back-end", "both"):
        raise Refusal(400, "The consumer must be front-end, back-end or both.")
    return specs


def _merge(call: Call, qos: Doc, specs: Doc) -> None:
    qos["consumer"] = specs.pop("consumer", qos["consumer"])
    qos["specs"] |= specs
    call.store.save(qos)


def _types(call: Call, id_: str) -> list[Doc]:
    return [volume_type for volume_type in call.store.scan("volume_type") if volume_type.get("_qos") == id_]


@api.route("GET", "/qos-specs")
def list_qos_specs(call: Call) -> Doc:
    call.require_admin("volume_extension:qos_specs_manage:get_all")
    return api.page(call, "qos_specs", map(public, search(call, "qos_specs", {}, newest=True)))


@api.route("POST", "/qos-specs")
def create_qos_specs(call: Call) -> Doc:
    call.require_admin("volume_extension:qos_specs_manage:create")
    specs = _given(call)
    if not (name := (specs.pop("name", None) or "").strip()):
        raise Refusal(400, "QoS specs need a name.")
    if call.store.first("qos_specs", "name", name):
        raise Refusal(409, f"QoS specs {name} already exist.")
    _merge(call, qos := call.new("qos_specs", {"name": name, "consumer": "back-end", "specs": {}}), specs)
    return show_qos_specs(call, qos["id"])


@api.route("GET", "/qos-specs/*")
def show_qos_specs(call: Call, id_: str) -> Doc:
    return {"qos_specs": public(_get(call, id_)), "links": api.links("qos-specs", id_)}


@api.route("PUT", "/qos-specs/*")
def set_keys(call: Call, id_: str) -> Doc:
    _merge(call, _get(call, id_), _given(call))
    return dict(call.body)


@api.route("PUT", "/qos-specs/*/delete_keys", 202)
def delete_keys(call: Call, id_: str) -> None:
    qos = _get(call, id_)
    for key in parse(call, call.body, {"keys": Field(list_of(TEXT, unique=True), required=True)})["keys"]:
        catalog.drop_spec(call, qos, "specs", key)


@api.route("DELETE", "/qos-specs/*", 202)
def delete_qos_specs(call: Call, id_: str) -> None:
    for volume_type in _types(call, _get(call, id_)["id"]):
        if (call.param("force") or "").lower() != "true":
            raise Refusal(400, f"QoS specs {id_} are still in use.")
        call.store.save(volume_type | {"_qos": None})
    call.store.remove(id_)


@api.route("GET", "/qos-specs/*/associations")
def list_associations(call: Call, id_: str) -> Doc:
    types = _types(call, _get(call, id_)["id"])
    return {
        "qos_associations": [{"association_type": "volume_type", "name": it["name"], "id": it["id"]} for it in types]
    }


def _named_type(call: Call, id_: str) -> Doc:
    _get(call, id_)
    if not (type_id := call.param("vol_type_id")):
        raise Refusal(400, "The query needs a vol_type_id.")
    return catalog.find(call, "volume_type", type_id)


@api.route("GET", "/qos-specs/*/associate", 202)
def associate(call: Call, id_: str) -> None:
    volume_type = _named_type(call, id_)
    if volume_type.get("_qos") not in (None, id_):
        raise Refusal(400, f"Volume type {volume_type['id']} already has the QoS specs {volume_type['_qos']}.")
    call.store.save(volume_type | {"_qos": id_})


@api.route("GET", "/qos-specs/*/disassociate", 202)
def disassociate(call: Call, id_: str) -> None:
    volume_type = _named_type(call, id_)
    if volume_type.get("_qos") == id_:
        call.store.save(volume_type | {"_qos": None})


api.kinds["qos_specs"] = Kind(lambda _, qos: public(qos), lambda call, qos: delete_qos_specs(call, qos["id"]))
