"""The properties whose drift a template expects. It names them in a resource's metadata, which Heat takes as it is."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from stoker.model.errors import suggest
from stoker.model.records import Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Observation, ResourceType

_SECTION, _KEY = "stoker", "ignore_drift"
_STATUS = "status"
"""No property, but that a server is stopped may be expected too."""


def without_expected_drift(seen: Observation, metadata: Value) -> Observation:
    if seen.health is not Health.DRIFTED or not isinstance(names := _setting(metadata), list):
        return seen
    drift, stuck = ({name: it for name, it in found.items() if name not in names} for found in (seen.drift, seen.stuck))
    if (drift, stuck) == (seen.drift, seen.stuck):
        return seen
    if not (drift or stuck):
        return Observation(attributes=seen.attributes)
    return replace(seen, drift=drift, stuck=stuck, detail=f"changed: {', '.join({**drift, **stuck})}")


def faults_in(kind: ResourceType, metadata: Value) -> Iterator[tuple[str, str]]:
    """Each with its hint."""
    if (names := _setting(metadata)) is None or not is_known(names):
        return
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        yield f"{_KEY} must be a list of property names", f"Write {_KEY}: [name]."
    elif not kind.service:
        yield f"{_KEY} is only for a resource that has an object in the cloud", "Put it on that resource."
    else:
        for name in names:
            if name not in kind.properties and name != _STATUS:
                yield f"{_KEY}: there is no property '{name}'", suggest(name, [*kind.properties, _STATUS])


def _setting(metadata: Value) -> Value:
    section = metadata.get(_SECTION) if isinstance(metadata, Mapping) else None
    return section.get(_KEY, section.get("ignore-drift")) if isinstance(section, Mapping) else None
