"""A rollback is one more request, towards what the stack had when its failed operation began."""

import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.model.errors import Failure, listed
from stoker.model.paths import is_within
from stoker.model.records import Copy, Spared, Verb
from stoker.model.requests import Baseline, Choices, Request
from stoker.resources.holder_notes import SCALING_NOTES
from stoker.resources.registry import is_holder


def begin_baseline(ledger: Ledger, request: Request) -> None:
    ledger.put(Baseline(request.stack, input=ledger.root.input, open_at=ledger.root.epoch))
    extend_baselines(ledger)


def extend_baselines(ledger: Ledger) -> None:
    """Adds the copies that have been read since. Call it before they are changed: until then they are as they were."""
    for baseline in list(ledger.baselines.values()):
        if (since := baseline.open_at) is None:
            continue
        stack = ledger.outlines.get(baseline.key)
        known, path = {*baseline.current, *baseline.unused}, stack.path if stack else ""
        older = (it for it in ledger.copies.values() if it.epoch < since and it.key not in known)
        new = [copy for copy in older if is_within(copy.path, path)]
        extended = _with_copies(baseline, new)
        if new or ledger.is_whole:
            ledger.put(replace(extended, open_at=None, unused=()) if ledger.is_whole else extended)


def baseline_from(before: Ledger, request: Request) -> Baseline:
    """For a command that was not to roll back, and so has stored none. `before` is what it was planned on."""
    baseline = Baseline(request.stack, input=before.root.input, open_at=before.root.epoch + 1)
    return _with_copies(baseline, before.copies.values())


def _with_copies(baseline: Baseline, new: Sequence[Copy]) -> Baseline:
    return replace(
        baseline,
        current={**baseline.current, **{it.key: {"path": it.path, "names": it.names} for it in new if it.current}},
        notes={**baseline.notes, **{it.key: it.data for it in new if is_holder(it)}},
        unused=(*baseline.unused, *(it.key for it in new if not it.current)),
    )


def rollback_of(ledger: Ledger, failed: Request, reason: str, now: float) -> Request | None:
    """None if none was asked for, or there is nothing to go back to."""
    root, baseline = ledger.root, ledger.baselines.get(failed.stack)
    is_first = failed.verb in (Verb.CREATE, Verb.ADOPT)
    can_go_back = failed.verb in (Verb.UPDATE, Verb.RESTORE) and (failed.path or root.settled_input)
    if not failed.terms.rollback or root.has_left_settled or not (is_first or can_go_back):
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
        entry=failed.entry,
        choices=failed.choices and Choices(way_back, failed.choices.delete_first, guests=failed.choices.guests),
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


def after_rollback(ledger: Ledger, failures: Sequence[Failure], of_rollback: Sequence[Failure]) -> list[Failure]:
    """What the user is told of an operation that has failed, once its rollback has ended."""
    first = [replace(it, hint=f"{it.hint} {left_by_rollback(ledger)}".strip()) for it in failures[:1]]
    troubles = (replace(it, message=f"the rollback failed too: {it.message}") for it in of_rollback)
    return [*first, *failures[1:], *troubles]
