"""Trunks. Each is indexed by all of its ports."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, boolean, integer, list_of, one_of, parse, record
from stoker.sandbox.services.network.collection import NAME, Collection, api, invalid, touch
from stoker.sandbox.store import Doc

SUB_PORT = record(
    port_id=Field(UUID, required=True),
    segmentation_type=Field(one_of("vlan")),
    segmentation_id=Field(integer(1, 4094)),
)
SUB_PORTS = Field(list_of(SUB_PORT), [], update=False)
FIELDS = {
    "name": NAME,
    "admin_state_up": Field(boolean, True),
    "port_id": Field(UUID, required=True, update=False),
    "sub_ports": SUB_PORTS,
}


class Trunks(Collection):
    def creating(self, call: Call, doc: Doc) -> None:
        _free_port(call, doc["port_id"])
        given, doc["sub_ports"] = doc["sub_ports"], []
        _add(call, doc, given)

    def deleting(self, call: Call, doc: Doc) -> None:
        _require_up(doc)


def _require_up(trunk: Doc) -> None:
    if not trunk["admin_state_up"]:
        raise Refusal(409, f"Trunk {trunk['id']} is disabled.", "TrunkDisabled")


def _free_port(call: Call, port_id: str) -> Doc:
    if other := call.store.first("trunk", "_keys", port_id):
        name = "ParentPortInUse" if other["port_id"] == port_id else "TrunkPortInUse"
        raise Refusal(409, f"Port {port_id} is in use by another trunk.", name)
    return call.get("port", port_id)


def _add(call: Call, trunk: Doc, sub_ports: list[Doc]) -> None:
    for new in sub_ports:
        if len(new) < 3:
            raise invalid("a sub-port needs a segmentation_type and a segmentation_id")
        if new["port_id"] == trunk["port_id"] or _free_port(call, new["port_id"])["device_id"]:
            raise Refusal(409, f"Port {new['port_id']} is in use.", "PortInUse")
        if any(each[key] == new[key] for each in trunk["sub_ports"] for key in ("port_id", "segmentation_id")):
            raise Refusal(409, f"The trunk has VLAN {new['segmentation_id']} or its port.", "DuplicateSubPort")
        trunk["sub_ports"].append(new)
    trunk["_keys"] = [trunk["port_id"], *(each["port_id"] for each in trunk["sub_ports"])]


def _request(call: Call, id_: str) -> tuple[Doc, list[Doc]]:
    trunk = TRUNKS.owned(call, id_)
    _require_up(trunk)
    return trunk, parse(call, call.body, {"sub_ports": SUB_PORTS})["sub_ports"]


@api.route("PUT", "/trunks/*/add_subports")
def add_subports(call: Call, id_: str) -> Doc:
    trunk, given = _request(call, id_)
    _add(call, trunk, given)
    touch(call, trunk)
    return TRUNKS.show(call, trunk)


@api.route("PUT", "/trunks/*/remove_subports")
def remove_subports(call: Call, id_: str) -> Doc:
    trunk, given = _request(call, id_)
    carried = {each["port_id"]: each for each in trunk["sub_ports"]}
    for each in given:
        if not carried.pop(each["port_id"], None):
            raise Refusal(404, f"Trunk {id_} has no sub-port {each['port_id']}.", "SubPortNotFound")
    trunk |= {"sub_ports": list(carried.values()), "_keys": [trunk["port_id"], *carried]}
    touch(call, trunk)
    return TRUNKS.show(call, trunk)


TRUNKS = Trunks("trunk", "/trunks", FIELDS, {"status": "DOWN"})
