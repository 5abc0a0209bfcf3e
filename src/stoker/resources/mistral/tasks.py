"""A workflow's tasks: their properties, and the rules between them."""

from collections.abc import Iterator
from typing import Any

from stoker.cloud import Document
from stoker.model.values import is_known
from stoker.resources.base import Properties
from stoker.resources.declaring import exactly_one
from stoker.resources.mistral.base import WORKFLOW
from stoker.resources.schema import Flaw, Property, Shape

_POLICIES = {
    "retry": Property(Shape.MAP, "How it is tried again after an error."),
    "wait_before": Property(Shape.INTEGER, "Seconds to wait before it."),
    "wait_after": Property(Shape.INTEGER, "Seconds to wait after it."),
    "pause_before": Property(Shape.BOOLEAN, "Whether the execution pauses before it."),
    "timeout": Property(Shape.INTEGER, "Seconds after which it fails."),
    "concurrency": Property(Shape.INTEGER, "The most items that run at once."),
}
DEFAULTS = {
    "on_success": Property(Shape.LIST, "The tasks that follow if it succeeds."),
    "on_error": Property(Shape.LIST, "The tasks that follow if it fails."),
    "on_complete": Property(Shape.LIST, "The tasks that follow either way."),
    "requires": Property(Shape.LIST, "The tasks that come first, in a reverse workflow."),
    **_POLICIES,
}
TASK = {
    "name": Property(Shape.STRING, "Its name.", required=True),
    "description": Property(Shape.STRING, "What it is for."),
    "action": Property(Shape.STRING, "The action that it runs."),
    "workflow": Property(Shape.STRING, "The workflow that it runs instead.", refers=WORKFLOW),
    "input": Property(Shape.MAP, "What it gives to that."),
    "publish": Property(Shape.MAP, "The variables that it sets."),
    "with_items": Property(Shape.STRING, "Runs it once for each of these."),
    "keep_result": Property(Shape.BOOLEAN, "Whether its result is stored."),
    "target": Property(Shape.STRING, "The executor that runs it."),
    "join": Property(Shape.STRING, "How many of the tasks before it must end: all, one or a number."),
    "policies": Property(Shape.MAP, "The old place of retry, timeout and their like."),
    **DEFAULTS,
}


def flaws(properties: Properties) -> Iterator[Flaw]:
    for index, task in _known(properties):
        at = ("tasks", index)
        for flaw in exactly_one(task, "action", "workflow"):
            yield Flaw((*at, *flaw.at), f"task {index}: {flaw.message}", flaw.hint)
        sure = {key for key, value in task.items() if is_known(value)}
        if "requires" in sure and properties["type"] == "direct":
            yield Flaw((*at, "requires"), f"task {index}: 'requires' is only for a reverse workflow")
        if "concurrency" in sure and "with_items" not in task:
            yield Flaw((*at, "concurrency"), f"task {index}: 'concurrency' needs 'with_items'")
        for key in sorted(sure.intersection(_policies(task))):
            yield Flaw((*at, key), f"task {index}: '{key}' is among its policies too", "Remove one of them.")


def unsupported(properties: Properties) -> Iterator[Flaw]:
    for index, task in _known(properties):
        if _policies(task).keys() - _POLICIES.keys():
            hint = f"Choose from: {', '.join(_POLICIES)}."
            yield Flaw(("tasks", index, "policies"), f"task {index}: one of its policies is not supported", hint)


def _known(properties: Properties) -> list[tuple[int, Document]]:
    tasks = properties["tasks"]
    return [(index, it) for index, it in enumerate(tasks) if isinstance(it, dict)] if isinstance(tasks, list) else []


def _policies(task: Document) -> dict[str, Any]:
    policies = task.get("policies")
    return policies if isinstance(policies, dict) else {}
