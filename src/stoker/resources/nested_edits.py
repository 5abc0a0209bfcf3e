"""Applies an edit, an update of a nested stack by its own id, on top of what the stack's holder passes down.

A secret that the holder passes down is shown as the mask. An edit stores a mask that was sent back as it is, and each
walk puts the holder's value there, so that the value stays marked as secret.
"""

import json
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from stoker.model.errors import InputError, Location
from stoker.model.masks import contains_mask, is_mask, nothing_to_keep
from stoker.model.requests import Edit
from stoker.model.values import MASK, Value, is_known, is_secret, reveal
from stoker.resources.holder import Child
from stoker.template import Bundle, Definition, Registry, Template, bind, select
from stoker.template.coercion import LIST
from stoker.template.expressions import ListOf, MapOf


def edited(
    edit: Edit, above: Bundle, child: Child, registry: Registry, *, of_group: bool
) -> tuple[Bundle, Child, Registry]:
    files = edit.input.files if edit.whole else {**above.input.files, **edit.input.files}
    bundle = Bundle(replace(edit.input, files=files), above.limits, child.template)
    own, template = bundle.environment, bundle.template
    parameters = _kept_parameters(own.parameters, template, child, above)
    if of_group and edit.input.template:
        members = {
            name: _kept_member(it, child.template.resources.get(name)) for name, it in template.resources.items()
        }
        template = replace(template, resources=members)
    if edit.whole:
        return bundle, replace(child, template=template, parameters=parameters), own.registry
    passed_down = {name: value for name, value in child.parameters.items() if name in template.parameters}
    bundle.environment = replace(own, parameter_defaults=above.environment.parameter_defaults | own.parameter_defaults)
    child = replace(child, template=template, parameters=passed_down | parameters)
    return bundle, child, registry.overlaid(own.registry)


def _kept_parameters(given: Mapping[str, Value], template: Template, child: Child, above: Bundle) -> dict[str, Value]:
    """For a parameter that is not secret, six asterisks are text like any other."""
    parameters = dict(given)
    if names := [name for name, value in given.items() if name in template.parameters and MASK in str(value)]:
        defaults = above.environment.parameter_defaults
        passed_down, _ = bind(
            child.template.unconstrained(), child.parameters, defaults, nested=True, unset_ok=True, where=lambda _: None
        )
        for name in names:
            declared, old = template.parameters[name], passed_down.get(name)
            value = _parsed(given[name], declared.type)
            if contains_mask(value) and (declared.hidden or is_secret(old) or not is_known(old)):
                parameters[name] = _kept(value, old, f"the parameter '{name}'", None)
    return parameters


def _parsed(value: Value, type_name: str) -> Value:
    """A stack shows every parameter as text, where the mask may stand for one item of a list or a map."""
    if isinstance(value, str) and not is_mask(value) and type_name in (LIST, "json"):
        with suppress(ValueError, RecursionError):
            return value.split(",") if type_name == LIST else json.loads(value)
    return value


def _kept_member(given: Definition, passed_down: Definition | None) -> Definition:
    """The template of a group's stack has its members' values written out."""
    if passed_down and given.type == MASK and not given.properties:  # The whole definition is secret.
        return replace(passed_down, position=given.position)
    subject, where = f"a value of the member '{given.name}'", given.position.location
    kept = {
        part: _kept(getattr(given, part), getattr(passed_down, part, None), subject, where)
        for part in ("type", "properties", "metadata")
    }
    return replace(given, **kept | {"type": reveal(kept["type"])})


def _kept(given: Value, old: Value, subject: str, where: Location | None) -> Value:
    """The given value, with the same part of the old one in place of each mask."""
    if not contains_mask(given):
        return given
    if is_mask(given):
        if old is None:
            raise InputError(nothing_to_keep(subject, where))
        return old
    if isinstance(given, dict):
        return MapOf({key: _kept(item, select(old, [key]), subject, where) for key, item in given.items()})
    return ListOf(_kept(item, select(old, [index]), subject, where) for index, item in enumerate(given))
