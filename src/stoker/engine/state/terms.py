"""The terms by which the store finds a copy that is at rest, so that an operation need not read the others."""

from collections.abc import Callable, Hashable, Iterator

from msgspec import Struct

from stoker.model.records import Copy, Spared
from stoker.model.sites import Site
from stoker.model.values import Value
from stoker.resources.base import Properties, ResourceType
from stoker.resources.registry import kind_of

DISPLACED = "(displaced)"
"""The key in `copy.data` of the note that it has made way for an unfinished operation."""

UNPLACED = "unplaced:"

EVERY_UPDATE = "every update"
"""The term of a copy that any update of its stack changes."""


def is_at_rest(copy: Copy) -> bool:
    """Whether it is complete and in use, with nothing left to do for it."""
    is_unfinished = copy.error or copy.lent or copy.seeking or DISPLACED in copy.data or copy.spared is not Spared.NO
    return copy.current and copy.ready and not (is_unfinished or copy.kept) and not copy.stack.startswith(UNPLACED)


def name_term(lookup: tuple[str, str]) -> str:
    return f"name:{lookup[0]}:{lookup[1]}"


def fact_term(fact: Hashable) -> str:
    return f"fact:{fact!r}"


def names_of(kind: ResourceType, properties: Properties) -> set[tuple[str, str]]:
    """What others may look an object up by: its name, and its id if its properties determine that."""
    if not kind.lookup or kind.attachment:
        return set()
    names = properties.get("name"), kind.foresee_reference(properties)
    return {(kind.lookup, name) for name in names if isinstance(name, str)}


def offered_terms(copy: Copy, with_id: Callable[[str, Site], Copy | None]) -> Iterator[str]:
    """What it is to the other resources of its tree: its names, and the facts that it provides."""
    kind, properties = kind_of(copy), copy.properties
    if copy.external:
        return
    if kind.always_replaced(properties) or kind.always_written(properties):
        yield EVERY_UPDATE
    if kind.service or kind.borrows(properties):
        yield from map(name_term, names_of(kind, properties))
        yield from map(fact_term, kind.provides(properties, _RecordedPeers(with_id, copy.site)))


class _RecordedPeers(Struct, frozen=True):
    with_id: Callable[[str, Site], Copy | None]
    site: Site

    def __call__(self, value: Value) -> tuple[str, Properties] | None:
        return (copy.kind, copy.properties) if (copy := self.record(value)) else None

    def record(self, value: Value) -> Copy | None:
        return self.with_id(value, self.site) if isinstance(value, str) else None

    def config(self, value: Value) -> Properties | None:
        return copy.properties if (copy := self.record(value)) else None
