"""The actions on a volume."""

from collections.abc import Callable

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Field, Fields, boolean, integer, one_of, parse
from stoker.sandbox.services.storage.service import api, become, change, require_status
from stoker.sandbox.services.storage.volume_types import find_type, of_type
from stoker.sandbox.store import Doc


def _extend(call: Call, volume: Doc, given: Doc) -> None:
    require_status(volume, "extend", "available", *(["in-use"] if call.version >= 42 else []))
    size = given["new_size"]
    if size <= volume["size"]:
        raise Refusal(400, f"Invalid input: the new size, {size}, must be greater than the current, {volume['size']}.")
    call.check_quota("gigabytes", size - volume["size"])
    call.later(volume, "extending", become, status=volume["status"], size=size)
    change(call, volume, status="extending", _usage={"gigabytes": size})


def _retype(call: Call, volume: Doc, given: Doc) -> None:
    require_status(volume, "retype", "available", "in-use")
    fields = of_type(find_type(call, given["new_type"]))
    if fields["volume_type_id"] == volume["volume_type_id"]:
        raise Refusal(400, f"Invalid input: the volume already has the type {fields['volume_type']}.")
    if fields["multiattach"] != volume["multiattach"]:
        require_status(volume, "change multiattach on", "available")
    call.later(volume, "retyping", become, status=volume["status"], **fields)
    change(call, volume, status="retyping")


def _set_readonly(call: Call, volume: Doc, given: Doc) -> None:
    require_status(volume, "update the readonly flag of", "available")
    change(call, volume, _admin_metadata={"readonly": str(given["readonly"])})


def _set_bootable(call: Call, volume: Doc, given: Doc) -> None:
    change(call, volume, bootable=str(given["bootable"]).lower())


RETYPE = {"new_type": Field(TEXT, required=True), "migration_policy": Field(one_of("on-demand", "never", None))}
ACTIONS: dict[str, tuple[Callable[[Call, Doc, Doc], None], Fields]] = {
    "os-extend": (_extend, {"new_size": Field(integer(1), required=True)}),
    "os-retype": (_retype, RETYPE),
    "os-update_readonly_flag": (_set_readonly, {"readonly": Field(boolean, required=True)}),
    "os-set_bootable": (_set_bootable, {"bootable": Field(boolean, required=True)}),
}


@api.route("POST", "/volumes/*/action", 202)
def act(call: Call, id_: str) -> None:
    volume = call.get("volume", id_)
    name = next(iter(call.body)) if isinstance(call.body, dict) and len(call.body) == 1 else None
    if name in ("os-reset_status", "os-force_delete", "os-force_detach"):
        call.require_admin(name)
    if name not in ACTIONS:
        raise Refusal(400, f"The sandbox has no such action: {name}.")
    action, fields = ACTIONS[name]
    action(call, volume, parse(call, call.body[name], fields))
