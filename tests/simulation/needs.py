"""What a resource depends on, read from the templates without the engine."""

import json

from stoker.model.paths import join
from tests.simulation.trees import TOP


def needs_of(files, path):
    """The paths that it or a holder above it depends on, directly or not. Empty if the templates do not have it."""
    found, file, holder, names = set(), TOP, "", path.split("/")
    while names and file in files:
        resources, name = json.loads(files[file])["resources"], names.pop(0)
        if name not in resources:
            return set()
        found |= {join(holder, it) for it in _needed(resources, name)}
        holder, file, properties = join(holder, name), resources[name]["type"], resources[name].get("properties", {})
        if names and (member := properties.get("resource_def") or properties.get("resource")):
            holder, file = join(holder, names.pop(0)), member["type"]
    return found


def _needed(resources, name):
    direct = set(_named_in(resources[name]))
    return direct.union(*(_needed(resources, it) for it in direct))


def _named_in(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in ("get_resource", "depends_on"):
            yield from [inner] if isinstance(inner, str) else inner
        elif key == "get_attr":
            yield inner[0]
        else:
            yield from _named_in(inner)
