"""Recovers the parameters that Heat masks, and holds a given value to what the live stack shows.

The export has them all. Without it, they are read off the properties in Heat's events, the resources' metadata, the
outputs and the objects themselves.
"""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from stoker.cloud import Document
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.observe import observe
from stoker.engine.state.world import World
from stoker.from_heat.history import SERVICE
from stoker.from_heat.reader import HeatStack
from stoker.model.errors import InputError, Problem, listed
from stoker.model.placeholders import PLACEHOLDER, name_of, trial_placeholder, unknown_names
from stoker.model.records import Copy
from stoker.model.values import MASK
from stoker.resources.as_made import changed_since, properties_in
from stoker.resources.registry import is_holder, kind_of

SECTIONS = ("parameters", "parameter_defaults")

Trial = Callable[[Mapping[str, Any]], Awaitable[Ledger]]
"""The records that an import with these values would make, as far as it gets."""


def masked_names(found: HeatStack) -> set[str]:
    return {name for it in SECTIONS for name, value in (found.environment.get(it) or {}).items() if value == MASK}


def refuse_unhidden(found: HeatStack, given: Mapping[str, Any]) -> None:
    declared = found.template.get("parameters") or found.template.get("Parameters") or {}
    hint = "Import the stack as it is, then apply that."
    names = sorted(it for it in given.keys() - masked_names(found) if not _is_default(declared.get(it), given[it]))
    if names:
        raise InputError(*(Problem(f"the parameter '{it}' is not one that Heat hides", hint=hint) for it in names))


def refuse_other_than_exported(environment: Document, given: Mapping[str, Any]) -> None:
    values = {name: value for it in reversed(SECTIONS) for name, value in (environment.get(it) or {}).items()}
    if wrong := [name for name in given if name in values and not _means_the_same(given[name], values[name])]:
        raise _contradiction(wrong, "Heat has another")


async def recover(world: World, found: HeatStack, given: Mapping[str, Any], trial: Trial) -> dict[str, Any]:
    """The values that the live stack shows. Each that is found may let a trial get further."""
    names = masked_names(found)
    values = {name: value async for name, value in _passed_whole(found) if name in names}
    # With a placeholder a trial may stop early. It is then tried with the value that the user gave.
    for assumed in ({}, given) if given else ({},):
        while unknown := names - values.keys() - assumed.keys():
            ledger = await trial({**assumed, **values, **{name: trial_placeholder(name) for name in unknown}})
            pairs = [pair async for pair in _evidence(world, found, ledger)]
            if not (new := {name: text for pair in pairs for name, text in _matches(*pair) if name in unknown}):
                break
            values |= new
    return values


async def refuse_contradictions(
    world: World, found: HeatStack, ledger: Ledger, given: Mapping[str, Any], recovered: Mapping[str, Any]
) -> None:
    """`ledger` was made with the given values. A recovered one may be only a part, so the properties count."""
    names = masked_names(found).intersection(given)
    if not (doubted := sorted(it for it in names if not _means_the_same(given[it], recovered.get(it)))):
        return
    for copy in (it for it in ledger.copies.values() if it.secrets and not is_holder(it)):
        stored, kind = await found.properties_of(copy.path) or {}, kind_of(copy)
        shown = {name for name, value in stored.items() if MASK not in str(value)}
        differing = shown.intersection(changed_since(kind, stored, copy.properties, _with_names(copy)))
        differing |= (await _live(world, ledger, copy)).keys() - shown
        if wrong := sorted(it for it in differing if it in copy.secrets and not unknown_names(copy.properties.get(it))):
            raise _contradiction(doubted, f"{copy.path} has another {listed(wrong)}")
    # It may show only in an output, or in metadata.
    if wrong := [it for it in doubted if it in recovered and str(recovered[it]) not in _pieces(given[it])]:
        raise _contradiction(wrong, "Heat shows another")


def _pieces(value: Any) -> list[str]:
    """What a `str_split` may have made of it."""
    return re.split(r"[\s,:;/@=|]", str(value))


def _with_names(copy: Copy) -> dict[str, Any]:
    """Its properties with names in place of ids, where a name is a whole property."""
    names = {found: key.partition(":")[2] for key, found in copy.names.items()}
    return {name: names.get(it, it) if isinstance(it, str) else it for name, it in copy.properties.items()}


async def _passed_whole(found: HeatStack) -> AsyncIterator[tuple[str, Any]]:
    """From the root's properties that are just a parameter. That needs no trial, so it works for any type."""
    names = masked_names(found)
    for name, definition in (found.template.get("resources") or found.template.get("Resources") or {}).items():
        written = definition.get("properties") or definition.get("Properties")
        if any(it in names for it, _ in _references(written, None)) and name in found.objects:
            for pair in _references(written, await found.properties_of(name)):
                if pair[1] is not None and MASK not in str(pair[1]):
                    yield pair


def _references(written: Any, stored: Any) -> Iterator[tuple[str, Any]]:
    match written:
        case {"get_param": str(name)} | {"Ref": str(name)} if len(written) == 1:
            yield name, stored
        case dict():
            for key, item in written.items():
                yield from _references(item, stored.get(key) if isinstance(stored, dict) else None)
        case list():
            is_alike = isinstance(stored, list) and len(stored) == len(written)
            for index, item in enumerate(written):
                yield from _references(item, stored[index] if is_alike else None)


async def _evidence(world: World, found: HeatStack, ledger: Ledger) -> AsyncIterator[tuple[Any, Any]]:
    """Values with placeholders, each with what it really is. The most reliable come last."""
    if unknown_names(dict(ledger.root.outputs)):
        shown = (await world.cloud.get(SERVICE, found.address))["stack"].get("outputs") or ()
        yield dict(ledger.root.outputs), {it["output_key"]: it.get("output_value") for it in shown}
    copies = [it for it in ledger.copies.values() if unknown_names([dict(it.properties), it.metadata])]
    for copy in copies:
        yield dict(copy.properties), await _live(world, ledger, copy)
        yield copy.metadata, found.objects.get(copy.path, {}).get("metadata")
    for copy in copies:
        if stored := await found.properties_of(copy.path):
            yield dict(copy.properties), stored
            yield dict(copy.properties), properties_in(kind_of(copy), stored)


async def _live(world: World, ledger: Ledger, copy: Copy) -> dict[str, Any]:
    """The properties that the object has otherwise than its record."""
    if not (copy.ready and kind_of(copy).service):
        return {}
    seen = await observe(world, ledger, copy)
    return {**seen.drift, **seen.stuck}


def _matches(ours: Any, real: Any) -> Iterator[tuple[str, str]]:
    if isinstance(ours, dict) and isinstance(real, dict):
        for key in ours.keys() & real.keys():
            yield from _matches(ours[key], real[key])
    elif isinstance(ours, list) and isinstance(real, list) and len(ours) == len(real):
        for pair in zip(ours, real, strict=True):
            yield from _matches(*pair)
    elif isinstance(ours, str) and isinstance(real, str) and MASK not in real:
        # Other lines may differ, as one with a token does that Heat makes anew each time that it is asked.
        lines, real_lines = ours.split("\n"), real.split("\n")
        by_line = zip(lines, real_lines, strict=True) if len(lines) == len(real_lines) > 1 else ()
        for pair in ((ours, real), *by_line):
            yield from _between(*pair)


def _between(ours: str, real: str) -> Iterator[tuple[str, str]]:
    """Only where the text has one placeholder is it certain where the value begins and ends."""
    if len(found := list(PLACEHOLDER.finditer(ours))) == 1:
        before, after = ours[: found[0].start()], ours[found[0].end() :]
        if real.startswith(before) and real[len(before) :].endswith(after):
            yield name_of(found[0]), real[len(before) : len(real) - len(after)]


def _means_the_same(given: Any, real: Any) -> bool:
    """The command line gives every type as text."""
    return real is not None and not _spellings(given).isdisjoint(_spellings(real))


def _spellings(value: Any) -> set[str]:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(value), dict | list):
                return {value, json.dumps(parsed, sort_keys=True)}
        return {value}
    joined = [",".join(map(str, value))] if isinstance(value, list) else []
    return {str(value), json.dumps(value, sort_keys=True, default=str), *joined}


def _is_default(declared: Any, value: Any) -> bool:
    """Whether the value is a hidden parameter's default. Heat masks that too, so a user may well give it."""
    return isinstance(declared, dict) and bool(declared.get("hidden")) and str(declared.get("default")) == str(value)


def _contradiction(names: list[str], why: str) -> InputError:
    message = f"the value that was given for {' or '.join(map(repr, names))} contradicts the live stack: {why}"
    hint = "Leave it out, and Stoker recovers it if it can. To change it, import the stack and then apply."
    return InputError(Problem(message, hint=hint))
