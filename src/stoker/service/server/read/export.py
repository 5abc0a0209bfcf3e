"""Gathers what an export, an abandon or a snapshot shows of a stack."""

from stoker.engine.state.status import Status
from stoker.inputs.hidden_values import hidden_names, masked_files
from stoker.inputs.submission import environment_of, files_of
from stoker.model.records import Outline, Progress, Verb
from stoker.model.refusals import Missing
from stoker.model.requests import Snapshot
from stoker.resources.holder_notes import notes_of
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.definition import StackDefinition
from stoker.service.server.core.shapes import ExportedStack, SnapshotInfo
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView
from stoker.template import Bundle


def export_stack(stack: NamedStack) -> ExportedStack:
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
    if found := next((snapshot for snapshot in list_snapshots(stack) if snapshot.record.key == key), None):
        return found
    raise missing_snapshot(key)


def missing_snapshot(key: str) -> Missing:
    return Missing(f"The Snapshot ({key}) could not be found.")


def describe_snapshot(context: ServerContext, view: TreeView, outline: Outline, snapshot: Snapshot) -> SnapshotInfo:
    """A reader may see it, so its secrets are masked."""
    bundle = Bundle(context.trees.input(view.root, snapshot.input), context.deps.limits)
    hidden = hidden_names(bundle.limits, bundle.input)
    environment, files = environment_of(bundle, hidden), files_of(masked_files(bundle.input, hidden, bundle.limits))
    stack = ExportedStack(view.info(outline), bundle.template.position.data, environment, files)
    if any(it.verb is Verb.DISCARD and it.snapshot == snapshot.key for it in view.ledger.requests.values()):
        return SnapshotInfo(snapshot, Status(Verb.DELETE, Progress.IN_PROGRESS), stack)
    return SnapshotInfo(snapshot, Status(snapshot.verb, snapshot.progress, snapshot.reason), stack)


def _export(context: ServerContext, view: TreeView, outline: Outline, *, with_files: bool = False) -> ExportedStack:
    definition = StackDefinition(context, view, outline)
    resources = [
        (info, copy, _export(context, view, view.ledger.outlines[info.nested.id]) if info.nested else None)
        for info, copy in view.resources(outline)
    ]
    environment = definition.environment(masking=False)
    if holder := view.holder(outline):
        environment["parameters"] = notes_of(holder).parameters
    files = definition.files(masking=False) if with_files else {}
    return ExportedStack(view.info(outline), definition.document(), environment, files, resources)
