"""What a holder may ask of the tree around it."""

from msgspec import Struct

from stoker.engine.converge.tree import Tree
from stoker.engine.converge.wanted import Wanted
from stoker.model.errors import Problem
from stoker.model.values import Unknown, Value, conceal, reveal
from stoker.resources.base import METADATA, Properties
from stoker.resources.holder import Peer
from stoker.resources.schema import is_note
from stoker.template import Bundle


class Around(Struct, frozen=True):
    tree: Tree
    bundle: Bundle

    def reworded(self, problem: Problem) -> Problem:
        return self.tree.world.dialect.reworded(problem)

    def region(self) -> str | Unknown:
        return Unknown("", "the region") if self.tree.options.offline else self.tree.account()[1]

    def peer(self, reference: Value) -> Peer | None:
        if isinstance(reference := reveal(reference), Unknown):
            path = "" if reference.attribute else reference.path
        else:
            path = copy.path if (copy := self.tree.peers.record(reference)) else ""
        node = self.tree.nodes.get(path)
        if not (node and node.kind and (wanted := node.wanted)) or wanted.opaque:
            return None
        metadata = conceal(wanted.metadata) if METADATA in wanted.secrets else wanted.metadata
        return Peer(node.kind.name, with_notes(wanted), metadata)


def with_notes(wanted: Wanted) -> Properties:
    """The marked properties, and what `settle` has added."""
    notes = {name: value for name, value in wanted.properties.items() if is_note(name)}
    return {**wanted.marked, **notes} if notes else wanted.marked
