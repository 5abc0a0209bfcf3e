"""Merges environment files in order."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct

from stoker.model.errors import Location
from stoker.model.limits import Limits
from stoker.model.redacted import Redacted
from stoker.model.values import Value
from stoker.template.coercion import LIST, coerce
from stoker.template.environment import STRATEGIES, Edit, EnvironmentFile
from stoker.template.expressions import Misuse
from stoker.template.position import Position, Report, kind_of
from stoker.template.registry import Registry, Section
from stoker.template.template import Template


class Environment(Redacted, frozen=True):
    parameters: dict[str, Value]
    parameter_defaults: dict[str, Value]
    registry: Registry
    locations: Mapping[str, Location]
    written: Mapping[str, Mapping[str, list[Position]]]
    """By section and name: the entries that make up a value, and those that are null."""

    def locate(self, name: str) -> Location | None:
        """Where a parameter of the root gets its value, if that is in a file."""
        return self.locations.get(name)


def merge_environments(
    files: Iterable[EnvironmentFile],
    overrides: Mapping[str, Value],
    root: Template,
    type_of: Callable[[str], str | None],
    report: Report,
    limits: Limits,
) -> Environment:
    """`type_of` gives a parameter's type from whichever template declares it."""
    strategies: dict[str, str] = {}
    parameters = _Values("parameters", strategies, type_of, report, limits)
    defaults = _Values("parameter_defaults", strategies, type_of, report, limits)
    top = Section()
    for file in files:
        earlier = bool(parameters.values)
        for name in file.sections["parameters"]:
            if earlier and name not in root.parameters and not type_of(name):
                # Heat refuses such a name only in the first file that has parameters.
                message = f"the parameter '{name}' is ignored: {root.file} does not declare it"
                report.warn(file.top.at("parameters", name), message, report.suggest(name, root.parameters))
            else:
                parameters.add(file, name)
        for name in file.sections["parameter_defaults"]:
            defaults.add(file, name)
        for edit in file.edits:
            _apply(top, edit)
        for path, name, values in file.settings:
            _section(top, path).settings[name] = values
    given = {name: value for name, value in overrides.items() if value is not None or name not in parameters.values}
    locations = {name: at for name, at in (defaults.locations | parameters.locations).items() if name not in given}
    written = {it.section: it.written for it in (parameters, defaults)}
    return Environment(parameters.values | given, defaults.values, Registry(top, top), locations, written)


def _section(section: Section, path: Iterable[str]) -> Section:
    for resource_name in path:
        section = section.sections.setdefault(resource_name, Section())
    return section


def _apply(top: Section, edit: Edit) -> None:
    path, name, entry = edit
    section = _section(top, path)
    if entry:
        section.entries[name] = entry
    elif name.endswith("*"):
        section.entries = {key: kept for key, kept in section.entries.items() if not key.startswith(name[:-1])}
    else:
        section.entries.pop(name, None)


class _Values(Struct):
    """One section's values, as merged so far."""

    section: str
    strategies: dict[str, str]
    type_of: Callable[[str], str | None]
    report: Report
    limits: Limits
    values: dict[str, Value] = {}
    locations: dict[str, Location] = {}
    written: dict[str, list[Position]] = {}

    def add(self, file: EnvironmentFile, name: str) -> None:
        position = file.top.at(self.section, name)
        old, new = self.values.get(name), position.data
        self.written.setdefault(name, []).append(position)
        if new is None and old is not None:
            return
        strategy = "overwrite" if new is None else self._strategy(file, name, position)
        if old is not None and strategy != "overwrite":
            try:
                new = _merge(self.type_of(name), old, new, self.limits, deep=strategy == "deep_merge")
            except Misuse as error:
                self.report.error(position, f"the parameter '{name}' cannot be merged: it {error}")
        elif new is not None:
            self.written[name] = [position]
        self.values[name] = new
        self.locations[name] = position.location

    def _strategy(self, file: EnvironmentFile, name: str, position: Position) -> str:
        """A parameter keeps the strategy of the first file that sets it."""
        stated = file.sections["parameter_merge_strategies"]
        choices = (stated.get(name), self.strategies.get(name), stated.get("default"), "overwrite")
        strategy: str = next(choice for choice in choices if choice in STRATEGIES)
        if self.strategies.setdefault(name, strategy) != strategy and self.type_of(name):
            message = (
                f"the parameter '{name}' has the merge strategy {strategy} here, but {self.strategies[name]} before"
            )
            self.report.error(position, message, "State the strategy in the first file that sets it.")
        return strategy


def _merge(type_name: str | None, old: Value, new: Value, limits: Limits, deep: bool) -> Value:
    if not type_name:
        return new
    if type_name == "boolean":
        raise Misuse("is a boolean")
    old, new = coerce(type_name, old, limits), coerce(type_name, new, limits)
    if type_name in ("string", "number", LIST):
        return old + new
    if not old or not new:
        return old or new
    if not isinstance(old, dict) or not isinstance(new, dict):
        raise Misuse("must be a map in each file")
    return _merge_maps(old, new, deep)


def _merge_maps(old: dict[str, Any], new: dict[str, Any], deep: bool) -> dict[str, Any]:
    merged = dict(old)
    for key, value in new.items():
        before: Any = merged.get(key)
        if deep and before and isinstance(value, dict | list | str):
            if kind_of(before) != kind_of(value):
                raise Misuse("holds values of different kinds under one key")
            merged[key] = _merge_maps(before, value, deep) if isinstance(value, dict) else before + value
        elif value is not None:
            merged[key] = value
    return merged
