"""Chooses what goes into the template along with the objects that the user has named."""

from collections.abc import Sequence, Set

from stoker.service.command.generate.inventory import Found, Inventory
from stoker.service.command.generate.properties import Link


def with_what_they_need(inventory: Inventory, named: Sequence[Found]) -> list[Found]:
    """What anything else uses too stays outside, since a destroy of the stack would take it from that."""
    asked, shared = _with_their_parts(inventory, named), set[Found]()
    while True:
        chosen = _closure(inventory, asked, shared)
        also_shared = {it for it in chosen - asked if not chosen.issuperset(inventory.users[it])}
        if not also_shared:
            return [it for it in inventory.objects if it in chosen]
        shared |= also_shared


def _with_their_parts(inventory: Inventory, named: Sequence[Found]) -> set[Found]:
    found, queue = set[Found](), list(named)
    while queue:
        if (whole := queue.pop()) not in found:
            found.add(whole)
            queue += inventory.parts_of(whole)
    return found


def _closure(inventory: Inventory, asked: Set[Found], shared: Set[Found]) -> set[Found]:
    """An object that is only needed brings those of its parts that refer to nothing more."""

    def lacking(links: Sequence[Link]) -> list[Found]:
        targets = (it for it in map(inventory.target, links) if it)
        return [it for it in targets if it not in chosen and it not in shared and inventory.is_free(it)]

    chosen, parts, queue = set[Found](), set[Found](), list(asked)
    while queue:
        while queue:
            if (found := queue.pop()) not in chosen:
                chosen.add(found)
                queue += lacking(found.needs)
                parts.update(inventory.parts_of(found))
        queue = [it for it in parts - chosen - shared if not lacking(it.links)]
    return chosen
