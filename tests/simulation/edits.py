"""The edits that a user makes to a tree. Each is given one part."""

from collections.abc import Callable
from typing import NamedTuple

from tests.simulation.parts import BOOTED, HOLDERS, RETAINING


class Edit(NamedTuple):
    make: Callable
    kinds: tuple[str, ...] = ()
    """Of the parts that it applies to, unless it applies to any."""


def _retext(tree, random, layout, name):
    layout.parts[name].text = next(tree.serials)


def _resize(tree, random, layout, name):
    part = layout.parts[name]
    part.size = random.choice([it for it in (part.size - 1, part.size + 1) if 1 <= it <= max(3, part.size)])


def _add(tree, random, layout, name):
    tree.add(random, layout)


def _remove(tree, random, layout, name):
    if len(layout.parts) == 1:  # Its output needs something to read.
        tree.add(random, layout)
    del layout.parts[name]


def _retype(tree, random, layout, name):
    if layout.parts[name].kind not in RETAINING:
        tree.add(random, layout, name)


def _rename(tree, random, layout, name):
    layout.rename(name, f"r{next(tree.serials)}")


def _change_parameter(tree, random, layout, name):
    tree.given = next(tree.serials)


EDITS = {
    "in place": Edit(_retext, ("value", "port", "volume", "server", "network", "retained volume", "retained subnet")),
    "rebuild": Edit(_retext, ("rebuilt",)),
    "replace": Edit(_retext, ("key", "slow", "awaited")),
    "replace with a hand-over": Edit(_retext, ("plugged", "attached", "addressed")),
    "replace, deleting first": Edit(_retext, BOOTED),
    "a holder's properties": Edit(_retext, tuple(HOLDERS)),
    "resize a server": Edit(_resize, ("server",)),
    "resize a group": Edit(_resize, ("group", "scaling")),
    "add": Edit(_add),
    "remove": Edit(_remove),
    "retype": Edit(_retype),
    "rename": Edit(_rename),
    "a parameter": Edit(_change_parameter),
}


def edited(scene, tree):
    """A copy of the tree, with a few edits."""
    random, tree = scene.random, tree.copy()
    for _ in range(random.choice([1, 1, 2, 3])):
        layout = random.choice(list(tree.layouts()))
        name, part = random.choice(list(layout.parts.items()))
        weights = [6 * (part.kind in it.kinds) if it.kinds else 1 for it in EDITS.values()]
        [kind] = random.choices(list(EDITS), weights)
        EDITS[kind].make(tree, random, layout, name)
        scene.occur("edit", kind, f"{name} in {layout.file}")
    scene.tell(f"the tree: {tree.top}, given p{tree.given}")
    return tree
