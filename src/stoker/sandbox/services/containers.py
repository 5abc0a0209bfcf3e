"""Zun. A container takes real ports and volumes, and runs nothing."""

from typing import Any

from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import (
    OBJECT,
    TEXT,
    Check,
    Field,
    address,
    boolean,
    integer,
    list_of,
    map_of,
    one_of,
    parse,
    record,
    text,
)
from stoker.sandbox.services.clusters import error_list
from stoker.sandbox.services.compute.interfaces import check_nic, find_security_group
from stoker.sandbox.services.network import PORTS
from stoker.sandbox.services.network.ports import set_device
from stoker.sandbox.services.storage import attachments
from stoker.sandbox.services.storage.service import require_status
from stoker.sandbox.services.storage.volumes import add_volume
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Table

api = Api("container", "/v1", lambda refusal: error_list("container", refusal), (1, 20, 40))


def _cpus(value: Any) -> float:
    if not isinstance(value, int | float) or not 0.1 <= value <= 16:
        raise ValueError("it is not a number from 0.1 to 16")
    return float(value)


_LONG = text(2**20)
_NIC = {"network": Field(TEXT, None), "port": Field(TEXT, None)}
_MOUNT = record(destination=Field(_LONG, required=True), source=Field(TEXT), size=Field(integer(1)))
_RESTART = record(
    Name=Field(one_of("no", "always", "on-failure", "unless-stopped"), required=True),
    MaximumRetryCount=Field(lambda value: str(integer()(value)), "0"),
)
_FIXED: dict[str, tuple[Check, Any]] = {
    "image": (text(least=2), None),
    "image_driver": (one_of("docker", "glance"), "docker"),
    "command": (list_of(_LONG), []),
    "workdir": (_LONG, None),
    "environment": (map_of(_LONG, _LONG), {}),
    "labels": (OBJECT, {}),
    "hostname": (text(least=1, pattern=r"[a-zA-Z0-9._-]*", what="a host name"), None),
    "restart_policy": (_RESTART, None),
    "interactive": (boolean, False),
    "tty": (boolean, False),
    "hints": (OBJECT, {}),
    "security_groups": (list_of(TEXT), []),
    "mounts": (list_of(_MOUNT), []),
    "nets": (list_of(record(**_NIC, **{f"v{n}-fixed-ip": Field(address, None) for n in (4, 6)})), []),
}
_FIELDS = {
    **{
        name: Field(check, default, required=name == "image", update=False) for name, (check, default) in _FIXED.items()
    },
    "image_pull_policy": Field(one_of("never", "always", "ifnotpresent"), None, update=False, admin=True),
    "name": Field(text(pattern=r"[a-zA-Z0-9][a-zA-Z0-9_.-]+", what="a container's name"), "container"),
    "cpu": Field(_cpus, 1.0),
    "memory": Field(lambda value: str(integer(4, 8192)(value)), "512"),
}


class _Containers(Table):
    def page(self, shown: list[Doc], following: str | None) -> Any:
        return {self.plural: shown, "next": following}

    def creating(self, call: Call, doc: Doc) -> None:
        if call.param("run") != "true":
            raise Refusal(400, "The sandbox makes only containers that are to be run.")
        del doc["hints"]
        doc |= {"tty": doc["tty"] if call.version >= 36 else doc["interactive"], "addresses": {}}
        doc |= {"user_id": call.project, "created_at": call.stamp("").replace("T", " "), "updated_at": None}
        doc["security_groups"] = [find_security_group(call, ref)["id"] for ref in doc["security_groups"]]
        doc["_volumes"] = dict(_mount(call, doc, mount) for mount in doc.pop("mounts"))
        for net in doc.pop("nets") or [_any_network(call)]:
            _attach(call, doc, net, net.get("v4-fixed-ip") or net.get("v6-fixed-ip"))

    def on_delete(self, call: Call, *ids: str) -> Any:
        status, is_forced = self.get(call, *ids)["status"], call.param("force") == "true"
        if is_forced:
            call.require_admin("container:delete_force")
        if status == "Paused" or (status == "Running" and not (is_forced or call.param("stop") == "true")):
            raise Refusal(409, f"A container that is {status} cannot be deleted.")
        super().on_delete(call, *ids)

    def deleting(self, call: Call, doc: Doc) -> None:
        for network in list(doc["addresses"]):
            _detach(call, doc, network)
        for volume_id, is_own in doc["_volumes"].items():
            if volume := call.store.get(volume_id):
                attachments.release(call, volume, doc["id"])
                if is_own:
                    call.store.remove(volume_id)


_LIFE = Life(creating="Creating", ready="Running", deleting="Deleting", error="Error", reason="status_reason")
_CONTAINERS = _Containers(
    api,
    "zun_container",
    "/containers",
    _FIELDS,
    {"status_reason": None},
    id="uuid",
    update_method="PATCH",
    statuses=(202, 200, 204),
    by_name=True,
    life=_LIFE,
)


def _mount(call: Call, container: Doc, mount: Doc) -> tuple[str, bool]:
    """The volume's id, and whether it goes with the container."""
    if "source" in mount:
        volume = call.get("volume", mount["source"], 400)
        require_status(volume, "attach", "available")
    else:
        volume = add_volume(call, {"size": mount.get("size")})
        call.store.cancel_timer(volume["id"])
    volume["_holders"] = [container["id"]]
    attachments.connect(call, volume, container["id"], mount["destination"], call.new_id())
    return volume["id"], "source" not in mount


def _any_network(call: Call) -> Doc:
    for network in call.store.scan("network"):
        if network["_project"] == call.project or network["shared"]:
            return {"network": network["id"], "port": None}
    raise Refusal(400, "The project has no network for the container.")


def _attach(call: Call, container: Doc, net: Doc, fixed_ip: str | None) -> None:
    if bool(net["network"]) == bool(net["port"]):
        raise Refusal(400, "Give either a network or a port.")
    check_nic(call, {"uuid": net["network"], "port": net["port"], "fixed_ip": fixed_ip})
    own = {"network_id": net["network"], "fixed_ips": fixed_ip and [{"ip_address": fixed_ip}]}
    own["security_groups"] = container["security_groups"]
    port = call.store[net["port"]] if net["port"] else PORTS.create(call, {key: it for key, it in own.items() if it})
    if port["network_id"] in container["addresses"]:
        raise Refusal(400, f"The container is on the network {port['network_id']} already.")
    set_device(call, port, device_id=container["id"], device_owner="compute:kuryr", status="ACTIVE")
    held = {"port": port["id"], "preserve_on_delete": bool(net["port"])}
    container["addresses"][port["network_id"]] = [
        {"addr": it["ip_address"], "version": 6 if ":" in it["ip_address"] else 4, "subnet_id": it["subnet_id"], **held}
        for it in port["fixed_ips"]
    ]


def _detach(call: Call, container: Doc, network: str) -> None:
    for held in container["addresses"].pop(network)[:1]:
        if port := call.store.get(held["port"]):
            set_device(call, port, device_id="", device_owner="", status="DOWN")
            if not held["preserve_on_delete"]:
                PORTS.delete(call, port)


@api.route("POST", "/containers/*/network_attach")
def attach_network(call: Call, ref: str) -> None:
    container = _CONTAINERS.writable(call, ref)
    given = parse(call, {name: call.param(name) for name in call.params}, {**_NIC, "fixed_ip": Field(address, None)})
    _attach(call, container, given, given["fixed_ip"])
    call.store.save(container)


@api.route("POST", "/containers/*/network_detach", 202)
def detach_network(call: Call, ref: str) -> None:
    container, network = _CONTAINERS.writable(call, ref), call.param("network")
    if not network or network not in container["addresses"]:
        raise Refusal(400, f"The container is not on the network {network}.")
    _detach(call, container, network)
    call.store.save(container)


@api.route("POST", "/containers/*/pause", 202)
def pause(call: Call, ref: str) -> None:
    _switch(call, ref, "Running", "Paused")


@api.route("POST", "/containers/*/unpause", 202)
def unpause(call: Call, ref: str) -> None:
    _switch(call, ref, "Paused", "Running")


def _switch(call: Call, ref: str, before: str, after: str) -> None:
    container = _CONTAINERS.writable(call, ref)
    if container["status"] != before:
        raise Refusal(409, f"The container is {container['status']}, and not {before}.")
    call.store.save(container | {"status": after})
