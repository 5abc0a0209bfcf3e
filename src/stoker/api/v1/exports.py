"""The document that Heat's export and abandon return, which is also the `data` of a snapshot."""

from typing import Any

from stoker.engine.state.status import Status
from stoker.inputs.adopt_data import as_resource_data
from stoker.model.paths import last, parent
from stoker.model.records import Verb
from stoker.service.server.core.shapes import ExportedStack, SnapshotInfo


def of_stack(stack: ExportedStack) -> dict[str, Any]:
    resources = {}
    for info, copy, nested in stack.resources:
        entry = _resource(info.name, info.type, copy.id if copy else None, info.status)
        if nested:
            entry |= of_stack(nested)
        elif copy:
            entry |= {"metadata": copy.metadata, **as_resource_data(copy.data)}
        resources[info.name] = entry
    return {
        "name": stack.info.address.name,
        "id": stack.info.address.id,
        "action": stack.info.status.verb,
        "status": stack.info.status.progress,
        "template": stack.template,
        "environment": stack.environment,
        "files": stack.files,
        "project_id": stack.info.address.project,
        "stack_user_project_id": None,
        "tags": list(stack.info.terms.tags),
        "resources": resources,
    }


def of_snapshot(snapshot: SnapshotInfo) -> dict[str, Any]:
    entries, status = {"": of_stack(snapshot.stack)}, Status(Verb.SNAPSHOT, snapshot.record.progress)
    for path, saved in snapshot.record.resources.items():
        entries[path] = _resource(last(path), saved["type"], saved["id"], status)
        entries[path]["resource_data"] = saved.get("saved", {})
        entries[parent(path)].setdefault("resources", {})[last(path)] = entries[path]
    return entries[""]


def _resource(name: str, kind: str, physical_id: str | None, status: Status) -> dict[str, Any]:
    return {
        "name": name,
        "type": kind,
        "resource_id": physical_id,
        "action": status.verb,
        "status": status.progress,
        "metadata": {},
        "resource_data": {},
    }
