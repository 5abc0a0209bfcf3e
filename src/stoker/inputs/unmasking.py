"""The API shows a hidden value as the mask, `******`. Where a client sends that back, the stack keeps its value."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stoker.inputs.hidden_values import SECTIONS, environment_in, hidden_names, with_values
from stoker.model.errors import InputError, Location, Problem
from stoker.model.limits import Limits
from stoker.model.masks import is_mask, nothing_to_keep
from stoker.model.records import Input
from stoker.model.redacted import Redacted
from stoker.model.values import MASK, reveal
from stoker.template import Bundle
from stoker.template.environment import EnvironmentFile
from stoker.template.parse_cache import ParseCache


class CurrentValues(Redacted, frozen=True):
    """The values that a stack has, and that a mask keeps. A stack that is yet to be made has none."""

    parameters: Mapping[str, Any] = {}
    parameter_defaults: Mapping[str, Any] = {}
    inputs: tuple[Input, ...] = ()
    """Their templates say which of the values were shown masked."""


class _Setting(Struct, frozen=True):
    """One place where an input gives a value to a name."""

    file: str | None
    """None for a parameter that is given by itself."""
    is_mask: bool
    location: Location | None = None


def current_values(stored: Input | None, limits: Limits) -> CurrentValues:
    """The values of a root stack."""
    if stored is None or not stored.template:
        return CurrentValues()
    bundle = Bundle(stored, limits)
    environment = bundle.environment
    defaults = {name: reveal(parameter.default) for name, parameter in bundle.template.parameters.items()}
    given = _without_nulls(environment.parameter_defaults)
    return CurrentValues(_without_nulls(defaults) | given | _without_nulls(environment.parameters), given, (stored,))


def has_mask(given: Input) -> bool:
    """A quick test, which is also true of a mask that is only part of some text."""
    texts = (given.files.get(key, "") for key in given.environments)
    return any(map(is_mask, given.parameters.values())) or any(MASK in text for text in texts)


def unmasked(given: Input, current: CurrentValues, limits: Limits, *, unset_ok: bool = False) -> Input:
    """Raises `InputError` where there is nothing to keep, unless the parameter may then be left without a value.

    For a parameter that no template hides, six asterisks are text like any other.
    """
    if not has_mask(given):
        return given
    parser, hidden = ParseCache(limits), hidden_names(limits, given, *current.inputs)
    found = {key: environment_in(parser, key, given.files[key]) for key in given.environments if key in given.files}
    environments = {key: it for key, it in found.items() if it}
    if len(environments) < len(found) or any(it.report.problems for it in environments.values()):
        return given  # The plan reports the faults, by the lines of the files as they were written.
    changes: defaultdict[str | None, dict[tuple[str, str], Any]] = defaultdict(dict)
    problems, merged = [], _merged_names(environments, hidden)
    for (section, name), settings in _settings(given, environments).items():
        if name not in hidden or not any(it.is_mask for it in settings):
            continue
        last, kept = settings[-1], getattr(current, section).get(name)
        if last.is_mask and kept is None and not unset_ok:
            problems.append(nothing_to_keep(f"the parameter '{name}'", last.location))
        elif name in merged and last.file and not all(it.is_mask for it in settings):
            message = f"the parameter '{name}' cannot be merged from {MASK} and a real value"
            problems.append(Problem(message, last.location, "Give the real value in each file, or the mask in each."))
        # The kept value is the merged one, so it is given once. A null gives no value.
        for setting in settings:
            if setting.is_mask:
                changes[setting.file][section, name] = kept if setting is last else None
    if problems:
        raise InputError(*problems)
    parameters = {**given.parameters, **{name: value for (_, name), value in changes[None].items()}}
    files = {key: with_values(it, given.files[key], changes[key]) for key, it in environments.items() if changes[key]}
    return replace(given, files={**given.files, **files}, parameters=parameters)


def _settings(given: Input, environments: Mapping[str, EnvironmentFile]) -> dict[tuple[str, str], list[_Setting]]:
    """By section and name, with the one that wins last."""
    settings = defaultdict(list)
    for key, environment in environments.items():
        for section in SECTIONS:
            for name, value in _without_nulls(environment.sections[section]).items():
                where = environment.top.at(section, name).location
                settings[section, name].append(_Setting(key, is_mask(value), where))
    for name, value in _without_nulls(given.parameters).items():
        settings["parameters", name].append(_Setting(None, is_mask(value)))
    return settings


def _merged_names(environments: Mapping[str, EnvironmentFile], names: set[str]) -> set[str]:
    """The names whose values from several files are merged, and not overridden."""
    stated = [environment.sections["parameter_merge_strategies"] for environment in environments.values()]
    return {name for it in stated if it for name in names if it.get(name, it.get("default")) in ("merge", "deep_merge")}


def _without_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
