"""Cinder's side of an attachment, which only Nova drives. A server holds a volume from the moment it reserves it."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.services.storage.service import change, require_status, stamp
from stoker.sandbox.store import Doc


def reserve(call: Call, volume: Doc, server_id: str) -> None:
    if server_id in volume["_holders"]:
        raise Refusal(400, f"Invalid volume: {volume['id']} is already attached to server {server_id}.")
    if volume["multiattach"] and call.version < 60:
        raise Refusal(400, "Volumes with several attachments need compute API version 2.60.")
    require_status(
        volume, "attach", "available", *(["in-use", "reserved", "attaching"] if volume["multiattach"] else [])
    )
    change(call, volume, status="reserved", _holders=[*volume["_holders"], server_id])


def connect(call: Call, volume: Doc, server_id: str, device: str, attachment_id: str) -> None:
    ids = {"id": volume["id"], "volume_id": volume["id"], "attachment_id": attachment_id, "server_id": server_id}
    attachment = {**ids, "host_name": None, "device": device, "attached_at": stamp(call)}
    others = [each for each in volume["attachments"] if each["server_id"] != server_id]
    change(call, volume, status="in-use", attachments=[*others, attachment])


def release(call: Call, volume: Doc, server_id: str) -> None:
    holders = [each for each in volume["_holders"] if each != server_id]
    attachments = [each for each in volume["attachments"] if each["server_id"] != server_id]
    status = "error" if volume["status"] == "error" else "in-use" if holders else "available"
    change(call, volume, status=status, attachments=attachments, _holders=holders)
