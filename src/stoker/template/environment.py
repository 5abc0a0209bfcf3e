"""Reads one environment file."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from stoker.model.caching import PARSED_TEXT, cached_by_size
from stoker.model.errors import InputError, Problem
from stoker.model.limits import Limits
from stoker.model.records import Input
from stoker.model.redacted import Redacted
from stoker.template.budget import Cost
from stoker.template.document import document
from stoker.template.event_sinks import EventSink, read_sinks
from stoker.template.files import Mention, file_key
from stoker.template.position import Position, Report, kind_of
from stoker.template.registry import Entry

STRATEGIES = ("overwrite", "merge", "deep_merge")
HOOKS = tuple(f"{when}-{verb}" for when in ("pre", "post") for verb in ("create", "update", "delete"))

_MAPS = ("parameters", "parameter_defaults", "parameter_merge_strategies", "resource_registry")
_LISTS = ("encrypted_param_names", "event_sinks")
_SETTINGS = {"hooks": HOOKS, "restricted_actions": ("update", "replace")}

Edit: TypeAlias = tuple[tuple[str, ...], str, Entry | None]
"""The resource names that lead to a section of the registry, a type's name, and its entry or None to remove it."""


class EnvironmentFile(Redacted, frozen=True, eq=False):
    top: Position
    report: Report
    size: int
    expanded: Cost
    sections: dict[str, dict[str, Any]] = {}
    edits: list[Edit] = []
    settings: list[tuple[tuple[str, ...], str, tuple[str, ...]]] = []
    """The resource names that lead to a section, `hooks` or `restricted_actions`, and their values."""
    sinks: list[EventSink] = []
    unsupported: list[Problem] = []

    def mentions(self) -> Iterator[Mention]:
        return (entry.mention for _, _, entry in self.edits if entry and entry.mention)


@cached_by_size(PARSED_TEXT)
def parse_environment(file: str, text: str, limits: Limits) -> EnvironmentFile:
    """Raises `InputError` if the text is no environment at all."""
    report = Report()
    with document(file, text, limits, report) as (top, expanded):
        if top.data is None:
            top = Position(file, data={})
        if not report.is_map(top, "an environment", "Put values under 'parameters:'."):
            raise InputError(*report.problems)
        if "heat_template_version" in top.data:
            raise InputError(Problem("this is a template, not an environment", top.location, "Give it with -t."))
    _check_sections(top, report)
    parsed = EnvironmentFile(top, report, len(text), expanded, {key: report.section(top, key) for key in _MAPS})
    for name, strategy in parsed.sections["parameter_merge_strategies"].items():
        if strategy not in STRATEGIES:
            position = top.at("parameter_merge_strategies", name)
            report.warn(
                position, f"the unknown merge strategy of '{name}' is ignored", report.suggest(strategy, STRATEGIES)
            )
    if isinstance(top.data.get("event_sinks"), list):
        parsed.sinks.extend(read_sinks(top.at("event_sinks"), report, parsed.unsupported))
    if parsed.sections["resource_registry"]:
        _read_section(parsed, top.at("resource_registry"), None, file)
    return parsed


def sinks_of(given: Input, limits: Limits) -> list[EventSink]:
    """Those of all its environments. Of two for one queue, the later counts."""
    texts = ((key, given.files.get(key, "")) for key in given.environments)
    files = (parse_environment(key, text, limits) for key, text in texts if "event_sinks" in text)
    return list({sink.target: sink for file in files for sink in file.sinks}.values())


def _check_sections(top: Position, report: Report) -> None:
    report.check_keys(top, _MAPS + _LISTS, "the environment")
    for key, value in top.data.items():
        if key in _MAPS + _LISTS and value is None:
            report.error(top.at(key), f"the section '{key}' is empty", "Fill it in, or remove it.")
        elif key in _LISTS and not isinstance(value, list):
            report.error(top.at(key), f"'{key}' must be a list, not {kind_of(value)}")


def _read_section(parsed: EnvironmentFile, section: Position, path: tuple[str, ...] | None, base: str) -> None:
    """The path is None at the top of the registry, and empty for its `resources`."""
    if isinstance(base_url := section.data.get("base_url"), str):
        base = file_key(base_url, section.file).removesuffix("/") + "/"
    for key, value in section.data.items():
        position = section.at(key)
        if key in _SETTINGS:
            _read_setting(parsed, path, key, position)
        elif isinstance(value, dict) and (path is not None or key == "resources"):
            _read_section(parsed, position, () if path is None else (*path, key), base)
        elif path == () and value is not None:
            parsed.report.is_map(position, f"the registry's section for '{key}'")
        elif value is None:
            parsed.edits.append((path or (), key, None))
        elif not isinstance(value, str):
            parsed.report.error(position, f"'{key}' must map to a type or a file, not {kind_of(value)}")
        elif key != "base_url":
            entry = Entry(key, value, base, position.location)
            parsed.edits.append((path or (), key, entry))
            if key.endswith("*") and (path or entry.mention):
                hint = "A wildcard maps only to types, and only at the top of the registry."
                parsed.report.warn(position, f"'{key}' matches nothing", hint)


def _read_setting(parsed: EnvironmentFile, path: tuple[str, ...] | None, key: str, position: Position) -> None:
    values = position.data if isinstance(position.data, list) else [position.data] if position.data else []
    for value in values:
        if value not in _SETTINGS[key]:
            parsed.report.error(
                position, f"'{value}' is not valid in {key}", parsed.report.suggest(value, _SETTINGS[key])
            )
    if path:
        parsed.settings.append((path, key, tuple(map(str, values))))
    elif values:
        parsed.report.warn(position, f"these {key} belong to no resource", "Put them under 'resources:' and a name.")
