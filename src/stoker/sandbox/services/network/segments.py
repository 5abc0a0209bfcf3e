"""Segments. Every network is born with one, which only an administrator sees."""

import uuid

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, integer, nullable, text
from stoker.sandbox.identity import ADMIN_PROJECT
from stoker.sandbox.services.network.collection import Collection, invalid
from stoker.sandbox.store import Doc, public

PLACE = ("network_type", "physical_network", "segmentation_id")
# Whether each type lies on a physical network, and its greatest id.
TYPES = {
    "local": (False, 0),
    "flat": (True, 0),
    "vlan": (True, 4094),
    **dict.fromkeys(("vxlan", "geneve", "gre"), (False, 2**24 - 1)),
}
FIRST_CHOSEN = 3000
FIELDS = {
    "name": Field(nullable(TEXT), None),
    "network_id": Field(UUID, required=True, update=False),
    "network_type": Field(TEXT, required=True, update=False),
    "physical_network": Field(text(64), None, update=False),
    "segmentation_id": Field(integer(), None, update=False),
}


class Segments(Collection):
    def show(self, call: Call, doc: Doc) -> Doc:
        return {key: value for key, value in public(doc).items() if key not in ("project_id", "tenant_id", "tags")}

    def creating(self, call: Call, doc: Doc) -> None:
        _reserve(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        for subnet in call.store.find("subnet", "network_id", doc["network_id"]):
            if subnet.get("segment_id") == doc["id"]:
                raise Refusal(409, f"Segment {doc['id']} is in use by subnet {subnet['id']}.", "SegmentInUse")


def segments_of(call: Call, network_id: str) -> list[Doc]:
    return list(call.store.find("segment", "network_id", network_id))


def as_provider(segment: Doc) -> Doc:
    return {f"provider:{key}": segment[key] for key in PLACE}


def place_key(segment: Doc) -> str:
    """No two segments have the same."""
    return " ".join(str(segment[key]) for key in PLACE)


def lay(call: Call, network: Doc) -> None:
    """Makes a new network's segments from the fields that ask for them."""
    single = {key: network.pop(key) for key in as_provider(dict.fromkeys(PLACE)) if key in network}
    for index, asked in enumerate(network.pop("segments", None) or [single or {"provider:network_type": "vxlan"}]):
        segment = {key: asked.get(f"provider:{key}") for key in PLACE}
        segment |= {"id": str(uuid.uuid5(uuid.UUID(network["id"]), str(index))), "network_id": network["id"]}
        segment |= {"name": None, "description": None, "tags": [], "revision_number": 0}
        segment |= {"created_at": call.stamp(), "updated_at": call.stamp()}
        segment |= {"_kind": "segment", "_project": ADMIN_PROJECT, "_public": False, "_implicit": True}
        _reserve(call, segment)
        call.store.save(segment)


def relay(call: Call, network: Doc) -> None:
    """Of all that a network's provider fields say, only the id of a single segment can change."""
    asked = {key: network.pop(f"provider:{key}") for key in PLACE if f"provider:{key}" in network}
    if not asked:
        return
    segments = segments_of(call, network["id"])
    if len(segments) != 1 or any(asked.get(key, segments[0][key]) != segments[0][key] for key in PLACE[:2]):
        raise invalid("only the segmentation id of a network with one segment can be updated")
    _reserve(call, segment := segments[0] | asked)
    call.store.save(segment)


def _reserve(call: Call, segment: Doc) -> None:
    kind, physical, number = (segment[key] for key in PLACE)
    if not isinstance(kind, str) or kind not in TYPES:
        raise invalid(f"the network_type '{kind}' is not supported")
    is_physical, most = TYPES[kind]
    if bool(physical) != is_physical and (physical or number or not most):
        raise invalid(f"a {kind} network {'needs a' if is_physical else 'cannot have a'} physical_network")
    if number is not None and not (str(number).isdecimal() and 1 <= int(number) <= most):
        raise invalid(f"{number} is not a segmentation id for a {kind} network")
    drawn = ((FIRST_CHOSEN + call.store.add(f"{kind} ids", 1)) % most + 1 for _ in range(most))
    for each in drawn if most and number is None else [number and int(number)]:
        key = place_key(segment | {"segmentation_id": each})
        if kind == "local" or (call.store.first("segment", "_keys", key) or segment)["id"] == segment["id"]:
            segment |= {"segmentation_id": each, "_keys": [key]}
            return
    raise Refusal(409, f"The {kind} segment {number or physical} is in use.", f"{kind.title()}IdInUse")


Segments("segment", "/segments", FIELDS, admin=True)
