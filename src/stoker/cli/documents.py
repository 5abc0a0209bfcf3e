"""What --json prints."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from stoker.cli.problems import warning_texts
from stoker.cli.terminal import timestamp
from stoker.model.values import MASK

if TYPE_CHECKING:
    from stoker import Plan
    from stoker.model.changes import Change
    from stoker.model.history import HistoryEntry, Move
    from stoker.model.records import Event, Finding
    from stoker.service.common.views import StackSummary, StackView, WatchView


def pick(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def plan(plan: Plan) -> dict[str, Any]:
    more = {"owed": plan.owed, "checked": plan.checked and timestamp(plan.checked)}
    return pick(plan, "stack", "cloud", "verb", "changed") | changes(plan) | more


def changes(plan: Plan) -> dict[str, Any]:
    listed = {"changes": [_change(change) for change in plan.changes], "warnings": warning_texts(plan.warnings)}
    return listed | {"moves": _moves(plan.moves)} | findings(plan.findings)


def _moves(moves: Iterable[Move]) -> list[dict[str, str]]:
    return [{"from": it.old, "to": it.new} for it in moves]


def operation(entry: HistoryEntry) -> dict[str, Any]:
    return {
        **pick(entry, "revision", "user", "verb", "status", "message", "id", "cloud_user", "request_id", "path"),
        **pick(entry, "reason", "counts"),
        "time": timestamp(entry.time),
        "ended": entry.ended and timestamp(entry.ended),
        "changes": [{"path": path, "action": action} for path, action in entry.changes.items()],
        "moves": _moves(entry.moves),
    }


def _change(change: Change) -> dict[str, Any]:
    return {
        **pick(change, "path", "type", "action", "certain", "disruption", "reasons", "order", "holder", "open"),
        "temporary": change.temporary,
        "roll": change.roll and pick(change.roll, "batches", "pause", "min_in_service"),
        "diff": [pick(difference, "property", "old", "new", "replaces") for difference in change.diff],
    }


def findings(findings: Iterable[Finding]) -> dict[str, Any]:
    return {"findings": list(map(_finding, findings))}


def _finding(finding: Finding) -> dict[str, Any]:
    drift = [pick(it, "property", "wanted", "found", "mendable") for it in finding.drift]
    return {**pick(finding, "path", "finding", "detail"), "drift": drift}


def summary(stack: StackSummary) -> dict[str, Any]:
    times = {"created": timestamp(stack.created), "updated": timestamp(stack.updated)}
    return pick(stack, "name", "id", "status", "reason", "cloud", "project") | times


def stack(stack: StackView, *, reveal: bool = False) -> dict[str, Any]:
    return {
        **summary(stack),
        "outputs": dict(stack.outputs) if reveal else masked_outputs(stack),
        "output_errors": dict(stack.output_errors),
        "resources": [
            pick(each, "path", "type", "id", "status", "reason", "holder", "protected", "region")
            for each in stack.resources
        ],
        "kept": [{**pick(each, "path", "type", "id"), "until": timestamp(each.until)} for each in stack.kept],
        "owed": stack.owed,
        "watch": stack.watch and _watch(stack.watch),
    }


def _watch(watch: WatchView) -> dict[str, Any]:
    times = {"since": timestamp(watch.since), "checked": watch.checked and timestamp(watch.checked)}
    return pick(watch.settings, "interval", "budget", "max_disruption", "timeout") | {"user": watch.user} | times


def masked_outputs(stack: StackView) -> dict[str, Any]:
    return {**stack.outputs, **dict.fromkeys(stack.secret_outputs, MASK)}


def event(event: Event) -> dict[str, Any]:
    return {
        "time": timestamp(event.time),
        **pick(event, "stack", "path", "type", "id", "status", "reason", "operation"),
    }


def graph(stack: StackView) -> dict[str, Any]:
    paths = {resource.path for resource in stack.resources}
    return {
        "nodes": [pick(resource, "path", "type", "status", "holder") for resource in stack.resources],
        "edges": [{"from": each.path, "to": need} for each in stack.resources for need in each.needs if need in paths],
    }
