"""Reads what an abandon or an export gave, from Stoker or from Heat."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.inputs.submission import InputComposer, Submission, dropping_false_line_numbers
from stoker.inputs.unmasking import CurrentValues, unmasked
from stoker.model.errors import InputError, Problem
from stoker.model.paths import join
from stoker.model.records import Input
from stoker.template.document import document
from stoker.template.position import Report

_ENCODED = "resource_data_in_json"


def read_adoption(inputs: InputComposer, given: Submission) -> tuple[Input, dict[str, Any]]:
    """Returns the input in the adopt data, overlaid with the rest of the request, and the objects by path."""
    data: Any = given.adopt
    if isinstance(data, str):
        limits = replace(inputs.limits, max_file_bytes=inputs.limits.max_request_bytes)
        with document("<adopt data>", data, limits, Report()) as (top, _):
            data = top.data
    _expect(isinstance(data, dict) and isinstance(data.get("template"), dict), "'template' must be a map")
    files, environment = (_map(data, key, "") for key in ("files", "environment"))
    _expect(all(isinstance(text, str) for text in files.values()), "each of 'files' must be text")
    environment = {name: section for name, section in environment.items() if section}
    objects = dict(_objects(data, ""))
    exported = Submission(template=data["template"], files={**files, **given.files}, environment=environment)
    wanted = inputs.compose(replace(given, template=None, template_url=None), inputs.compose(exported))
    with dropping_false_line_numbers(
        wanted
    ):  # Masks are refused last, since the request may give a value that the data masks.
        return unmasked(wanted, CurrentValues(), inputs.limits), objects


def _objects(stack: Mapping[str, Any], holder: str) -> Iterator[tuple[str, dict[str, Any]]]:
    resources = _map(stack, "resources", holder)
    for name in resources:
        path, entry = join(holder, name), _map(resources, name, holder)
        physical_id = entry.get("resource_id")
        _expect(isinstance(physical_id, str | None), f"the resource_id of {path} must be text")
        members = list(_map(entry, "resources", path))
        yield path, {"id": physical_id, "notes": _notes(entry, path), "members": members}
        yield from _objects(entry, path)


def as_resource_data(notes: Mapping[str, Any]) -> dict[str, Any]:
    """For an export. Heat adopts only text there, so any other value goes as JSON, and is listed as such."""
    encoded = {name: json.dumps(value) for name, value in notes.items() if not isinstance(value, str)}
    return {"resource_data": {**notes, **encoded}, **({_ENCODED: list(encoded)} if encoded else {})}


def _notes(entry: Mapping[str, Any], path: str) -> dict[str, Any]:
    notes, encoded = dict(_map(entry, "resource_data", path)), entry.get(_ENCODED)
    for name in notes.keys() & map(str, encoded if isinstance(encoded, list) else ()):
        with suppress(TypeError, ValueError, RecursionError):  # No type relies on its notes' shape.
            notes[name] = json.loads(notes[name])
    return notes


def _map(within: Mapping[str, Any], key: str, path: str) -> dict[str, Any]:
    found = within.get(key) or {}
    _expect(isinstance(found, dict), f"'{key}'{f' of {path}' if path else ''} must be a map")
    return found


def _expect(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(
            Problem(f"the adopt data is not valid: {rule}", hint="Send what an abandon or an export gave.")
        )
