"""What a command and a server both do when a walk has ended: settle the root, or set out on a rollback."""

from collections.abc import Sequence

from stoker.engine import snapshots
from stoker.engine.ledger import Ledger, is_holder
from stoker.engine.plan import given_parameters
from stoker.engine.world import World
from stoker.model.errors import Failure
from stoker.model.paths import is_within
from stoker.model.records import Tombstone
from stoker.model.requests import Baseline
from stoker.resources.heat.scalable import SCALING_NOTES
from stoker.template import Bundle

_REASONS_SHOWN = 3


def settle(ledger: Ledger, bundle: Bundle | None) -> None:
    given = given_parameters(bundle) if bundle else ()
    ledger.amend_root(settled_input=ledger.root.input, given=given, rearranged=False, healing=False)


async def clear_out(world: World, ledger: Ledger) -> list[Failure]:
    """Deletes what a root has besides its resources."""
    for snapshot in list(ledger.snapshots.values()):
        if failures := await snapshots.discard(world, ledger, snapshot):
            return failures
    ledger.amend_root(input=None)
    for key in list(ledger.tombstones):
        ledger.clear(Tombstone, key)
    return []


def baseline_of(ledger: Ledger, stack: str, path: str = "") -> Baseline:
    copies = [copy for copy in ledger.copies.values() if is_within(copy.path, path)]
    current = {copy.key: {"path": copy.path, "names": copy.names} for copy in copies if copy.current}
    return Baseline(stack, current, {copy.key: copy.data for copy in copies if is_holder(copy)})


def turn_back(ledger: Ledger, baseline: Baseline) -> None:
    """A group goes back to its members, not just to their number."""
    for key, data in baseline.notes.items():
        if key in ledger.copies:
            scaling = {name: note for name, note in ledger.copies[key].data.items() if name in SCALING_NOTES}
            ledger.amend(key, data={**data, **scaling})


def summary(reasons: Sequence[object], most: int = _REASONS_SHOWN) -> str:
    more = len(reasons) - most
    shown = [*map(str, reasons[:most]), *[f"and {more} more"] * (more > 0)]
    return "; ".join([*(text.rstrip(".") for text in shown[:-1]), shown[-1]])
