"""A stack or a snapshot as one document, in the shape of Heat's abandon and export."""

from collections.abc import Mapping
from typing import Any

from stoker.engine.state.status import Status
from stoker.inputs.hidden_values import hidden_names, masked_files
from stoker.inputs.submission import environment_of, files_of
from stoker.model.paths import parent
from stoker.model.records import Outline, Progress, Verb
from stoker.model.refusals import Missing
from stoker.model.requests import Snapshot
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.definition import StackDefinition
from stoker.service.server.core.shapes import SnapshotInfo
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView
from stoker.template import Bundle


def export_stack(stack: NamedStack) -> dict[str, Any]:
    """It has all that an adopt needs, including secrets."""
    view = stack.full_tree()
    stack.context.require_abandon("Stack Abandon")
    return _export(stack.context, view, view.existing(stack.id), with_files=True)


def list_snapshots(stack: NamedStack) -> list[SnapshotInfo]:
    outline = stack.view.existing(stack.id)
    with stack.context.deps.store.reading(stack.root) as rows:
        snapshots = [] if outline.parent else sorted(rows.records(Snapshot), key=lambda it: it.created)
    return [describe_snapshot(stack.context, stack.view, outline, snapshot) for snapshot in snapshots]


def show_snapshot(stack: NamedStack, key: str) -> SnapshotInfo:
    if found := next((snapshot for snapshot in list_snapshots(stack) if snapshot.id == key), None):
        return found
    raise missing_snapshot(key)


def missing_snapshot(key: str) -> Missing:
    return Missing(f"The Snapshot ({key}) could not be found.")


def _export(context: ServerContext, view: TreeView, outline: Outline, *, with_files: bool) -> dict[str, Any]:
    definition, resources = StackDefinition(context, view, outline), {}
    for info, copy in view.resources(outline):
        entry = _resource(info.name, info.type, copy.id if copy else None, info.status, {})
        if info.nested:
            entry |= _export(context, view, view.ledger.outlines[info.nested.id], with_files=False)
        elif copy:
            entry |= {"metadata": copy.metadata, "resource_data": copy.data}
        resources[info.name] = entry
    environment = definition.environment(masking=False)
    if holder := view.holder(outline):
        environment["parameters"] = holder.data.get("parameters", {})
    files = definition.files(masking=False) if with_files else {}
    return _stack(view, outline, definition.document(), environment, files) | {"resources": resources}


def describe_snapshot(context: ServerContext, view: TreeView, outline: Outline, snapshot: Snapshot) -> SnapshotInfo:
    """A reader may see it, so its secrets are masked."""
    bundle = Bundle(context.trees.input(view.root, snapshot.input), context.deps.limits)
    hidden, taken = hidden_names(bundle.limits, bundle.input), Status(Verb.SNAPSHOT, snapshot.progress)
    environment, files = environment_of(bundle, hidden), files_of(masked_files(bundle.input, hidden, bundle.limits))
    entries = {"": _stack(view, outline, bundle.template.position.data, environment, files)}
    entries[""] |= {"resources": {}}
    for path, saved in snapshot.resources.items():
        name = path.rpartition("/")[2]
        entries[path] = _resource(name, saved["type"], saved["id"], taken, saved.get("saved", {}))
        entries[parent(path)].setdefault("resources", {})[name] = entries[path]
    is_going = any(it.verb is Verb.DISCARD and it.snapshot == snapshot.key for it in view.ledger.requests.values())
    status = Status(snapshot.verb, snapshot.progress, snapshot.reason)
    status = Status(Verb.DELETE, Progress.IN_PROGRESS) if is_going else status
    return SnapshotInfo(id=snapshot.key, name=snapshot.name, status=status, created=snapshot.created, data=entries[""])


def _stack(
    view: TreeView,
    outline: Outline,
    template: Mapping[str, Any],
    environment: Mapping[str, Any],
    files: Mapping[str, str],
) -> dict[str, Any]:
    info = view.info(outline)
    return {
        "name": outline.name,
        "id": outline.key,
        "action": info.status.verb,
        "status": info.status.progress,
        "template": template,
        "environment": environment,
        "files": files,
        "project_id": view.root.project,
        "stack_user_project_id": None,
        "tags": list(info.terms.tags),
    }


def _resource(name: str, kind: str, physical_id: str | None, status: Status, data: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": name,
        "type": kind,
        "resource_id": physical_id,
        "action": status.verb,
        "status": status.progress,
        "metadata": {},
        "resource_data": data,
    }
