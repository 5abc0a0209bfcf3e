"""What a command and a server both do when a walk has ended: settle the root, or set out on a rollback."""

from stoker.engine.actions import snapshots
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.plan.plan_walk import given_parameters
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.world import World
from stoker.model.errors import Failure, listed
from stoker.model.paths import is_within
from stoker.model.records import Spared, Tombstone
from stoker.model.requests import Baseline, Snapshot
from stoker.resources.heat.scalable import SCALING_NOTES
from stoker.resources.registry import is_holder
from stoker.template import Bundle


def settle(ledger: Ledger, bundle: Bundle | None) -> None:
    given = given_parameters(bundle) if bundle else ()
    ledger.amend_root(settled_input=ledger.root.input, given=given, arrived=(), departed=(), healing=False)


async def clear_out(world: World, ledger: Ledger, gate: LossGate, *, abandons: bool = False) -> list[Failure]:
    """Deletes what a root has besides its resources. An abandon leaves its snapshots in the cloud too."""
    for snapshot in list(ledger.snapshots.values()):
        if abandons:
            ledger.clear(Snapshot, snapshot.key)
        elif failures := await snapshots.discard(world, ledger, snapshot, gate):
            return failures
    ledger.amend_root(input=None)
    for key in list(ledger.tombstones):
        ledger.clear(Tombstone, key)
    return []


def baseline_of(ledger: Ledger, stack: str, path: str = "") -> Baseline:
    copies = [copy for copy in ledger.copies.values() if is_within(copy.path, path)]
    current = {copy.key: {"path": copy.path, "names": copy.names} for copy in copies if copy.current}
    return Baseline(stack, current, {copy.key: copy.data for copy in copies if is_holder(copy)}, ledger.root.epoch)


def turn_back(ledger: Ledger, baseline: Baseline) -> None:
    """A group goes back to its members, not just to their number."""
    for key, data in baseline.notes.items():
        if key in ledger.copies:
            scaling = {name: note for name, note in ledger.copies[key].data.items() if name in SCALING_NOTES}
            ledger.amend(key, data={**data, **scaling})


def left_by_rollback(ledger: Ledger) -> str:
    """What the user is told of that, if there is any."""
    paths = sorted(
        {copy.path for copy in ledger.copies.values() if copy.spared is not Spared.NO and not is_holder(copy)}
    )
    what = f"The rollback leaves {listed(paths)}, as going back would lose data that is older or protected."
    return f"{what} The next plan shows what the template would do." if paths else ""
