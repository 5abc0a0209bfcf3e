"""What the cloud deletes along with an object, beyond what a plan deletes itself."""

from stoker.engine.converge.rollback_rules import is_own
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.engine.state.type_context import CopyContext
from stoker.resources.registry import kind_of
from stoker.resources.roles import Part


async def foreign_parts(context: CopyContext, ledger: Ledger, old: OldCopies, options: Options) -> list[Part]:
    """Those that were meant to stay: retained or kept ones of this stack, and any that it does not record."""

    def was_to_stay(part: Part) -> bool:
        copy = ledger.with_id(part.id) or ledger.with_id(part.within)
        if copy is None:
            tombstone = ledger.tombstones.get(part.token)  # It may remain after the part was released.
            is_twin = part.token in ledger.copies or (tombstone is not None and tombstone.copy.id != part.id)
            return not is_twin
        if copy.key not in old.doomed:
            return not old.planned.lets_go(copy.key, context.id)
        return old.is_retained(copy) and not (options.rolling_back and is_own(options, copy))

    return list(filter(was_to_stay, await kind_of(context.copy).find_parts(context)))
