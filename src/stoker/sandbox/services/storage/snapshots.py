"""Snapshots and backups of volumes."""

from dataclasses import replace

from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, boolean, envelope, nullable, parse
from stoker.sandbox.services.storage.service import LABELS, api, become, begin_creating, change, require_status, serve
from stoker.sandbox.services.storage.volumes import EDITABLE, add_volume, contents
from stoker.sandbox.store import Doc, public

SOURCE = {"volume_id": Field(UUID, required=True), "force": Field(nullable(boolean), False)}
SNAPSHOT = {**EDITABLE, **SOURCE}
BACKUP = {
    **LABELS,
    **SOURCE,
    "container": Field(nullable(TEXT), None),
    "incremental": Field(boolean, False),
    "metadata": Field(EDITABLE["metadata"].check, since=43),
}
RESTORE = {"volume_id": Field(nullable(UUID), None), "name": LABELS["name"]}


def _save(call: Call, kind: str, values: Doc, *, live: bool) -> Doc:
    volume = call.get("volume", values["volume_id"])
    require_status(volume, f"make a {kind} of", "available", *(["in-use"] if values.pop("force") or live else []))
    return begin_creating(call, kind, {"metadata": {}, **values, "size": volume["size"], "_contents": contents(volume)})


def _occupy(call: Call, doc: Doc, status: str, lasting: str) -> None:
    """The source of a copy is busy for as long as its target is, and comes to no harm if that fails."""
    replace(call, doomed="").later(doc, lasting, become, status=doc["status"])
    change(call, doc, status=status)


def _show_backup(call: Call, backup: Doc) -> Doc:
    return public(backup) | {"links": api.links("backups", backup["id"]), "fail_reason": None}


def _check_deletable(call: Call, doc: Doc) -> None:
    require_status(doc, "delete", "available", "error")


serve("snapshot", lambda _, snapshot: public(snapshot), _check_deletable)
serve("backup", _show_backup, _check_deletable)


@api.route("POST", "/snapshots", 202)
def create_snapshot(call: Call) -> Doc:
    values = parse(call, envelope(call, "snapshot"), SNAPSHOT)
    size = call.get("volume", values["volume_id"])["size"]
    call.check_quota("gigabytes", size)
    return {
        "snapshot": public(_save(call, "snapshot", values | {"_usage": {"gigabytes": size}}, live=call.version >= 66))
    }


@api.route("POST", "/backups", 202)
def create_backup(call: Call) -> Doc:
    values = parse(call, envelope(call, "backup"), BACKUP)
    values["is_incremental"] = values.pop("incremental")
    backup = _save(call, "backup", values, live=False)
    volume = call.store[backup["volume_id"]]
    change(call, backup, _metadata=volume["metadata"])
    _occupy(call, volume, "backing-up", "creating")
    shown = _show_backup(call, backup)
    return {"backup": {key: shown[key] for key in ("id", "name", "links")}}


@api.route("POST", "/backups/*/restore", 202)
def restore_backup(call: Call, id_: str) -> Doc:
    backup = call.get("backup", id_)
    given = parse(call, envelope(call, "restore") or {}, RESTORE)
    require_status(backup, "restore", "available")
    if given["volume_id"]:
        volume = call.get("volume", given["volume_id"])
        require_status(volume, "restore to", "available")
        if volume["size"] < backup["size"]:
            raise Refusal(400, f"Invalid volume: {volume['id']} is too small for a backup of {backup['size']} GiB.")
    else:
        volume = add_volume(call, {"size": backup["size"], "name": given["name"] or f"restore_backup_{id_}"})
    _occupy(call, backup, "restoring", "restoring-backup")
    change(call, volume, status="restoring-backup", bootable=backup["_contents"]["bootable"])
    call.later(volume, "restoring-backup", end_restoring, metadata=backup.get("_metadata") or volume["metadata"])
    return {"restore": {"backup_id": id_, "volume_id": volume["id"], "volume_name": volume["name"]}}


@step
def end_restoring(call: Call, volume: Doc, metadata: Doc) -> None:
    change(
        call,
        volume,
        **({"status": "error_restoring"} if call.doomed else {"status": "available", "metadata": metadata}),
    )
