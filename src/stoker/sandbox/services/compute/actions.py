"""The actions on a server."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from stoker.sandbox.api import Response
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, boolean, envelope, nullable, one_of, parse
from stoker.sandbox.services import images
from stoker.sandbox.services.compute import boot, interfaces
from stoker.sandbox.services.compute.flavors import find_flavor
from stoker.sandbox.services.compute.keypairs import find_keypair
from stoker.sandbox.services.compute.service import (
    METADATA,
    NAME,
    api,
    begin,
    change,
    check_metadata,
    end_task,
    require_state,
)
from stoker.sandbox.services.compute.views import show
from stoker.sandbox.services.network import PORTS
from stoker.sandbox.services.storage.service import require_status
from stoker.sandbox.store import Doc

# The actions that only change the state: the states that each starts from, its task, and the state that it ends in.
TRANSITIONS = {
    "os-stop": (("active", "error", "rescued"), "powering-off", "stopped"),
    "os-start": (("stopped",), "powering-on", "active"),
    "pause": (("active",), "pausing", "paused"),
    "unpause": (("paused",), "unpausing", "active"),
    "suspend": (("active",), "suspending", "suspended"),
    "resume": (("suspended",), "resuming", "active"),
    "rescue": (("active", "stopped", "error"), "rescuing", "rescued"),
    "unrescue": (("rescued",), "unrescuing", "active"),
    "restore": (("soft-delete",), "restoring", "active"),
}
RESIZE = {"flavorRef": boot.FIELDS["flavorRef"], "OS-DCF:diskConfig": Field(one_of("AUTO", "MANUAL"))}
REBUILD = {
    **{name: Field(field.check, since=field.since) for name, field in boot.EDITABLE.items()},
    "imageRef": Field(UUID, required=True),
    "adminPass": Field(TEXT),
    "metadata": Field(METADATA),
    "preserve_ephemeral": Field(boolean),
    "personality": boot.FIELDS["personality"],
    "key_name": Field(nullable(NAME), since=54),
    "user_data": Field(nullable(boot.user_data), since=57),
}
CONSOLE = {
    "protocol": Field(one_of("vnc", "spice", "rdp", "serial", "mks"), required=True),
    "type": Field(
        one_of("novnc", "xvpvnc", "spice-html5", "spice-direct", "rdp-html5", "serial", "webmks"), required=True
    ),
}


def _require_launched(server: Doc, action: str, *allowed: str) -> None:
    require_state(server, action, *allowed)
    if not server["_host"]:
        raise Refusal(409, f"Cannot '{action}' instance {server['id']}, which was never launched")


def power_off(call: Call, server: Doc) -> None:
    _require_launched(server, "stop", "active", "error", "rescued")
    change(call, server, _state="stopped")


def _reboot(call: Call, server: Doc, given: Any) -> None:
    kind = parse(call, given, {"type": Field(lambda word: one_of("SOFT", "HARD")(TEXT(word).upper()), required=True)})
    if kind["type"] == "SOFT":
        _require_launched(server, "reboot", "active")
        begin(call, server, "rebooting")
    else:
        _require_launched(server, "reboot", "active", "stopped", "paused", "suspended", "error")
        begin(call, server, "rebooting_hard", _state="active")


def _resize(call: Call, server: Doc, given: Any) -> None:
    flavor, old = find_flavor(call, parse(call, given, RESIZE)["flavorRef"], 400), server["_flavor"]
    _require_launched(server, "resize", "active", "stopped")
    if flavor["id"] == old["id"]:
        raise Refusal(400, "When resizing, instances must change flavor!")
    call.check_quota("cores", flavor["vcpus"] - old["vcpus"])
    call.check_quota("ram", flavor["ram"] - old["ram"])
    before = {"_flavor": old, "_state": server["_state"]}
    begin(call, server, "resize_prep", _state="resized", _flavor=flavor, _before_resize=before, _confirming=False)


def _require_verdict_due(server: Doc, action: str) -> None:
    require_state(server, action, "resized")
    if server["_confirming"]:
        raise Refusal(400, "Instance has not been resized.")


def _confirm_resize(call: Call, server: Doc, given: Any) -> Response:
    _require_verdict_due(server, "confirmResize")
    change(call, server, _confirming=True)  # Nova shows no task for this.
    call.later(server, "VERIFY_RESIZE", end_task, _state=server["_before_resize"]["_state"])
    return Response(204)


def _revert_resize(call: Call, server: Doc, given: Any) -> None:
    _require_verdict_due(server, "revertResize")
    begin(call, server, "resize_reverting", **server["_before_resize"])


def _rebuild(call: Call, server: Doc, given: Any) -> Response:
    values = parse(call, given, REBUILD)
    _require_launched(server, "rebuild", "active", "stopped", "error")
    image = images.usable(call, values.pop("imageRef"))["id"]
    for disk in server["_disks"]:
        require_status(call.store[disk["volume"]], "rebuild the server of", "in-use")
    if server["_image"]:
        server["_image"] = image
    elif call.version < 93:
        root = call.store[next(disk["volume"] for disk in server["_disks"] if disk["root"])]
        if root.get("volume_image_metadata", {}).get("image_id") != image:
            raise Refusal(400, "A server that boots from a volume cannot be rebuilt with another image.")
    if values.get("key_name"):
        find_keypair(call, values["key_name"], 400)
    check_metadata(values.get("metadata", {}))
    boot.check_files(values.pop("personality", []))
    password = values.pop("adminPass", call.random(6).hex())
    if values.pop("preserve_ephemeral", False):
        raise Refusal(400, "The current driver does not support preserving ephemeral partitions.")
    server |= {f"_{key}" if key in ("user_data", "hostname") else key: value for key, value in values.items()}
    begin(call, server, "rebuilding", _state="stopped" if server["_state"] == "stopped" else "active")
    return Response(202, {"server": show(call, server) | {"adminPass": password}})


def _change_password(call: Call, server: Doc, given: Any) -> None:
    parse(call, given, {"adminPass": Field(TEXT, required=True)})
    require_state(server, "changePassword", "active")


def _create_image(call: Call, server: Doc, given: Any) -> Response:
    values = parse(call, given, {"name": Field(NAME, required=True), "metadata": Field(METADATA, {})})
    _require_launched(server, "createImage", "active", "stopped", "paused", "suspended")
    image = images.add_image(call, values["name"], visibility="private", instance_uuid=server["id"])
    images.upload(call, values["metadata"] | image, "image_snapshot")
    begin(replace(call, doomed=""), server, "image_snapshot")
    if call.version >= 45:
        return Response(202, {"image_id": image["id"]})
    return Response(202, None, {"Location": f"{images.api.url}/images/{image['id']}"})


def _set_security_group(call: Call, server: Doc, given: Any, *, member: bool) -> None:
    name = parse(call, given, {"name": Field(NAME, required=True)})["name"]
    group = interfaces.find_security_group(call, name, 404)["id"]
    ports = interfaces.ports_of(call, server)
    if not member and not any(group in port["security_groups"] for port in ports):
        raise Refusal(404, f"Security group {name} is not associated with the instance {server['id']}.")
    for port in ports:
        others = [each for each in port["security_groups"] if each != group]
        PORTS.update(call, port, {"security_groups": [*others, group] if member else others})


ACTIONS: dict[str, Callable[[Call, Doc, Any], Response | None]] = {
    "reboot": _reboot,
    "resize": _resize,
    "confirmResize": _confirm_resize,
    "revertResize": _revert_resize,
    "rebuild": _rebuild,
    "changePassword": _change_password,
    "createImage": _create_image,
    "forceDelete": lambda call, server, _: boot.begin_deleting(call, server),
    "addSecurityGroup": lambda call, server, given: _set_security_group(call, server, given, member=True),
    "removeSecurityGroup": lambda call, server, given: _set_security_group(call, server, given, member=False),
}


@api.route("POST", "/servers/*/action", 202)
def act(call: Call, id_: str) -> Response | None:
    name = next(iter(call.body)) if isinstance(call.body, dict) and len(call.body) == 1 else None
    if name in ACTIONS:
        return ACTIONS[name](call, call.get("server", id_), call.body[name])
    if name not in TRANSITIONS:
        raise Refusal(400, f"The sandbox has no such action: {name}.")
    allowed, task, outcome = TRANSITIONS[name]
    server = call.get("server", id_)
    _require_launched(server, name.removeprefix("os-"), *allowed)
    begin(call, server, task, _state=outcome)
    return None


@api.route("POST", "/servers/*/remote-consoles", since=6)
def open_console(call: Call, id_: str) -> Doc:
    console = parse(call, envelope(call, "remote_console"), CONSOLE)
    server = call.get("server", id_)
    if console != {"protocol": "vnc", "type": "novnc"}:
        raise Refusal(400, f"Unavailable console type {console['type']}.")
    if not server["_host"]:
        raise Refusal(409, f"Instance {id_} is not ready")
    return {"remote_console": console | {"url": f"http://console.sandbox.invalid/vnc_lite.html?server={id_}"}}
