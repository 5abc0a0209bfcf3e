"""EC2's lists in OpenStack's shapes. An unknown part stays unknown."""

from collections.abc import Callable

from stoker.model.values import Unknown, Value
from stoker.resources.base import Properties
from stoker.resources.schema import Property, Shape
from stoker.template.partial import unknown_from

PAIR = Property(
    Shape.MAP,
    fields={
        "Key": Property(Shape.STRING, "Its name.", required=True),
        "Value": Property(Shape.STRING, "Its value.", required=True),
    },
)
IGNORED_TAGS = Property(Shape.LIST, "Taken, as in Heat, and without effect.", item=PAIR)


def joined(properties: Properties, **converters: Callable[[Value], Value]) -> Value:
    """The items of the lists that are named, each through its list's function."""
    items = []
    for name, convert in converters.items():
        if isinstance(listed := properties.get(name, []), Unknown):
            return unknown_from(used=listed)
        items += [item if isinstance(item, Unknown) else convert(item) for item in listed]
    return items


def as_map(properties: Properties, name: str, *, repeats: bool = False) -> Value:
    """A list of pairs. The last of a key's values counts, or with `repeats` they make a list."""
    if unknown := unknown_from(used=joined(properties, **{name: lambda pair: pair["Key"]})):
        return unknown
    found: dict[str, list[Value]] = {}
    for pair in properties.get(name, ()):
        found.setdefault(pair["Key"], []).append(pair["Value"])
    return {key: values if repeats and len(values) > 1 else values[-1] for key, values in found.items()}


def renamed(entry: Properties, **names: str) -> dict[str, Value]:
    """The keys that the entry has, under their new names."""
    return {new: entry[old] for old, new in names.items() if old in entry}
