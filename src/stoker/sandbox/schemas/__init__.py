"""The facts about a service's plain REST collections, each written once and held to that service's source.

The sandbox serves a collection from its `Schema` (`sandbox/served.py`), and its resource type is declared from the
same one (`resources/from_schema.py`). So a schema says what the service does. Where Heat differs, the type says so.
"""

import ipaddress
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

Doc = Mapping[str, Any]


@dataclass(frozen=True)
class Key:
    """One field that a request may give."""

    shape: type
    about: str = ""
    default: Any = None
    _: KW_ONLY
    required: bool = False
    update: bool = False
    choices: tuple[Any, ...] = ()
    least: int | None = None
    most: int | None = None
    pattern: str = ""
    is_cidr: bool = False
    secret: bool = False
    refers: str = ""
    """The name of the look-up for the object whose id this is. That cannot be deleted while this one exists."""
    cascade: bool = False
    """It can after all, and takes this one along."""
    loose: bool = False
    """It can after all, and this one stays."""
    keys: Mapping[str, "Key"] | None = None
    """Those of a map."""
    item: "Key | None" = None
    """That of a list."""


_SCHEMAS: list["Schema"] = []


@dataclass(frozen=True, eq=False)
class Schema:
    name: str
    """That of its look-up, such as `neutron.port_pair`."""
    service: str
    path: str
    keys: Mapping[str, Key]
    _: KW_ONLY
    shown: Doc = field(default_factory=dict)
    """The first values of the other fields."""
    extension: str = ""
    version: str | None = None
    id: str = "id"
    wrapped: bool = True
    """One object is sent and shown under the name of its kind."""
    called: str = ""
    """That name, if the service has another for it."""
    listed_as: str = ""
    """The key of a list, if that is not the last step of the path."""
    detail: bool = False
    """Whole objects are listed under `/detail`."""
    admin: bool = False
    """By default, an ordinary member of a project cannot write."""
    flaw: Callable[[Doc], str | None] = lambda _: None
    """Why the service refuses these fields together, if it does."""
    clash: Callable[[Doc, Doc], Any] | None = None
    """Whether two objects cannot both exist."""
    frozen_in_use: bool = False
    """It cannot be updated while another refers to it."""

    def __post_init__(self) -> None:
        _SCHEMAS.append(self)

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def singular(self) -> str:
        return (self.called or self.kind) if self.wrapped else ""

    @property
    def plural(self) -> str:
        return self.listed_as or self.path.rpartition("/")[2].replace("-", "_")

    @property
    def links(self) -> dict[str, Key]:
        """For each field that holds one id or a list of them, the key of that id."""
        return {name: link for name, key in self.keys.items() if (link := key.item or key).refers}

    def users(self) -> Iterator[tuple["Schema", str, Key]]:
        """The links to this collection. They are all in its own module, and so known by now."""
        return ((it, name, link) for it in _SCHEMAS for name, link in it.links.items() if link.refers == self.name)


NAME = Key(str, "Its name.", "", update=True)
DESCRIPTION = Key(str, "What it is for.", "", update=True)
LABELS = {"name": NAME, "description": DESCRIPTION}


def kind_of(lookup: str) -> str:
    return lookup.rpartition(".")[2]


def alike(*names: str) -> Callable[[Doc, Doc], bool]:
    return lambda one, other: all(one[name] == other[name] for name in names)


def overlap(one: str | None, other: str | None) -> bool:
    """Of two CIDRs. None stands for every address."""
    return not (one and other) or ipaddress.ip_network(one, False).overlaps(ipaddress.ip_network(other, False))
