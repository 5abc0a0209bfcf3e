"""A workflow in Mistral's language."""

import json
from collections.abc import Container
from contextlib import suppress

import yaml

from stoker.cloud import Document
from stoker.model.errors import InputError
from stoker.model.limits import Limits
from stoker.resources.base import Properties
from stoker.resources.mistral.tasks import DEFAULTS, TASK
from stoker.template.document import document
from stoker.template.position import Report

PARTS = ("type", "description", "tags", "input", "output", "task_defaults", "tasks")
"""The properties that Mistral keeps. The others only shape a signal."""

_LONGEST_JOIN = 9


def written(name: str, properties: Properties) -> str:
    # Parts that are shared would be written as aliases, which Mistral does not read.
    return yaml.safe_dump(json.loads(json.dumps({"version": "2.0", name: _workflow(properties)})))


def differences(name: str, properties: Properties, text: str, limits: Limits) -> Document:
    """What the text has in place of each property that it does not hold."""
    asked, found = _workflow(properties), {}
    # A workbook may have written over it.
    with suppress(InputError, KeyError, TypeError, ValueError), document(name, text, limits, Report()) as (top, _):
        found = dict(top.data[name])
    keys = {part: part.replace("_", "-") for part in PARTS}
    return {part: found.get(key) for part, key in keys.items() if found.get(key) != asked.get(key)}


def as_properties(name: str, text: str) -> tuple[Document, bool] | None:
    """The inverse of `written`, and whether it has left nothing out. None if the text has no such workflow."""
    unreadable = suppress(InputError, AttributeError, KeyError, TypeError, ValueError)
    with unreadable, document(name, text, Limits(), Report()) as (top, _):
        found = {"type": "direct", **top.data[name]}
        inputs = [it if isinstance(it, dict) else {it: None} for it in found.get("input", ())]
        properties = _unspelt(found, PARTS) | {
            "input": {key: default for it in inputs for key, default in it.items()},
            "task_defaults": _unspelt(found.get("task-defaults", {}), DEFAULTS),
            "tasks": [{"name": key, **_unspelt(it, TASK)} for key, it in found["tasks"].items()],
        }
        in_order = {"input": sorted(found["input"], key=str)} if "input" in found else {}
        return properties, _workflow(properties) == found | in_order
    return None


def _unspelt(settings: Document, known: Container[str]) -> Document:
    found = {key.replace("-", "_"): str(it) if key == "join" else it for key, it in settings.items()}
    return {key: value for key, value in found.items() if key in known}


def _workflow(properties: Properties) -> Document:
    worded = {
        "input": sorted(properties.get("input", ())),
        "task_defaults": _spelt({key: it for key, it in properties.get("task_defaults", {}).items() if it}),
        "tasks": {task["name"]: _task(task) for task in properties["tasks"]},
    }
    return _spelt({part: worded.get(part, properties.get(part)) for part in PARTS})


def _task(task: Document) -> Document:
    settings = {**task.get("policies", {}), **task, "name": None, "policies": None}
    if (join := task.get("join", "")).isdecimal() and len(join) <= _LONGEST_JOIN:
        settings["join"] = int(join)
    return _spelt(settings)


def _spelt(settings: Properties) -> Document:
    """In Mistral's spelling, and without what is empty, which it refuses."""
    return {key.replace("_", "-"): value for key, value in settings.items() if value not in (None, "", [], {})}
