"""What the cloud deletes along with an object, beyond what a plan deletes itself."""

from collections.abc import Sequence, Set

from stoker.engine.context import CopyContext
from stoker.engine.course import Course
from stoker.engine.fates import Fates
from stoker.engine.guards import protection
from stoker.engine.ledger import Ledger, kind_of
from stoker.engine.options import Options
from stoker.engine.sparing import is_own
from stoker.engine.world import World
from stoker.model.errors import Problem
from stoker.model.records import Copy, Root
from stoker.resources.base import Part
from stoker.store import Projects, Store


async def foreign_parts(context: CopyContext, ledger: Ledger, course: Course, options: Options) -> list[Part]:
    """Those that were meant to stay: retained or kept ones of this stack, and any that it does not record."""
    fates = Fates(ledger, course)

    def was_to_stay(part: Part) -> bool:
        copy = ledger.with_id(part.id) or ledger.with_id(part.within)
        if copy is None:
            return part.token not in ledger.copies and part.token not in ledger.tombstones
        if copy.key not in course.doomed:
            return copy.key not in course.updated
        return fates.is_retained(copy) and not (options.rolling_back and is_own(options, copy))

    return list(filter(was_to_stay, await kind_of(context.copy).find_parts(context)))


def protected_parts(world: World, ledger: Ledger, parent: Copy, parts: Sequence[Part]) -> list[Problem]:
    """A refusal for each part that this stack, or another in the same state, protects."""
    ids = {physical_id for part in parts for physical_id in (part.id, part.within) if physical_id}
    here = [(ledger.root, copy) for physical_id in sorted(ids) for copy in ledger.all_with_id(physical_id)]
    elsewhere = [(root, copy) for root, copy in world.find_protected(ids) if root.id != ledger.root.id]
    problems, deed = [], f"deleting {parent.path} would take it along"
    for root, copy in [*here, *elsewhere]:
        if not (guarded := root.protection_of(copy.path)):
            continue
        if root.project != ledger.root.project:  # Its names are not this user's to see.
            problems.append(Problem(f"another project's stack protects {copy.id}, and {deed}"))
        else:
            problems.append(protection(root, copy.path, guarded, deed, elsewhere=root.id != ledger.root.id))
    return problems


def find_protected(store: Store, ids: Set[str]) -> list[tuple[Root, Copy]]:
    """The copies with these ids, in every stack of the state that has any protection."""
    guarded = (store.load(root, Copy) for root in store.roots(Projects.ALL) if root.protected)
    return [(root, it) for root, copies in guarded for it in copies if isinstance(it, Copy) and it.id in ids]
