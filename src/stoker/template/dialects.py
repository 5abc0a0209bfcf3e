"""Tells which language a template is written in, and which version of it."""

from collections.abc import Mapping

from stoker.model.errors import InputError, Problem, suggest
from stoker.template.cloudformation import AWS, HEAT
from stoker.template.position import Position, kind_of
from stoker.template.versions import LATEST, VERSIONS, Version

DIALECTS: Mapping[str, Mapping[str, Version]] = {
    AWS.key: {AWS.date: AWS},
    HEAT.key: {HEAT.date: HEAT},
    LATEST.key: VERSIONS,
}
"""The versions that each key can name."""

BY_DATE = {version.date: version for named in DIALECTS.values() for version in named.values()}


def version_of(top: Position) -> Version:
    example = f"Start it with '{LATEST.key}: {LATEST.date}'."
    if not isinstance(top.data, dict):
        message = "the template is empty" if top.data is None else f"a template must be a map, not {kind_of(top.data)}"
        raise InputError(Problem(message, top.location, example))
    keys = [key for key in top.data if key in DIALECTS]
    if not keys:
        if "Resources" in top.data:
            raise InputError(Problem(f"the template has no {AWS.key}", top.location, f"Add '{AWS.key}: {AWS.date}'."))
        raise InputError(Problem(f"the template has no {LATEST.key}", top.location, example))
    if len(keys) > 1:
        raise InputError(
            Problem(f"the template has both {keys[0]} and {keys[1]}", top.at(keys[1]).location, "Keep one.")
        )
    [key] = keys
    name, named = top.data[key], DIALECTS[key]
    if isinstance(name, str) and name in named:
        return named[name]
    if len(named) == 1:
        hint = f"Write '{key}: {next(iter(named))}'."
    else:
        hint = suggest(name, named) if isinstance(name, str) else example
    # Heat's clients look for the first five words.
    message = f"The template version is invalid: unknown {key} '{str(name)[:40]}'"
    raise InputError(Problem(message, top.at(key).location, hint))
