"""What flavors and volume types share: who may use one, and its extra specs."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import TEXT, Field, boolean, envelope, parse
from stoker.sandbox.store import Doc


def is_offered(call: Call, entry: Doc) -> bool:
    return bool(entry["_public"]) or call.project in entry.get("_access", ())


def find(call: Call, kind: str, id_: str, status: int = 404) -> Doc:
    entry = call.store.get(id_, kind)
    if entry is None or not (call.is_admin or is_offered(call, entry)):
        raise not_found(kind, id_, status)
    return entry


def is_listed(call: Call, entry: Doc) -> bool:
    """Only an administrator can ask for more than is offered, by `is_public`."""
    asked = (call.param("is_public") if call.is_admin else None) or "true"
    if asked.lower() == "none":
        return True
    public = parse(call, {"is_public": asked}, {"is_public": Field(boolean)})["is_public"]
    return is_offered(call, entry) if public else not entry["_public"]


def access_list(entry: Doc) -> list[str]:
    if entry["_public"]:
        raise Refusal(404, f"A public {entry['_kind'].replace('_', ' ')} has no access list.")
    return list(entry.get("_access", ()))


def change_access(call: Call, entry: Doc, add: str, remove: str, key: str) -> None:
    """Carries out whichever of the two actions the body holds."""
    action = add if isinstance(call.body, dict) and add in call.body else remove
    call.require_admin(action)
    project = parse(call, envelope(call, action), {key: Field(TEXT, required=True)})[key]
    held = entry.get("_access", [])
    if action == add and project in held:
        raise Refusal(409, f"Project {project} already has access to {entry['id']}.")
    if action == remove and project not in held:
        raise Refusal(404, f"Project {project} has no access to {entry['id']}.")
    entry["_access"] = [*held, project] if action == add else [each for each in held if each != project]
    call.store.save(entry)


def drop_spec(call: Call, entry: Doc, field: str, key: str) -> None:
    if key not in entry.get(field, ()):
        raise Refusal(404, f"{entry['id']} has no spec with the key {key}.")
    del entry[field][key]
    call.store.save(entry)
