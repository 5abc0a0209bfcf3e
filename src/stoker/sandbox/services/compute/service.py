"""Nova's own endpoints, and the states of a server."""

from typing import Any

from stoker.sandbox.api import Api
from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, list_of, map_of, text
from stoker.sandbox.quota_sets import Limit, serve_quotas
from stoker.sandbox.store import Doc

api = Api("compute", "/v2.1", versions=(2, 1, 104))

NAME = text(least=1, pattern=r"(?s)\S(.*\S)?", what="a name without spaces around it")
METADATA_KEY = text(least=1, pattern=r"[a-zA-Z0-9\-_:. ]+", what="a metadata key")
METADATA = map_of(METADATA_KEY, TEXT)
TAG = text(60, 1, r"[^,/]*", "a tag, which has no comma or slash")
TAGS = list_of(TAG, 50)
MAX_METADATA = 128
MAX_FILES = 5
MAX_FILE_SIZE = 10240
LIMITS = {
    "instances": Limit("server"),
    "cores": Limit("cores"),
    "ram": Limit("ram"),
    "key_pairs": Limit("keypair"),
    "server_groups": Limit("server_group"),
    # The rest are kept and shown, but bind nothing.
    "server_group_members": Limit("group_members"),
    "metadata_items": Limit("metadata_items", MAX_METADATA),
    "injected_files": Limit("injected_files", MAX_FILES, until=57),
    "injected_file_content_bytes": Limit("injected_bytes", MAX_FILE_SIZE, until=57),
    "injected_file_path_bytes": Limit("injected_path_bytes", 255, until=57),
    **{
        name: Limit(f"nova_{name}", until=36)
        for name in ("fixed_ips", "floating_ips", "security_groups", "security_group_rules")
    },
}

STATUS_OF_STATE = {
    "building": "BUILD",
    "active": "ACTIVE",
    "stopped": "SHUTOFF",
    "paused": "PAUSED",
    "suspended": "SUSPENDED",
    "rescued": "RESCUE",
    "resized": "VERIFY_RESIZE",
    "error": "ERROR",
    "soft-delete": "SOFT_DELETED",
    "deleted": "DELETED",
}
STATUS_OF_TASK = {
    "resize_prep": "RESIZE",
    "resize_reverting": "REVERT_RESIZE",
    "rebuilding": "REBUILD",
    "rebooting": "REBOOT",
    "rebooting_hard": "HARD_REBOOT",
}


def change(call: Call, server: Doc, **changes: Any) -> None:
    """Save a server. Its status follows from its state (`_state`) and the task in hand (`_task`)."""
    server.update(changes, updated=call.stamp())
    server["status"] = STATUS_OF_TASK.get(server["_task"]) or STATUS_OF_STATE[server["_state"]]
    flavor = server["_flavor"]
    server["_usage"] = {} if server["_state"] == "deleted" else {"cores": flavor["vcpus"], "ram": flavor["ram"]}
    if server["_host"]:
        server["_usage"] |= {f"{scope} on {server['_host']}": 1 for scope in ("servers", server["_group"]) if scope}
    call.store.save(server)


def require_state(server: Doc, action: str, *allowed: str, idle: bool = True) -> None:
    """A server does one task at a time."""
    if server["_state"] not in allowed:
        raise Refusal(409, f"Cannot '{action}' instance {server['id']} while it is in vm_state {server['_state']}")
    if idle and server["_task"]:
        raise Refusal(409, f"Cannot '{action}' instance {server['id']} while it is in task_state {server['_task']}")


def begin(call: Call, server: Doc, task: str, **outcome: Any) -> None:
    """Start a task, which makes the changes in `outcome` when it ends."""
    change(call, server, _task=task)
    call.later(server, STATUS_OF_TASK.get(task, task), end_task, **outcome)


@step
def end_task(call: Call, server: Doc, **outcome: Any) -> None:
    if call.doomed:
        break_down(call, server)
    else:
        change(call, server, _task=None, **outcome)


def break_down(call: Call, server: Doc, message: str = "The sandbox was told to fail this server.") -> None:
    call.store.cancel_timer(server["id"])
    change(call, server, _state="error", _task=None, _fault={"code": 500, "created": call.stamp(), "message": message})


def check_metadata(metadata: Doc) -> None:
    if len(metadata) > MAX_METADATA:
        raise Refusal(403, f"Quota exceeded for metadata_items: a server can have {MAX_METADATA}.")


serve_quotas(api, LIMITS, deleted=202)


@api.route("GET", "/limits")
def show_limits(call: Call) -> Doc:
    absolute = {
        "maxTotalInstances": call.quota("server"),
        "maxTotalCores": call.quota("cores"),
        "maxTotalRAMSize": call.quota("ram"),
        "maxTotalKeypairs": call.quota("keypair"),
        "maxServerGroups": call.quota("server_group"),
        "maxServerGroupMembers": -1,
        "maxServerMeta": MAX_METADATA,
        "totalInstancesUsed": call.used("server"),
        "totalCoresUsed": call.used("cores"),
        "totalRAMUsed": call.used("ram"),
        "totalServerGroupsUsed": call.used("server_group"),
    }
    if call.version < 57:
        absolute |= {"maxPersonality": MAX_FILES, "maxPersonalitySize": MAX_FILE_SIZE}
    return {"limits": {"rate": [], "absolute": absolute}}
