"""What a tree asks of the cloud, worked out without the engine. Only each path's id comes from Stoker."""

import hashlib

from stoker.model.paths import join, parent
from tests.simulation.broken import require
from tests.simulation.parts import KINDS, Wish

UNTOLD = "?"
"""Stands in a text for a value that only Stoker can know. What follows changes when that value does."""


class Wishes(dict):
    """By path."""

    def __init__(self, tree, ids):
        self.tree = tree
        self.ids = ids
        self.origins = {}
        """By path: the names and the parts that lead to it."""
        self._stack(tree.top, "", f"p{tree.given}", ())

    def _stack(self, layout, holder, given, above):
        """Returns its output."""
        readings = {"given": given}
        for name, part in layout.parts.items():
            text = f"{part.text}~{readings.get(part.source, 'nothing')}"
            readings[name] = self._part(join(holder, name), part, text, (*above, (name, part)))
        return readings[name]

    def _part(self, path, part, text, origin):
        """Returns what its readers get."""
        for suffix, wish in KINDS[part.kind].wishes(part, text, lambda it: self.ids.get(path + it)).items():
            self[path + suffix], self.origins[path + suffix] = wish, origin
        if part.kind == "nested":
            return self._stack(part.inner, path, text, origin)
        if part.inner:
            return self._group(path, part, text, origin)
        return {"value": text, "key": f"{UNTOLD}{self.ids.get(path)}"}.get(part.kind, self.ids.get(path))

    def _group(self, path, part, text, origin):
        members = [join(path, str(index)) for index in range(part.size)]
        if part.kind == "scaling":
            members = sorted(it for it in self.ids if parent(it) == path)
            require(len(members) == part.size, f"{path} has the members {members}, and not {part.size}")
        for member in members:
            self[member], self.origins[member] = Wish("stack"), origin
        joined = ",".join(str(self._stack(part.inner, member, text, origin)) for member in members)
        digest = hashlib.md5(joined.encode()).hexdigest()
        return f"{UNTOLD}{digest}" if UNTOLD in joined or part.kind == "scaling" else digest
