"""The versions that a container with `X-Versions-Enabled` keeps. They outlast their objects, and the setting."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.services.objects import holders
from stoker.sandbox.services.objects.holders import OBJECT, VERSION
from stoker.sandbox.services.objects.metadata import VERSIONS_ENABLED
from stoker.sandbox.store import Doc


def record(call: Call, home: Doc, name: str, current: Doc | None = None) -> None:
    """Notes an object that was just written, or with none that the name was deleted."""
    if home["headers"].get(VERSIONS_ENABLED, "").lower() == "true":
        doc = holders.new(call, VERSION, home, name)
        version = (current or doc)["timestamp"]
        call.store.save(doc | {"id": _id(home, name, version), "version_id": version})


def delete(call: Call, home: Doc, name: str, version: str) -> None:
    """The version `null` is an object that was written with the setting off."""
    kept, current = call.store.get(_id(home, name, version), VERSION), call.store.get(f"{home['id']}/{name}", OBJECT)
    is_current = current is not None and version in ("null", current["timestamp"])
    if not (kept or is_current):
        raise Refusal(404, "The resource could not be found.")
    for doc in filter(None, [kept, current if is_current else None]):
        call.store.remove(doc["id"])


def _id(home: Doc, name: str, version: str) -> str:
    return f"{home['id']}/{name} version {version}"
