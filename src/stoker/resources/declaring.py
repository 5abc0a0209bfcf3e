"""Short ways to declare properties, attributes, rules between properties, and claims."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from stoker.model.values import Unknown, Value
from stoker.resources.base import Properties
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template.constraints import AllowedValues, Constraint, Range

changeable = partial(Property, update=Update.IN_PLACE)

TEXT = Property(Shape.STRING)
"""The item of a list of strings."""
NAME = changeable(Shape.STRING, "Its name. One is made up if this is left out.")
SHOW = Attribute("The whole object, as the cloud shows it.", depends=None, live=True)


def one_of(*values: Any) -> tuple[Constraint, ...]:
    return (AllowedValues(values),)


def between(least: float | None, most: float | None = None) -> tuple[Constraint, ...]:
    return (Range(least, most),)


def echoes(**descriptions: str) -> dict[str, Attribute]:
    """Attributes that each show the property of their name."""
    return {name: Attribute(description, depends=(name,)) for name, description in descriptions.items()}


def plain_name(generated: str, longest: int) -> str:
    """A generated name, for a service that is strict about names. It keeps its end, which has the token."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "-", generated)
    return name if len(name) <= longest else name[0] + name[1 - longest :]


def is_new_id(value: Value) -> bool:
    return isinstance(value, Unknown) and not value.attribute and value.differs


def is_set(properties: Properties, name: str) -> bool:
    """Whether the property is sure to say something."""
    value = properties.get(name)
    return bool(value) and (not isinstance(value, Unknown) or is_new_id(value))


def exclusive(properties: Properties, one: str, other: str) -> Iterator[Flaw]:
    if is_set(properties, one) and is_set(properties, other):
        yield Flaw((other,), f"'{one}' and '{other}' cannot be given together", "Remove one of them.")


def exactly_one(properties: Properties, one: str, other: str) -> Iterator[Flaw]:
    yield from exclusive(properties, one, other)
    if not properties.get(one) and not properties.get(other):
        yield Flaw((), f"either '{one}' or '{other}' is required")


def claim(kind: str, *keys: Value) -> list[str]:
    """The claim with these keys, or none if one of them is not set or not known."""
    return [":".join((kind, *keys))] if all(isinstance(key, str) for key in keys) else []


def entries(value: Value) -> list[dict[str, Value]]:
    """The maps of a list, as far as they are known."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []
