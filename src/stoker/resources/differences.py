"""Shows a user how a copy differs from its template or from its object: with names for ids, and without secrets."""

import json
from collections.abc import Container, Iterable, Mapping

from stoker.model.changes import Difference
from stoker.model.records import Copy, Drift
from stoker.model.values import MASK, Value, identical, item_changes, map_leaves, masked
from stoker.resources.base import METADATA, Observation, ResourceType
from stoker.resources.documents import contains
from stoker.resources.holder import HolderType
from stoker.resources.schema import is_note
from stoker.resources.wanted import POLICY, Wanted

_AS_DECLARED = "as declared"
_BRIEF = 200
_DELEGATED = "(shown on each member)"


def differences(
    kind: ResourceType,
    wanted: Wanted,
    old: Copy | None,
    edited: Iterable[str],
    drift: Mapping[str, Value],
    replacing: Container[str],
) -> tuple[Difference, ...]:
    """What a step changes. Without an old copy of the same type, that is all which differs from the defaults."""
    new = _definition(wanted)
    if old is None or old.kind != kind.name:
        defaults = {name: declared.default for name, declared in kind.properties.items()}
        defaults |= {METADATA: {}, POLICY: "Delete"}
        edited = [name for name in new if not identical(new[name], defaults.get(name))]
        old, drift = None, {}
    was = _definition(old) if old else {}
    names = [name for name in edited if not identical(was.get(name), new.get(name))]
    pairs = {name: (_as_written(found, new.get(name)), new.get(name, _AS_DECLARED)) for name, found in drift.items()}
    pairs |= {name: (was.get(name), new.get(name)) for name in names}
    secrets = wanted.secrets + (old.secrets if old else ())
    delegated = (kind.member or kind.text) if isinstance(kind, HolderType) else None

    def shown(name: str, before: Value, after: Value) -> Difference:
        if name in secrets or name == delegated:
            stand_in = _DELEGATED if name == delegated else MASK
            before, after = (None if value is None else stand_in for value in (before, after))
        elif (named := (by_name(before, old.names if old else {}), by_name(after, wanted.names)))[0] != named[1]:
            before, after = named
        return Difference(name, masked(before), masked(after), replaces=name in replacing)

    return tuple(shown(name, *pair) for name, pair in pairs.items())


def drift_of(copy: Copy, seen: Observation) -> tuple[Drift, ...]:
    """Where the object is not as it is recorded."""

    def shown(name: str, found: Value) -> Drift:
        if name in copy.secrets:
            return Drift(name, MASK, MASK, name in seen.drift)
        wanted = copy.properties.get(name, "ACTIVE" if name == "status" else _AS_DECLARED)
        written = _as_written(found, wanted)
        return Drift(name, by_name(wanted, copy.names), by_name(written, copy.names), name in seen.drift)

    return tuple(shown(name, found) for name, found in {**seen.stuck, **seen.drift}.items())


def _as_written(found: Value, wanted: Value) -> Value:
    """A list in which each item that the cloud has only filled in stands as the template has it."""
    if not (isinstance(found, list) and isinstance(wanted, list)):
        return found
    shown = list(found)
    for item in (it for it in wanted if isinstance(it, dict) and it not in found):
        if fitting := [at for at, it in enumerate(shown) if it not in wanted and contains(it, item)]:
            shown[fitting[0]] = item
    return shown


def in_brief(drift: Iterable[Drift]) -> str:
    """The first items in which a list has drifted, worded to follow a finding's detail."""
    changes = (f"{sign} {json.dumps(item)}" for it in drift for sign, item in item_changes(it.wanted, it.found))
    text = ", ".join(changes)
    return text and f": {text[:_BRIEF]}{' ...' * (len(text) > _BRIEF)}"


def by_name(value: Value, names: Mapping[str, Value]) -> Value:
    """Shows an id by the name that the template gave it."""
    return map_leaves(value, lambda leaf: next((it.partition(":")[2] for it in names if names[it] == leaf), leaf))


def _definition(of: Wanted | Copy) -> dict[str, Value]:
    properties = {name: value for name, value in of.properties.items() if not is_note(name)}
    return {**properties, METADATA: of.metadata, POLICY: of.policy}
