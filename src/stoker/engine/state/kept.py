"""Which kept copies may be taken back, and which are due to be deleted."""

from collections.abc import Iterable

from stoker.engine.graph.cycles import reachable
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.model.records import Copy


def returnable(options: Options, copies: Iterable[Copy]) -> list[Copy]:
    """Those that the operation may take back, the one that was put aside first at the front."""

    def may_return(copy: Copy) -> bool:
        if copy.kept is None or copy.current:
            return False
        if options.rolling_back:
            return copy.key in options.restoring
        return (
            options.returning_to is not None and copy.kept.epoch > options.returning_to and not copy.kept.is_unhealthy
        )

    return sorted(filter(may_return, copies), key=lambda copy: copy.kept.epoch if copy.kept else 0)


def was_there(options: Options, copy: Copy) -> bool:
    """Whether it existed at the time to which the operation goes back."""
    return copy.key in options.restoring or (options.returning_to is not None and copy.epoch <= options.returning_to)


def expired(ledger: Ledger, now: float) -> list[Copy]:
    """Those whose time is over, unless they are protected, or something that stays has a need for them."""

    def is_held(copy: Copy) -> bool:
        if (copy.kept and copy.kept.until > now) or ledger.root.protection_of(copy.path):
            return True
        return any(not it.is_aside for it in (*ledger.users_of(copy), *ledger.all_with_id(copy.id or "", copy.site)))

    aside = [copy for copy in ledger.kept() if copy.is_aside]
    needed = reachable(filter(is_held, aside), lambda it: (*ledger.holders(it), *ledger.used_by(it)), lambda it: it.key)
    staying = {copy.key for copy in needed}
    return [copy for copy in aside if copy.key not in staying]
