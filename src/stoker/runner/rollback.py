"""A rollback is one more request, towards what the stack had when its failed operation began."""

import shlex

from stoker.engine.state.ledger import Ledger
from stoker.model.errors import listed
from stoker.model.paths import is_within
from stoker.model.records import Spared, Verb
from stoker.model.requests import Baseline, Request
from stoker.resources.holder_notes import SCALING_NOTES
from stoker.resources.registry import is_holder


def baseline_of(ledger: Ledger, request: Request) -> Baseline:
    copies = [copy for copy in ledger.copies.values() if is_within(copy.path, request.path)]
    current = {copy.key: {"path": copy.path, "names": copy.names} for copy in copies if copy.current}
    notes = {copy.key: copy.data for copy in copies if is_holder(copy)}
    return Baseline(request.stack, current, notes, ledger.root.input)


def rollback_of(ledger: Ledger, failed: Request, reason: str, now: float) -> Request | None:
    """None if none was asked for, or there is nothing to go back to."""
    root, baseline = ledger.root, ledger.baselines.get(failed.stack)
    is_first = failed.verb in (Verb.CREATE, Verb.ADOPT)
    can_go_back = failed.verb in (Verb.UPDATE, Verb.RESTORE) and (failed.path or root.settled_input)
    if not failed.terms.rollback or not (is_first or can_go_back):
        return None
    # If no input was ever reached, what an earlier try of the create has made is not this one's to delete.
    earlier = root.settled_input or (baseline.input if baseline else None)
    # No command resumes a rollback. An apply would delete what it spares, so the user is to read the plan first.
    way_back = shlex.join(["stoker", "plan" if earlier else "destroy", root.name])
    return Request(
        key=failed.key,
        serial=failed.serial,
        stack=failed.stack,
        path=failed.path,
        verb=Verb.ROLLBACK,
        time=now,
        terms=failed.terms,
        user=failed.user,
        command=failed.command and way_back,
        token=failed.token,
        spare_token=failed.spare_token,
        input=None if failed.path else earlier,
        abandons=failed.verb is Verb.ADOPT,  # The objects that it took over are not its to delete.
        reason=reason,
    )


def restore_members(ledger: Ledger, baseline: Baseline) -> None:
    """A group goes back to the members that it had, not just to their number."""
    for key, data in baseline.notes.items():
        if key in ledger.copies:
            scaling = {name: note for name, note in ledger.copies[key].data.items() if name in SCALING_NOTES}
            ledger.amend(key, data={**data, **scaling})


def left_by_rollback(ledger: Ledger) -> str:
    """Tells the user what a rollback has spared. Empty if it has spared nothing."""
    spared = (copy for copy in ledger.copies.values() if copy.spared is not Spared.NO and not is_holder(copy))
    paths = sorted({copy.path for copy in spared})
    what = f"The rollback leaves {listed(paths)}, as going back would lose data that is older or protected."
    return f"{what} The next plan shows what the template would do." if paths else ""
