"""What a root's requests make of its wanted state. A door foresees it, and a job commits it."""

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.model.paths import is_below, is_within
from stoker.model.records import Input, Verb
from stoker.model.requests import Edit, Request
from stoker.runner.dependencies import Dependencies


def in_order(ledger: Ledger) -> list[Request]:
    return sorted(ledger.requests.values(), key=lambda request: request.serial)


def foresee(ledger: Ledger) -> Ledger:
    """Gives a ledger that is only read the wanted state of the requests that no job has taken up yet."""
    for request in in_order(ledger):
        if not request.taken:
            grant(ledger, request)
    return ledger


def grant(ledger: Ledger, request: Request) -> None:
    """In memory alone."""
    # A trust that could not serve this request must not run its template later.
    root = replace(ledger.root, trust=None if request.token else request.trust or ledger.root.trust)
    if request.approval is not None:  # A heal wants what is wanted already.
        root = replace(root, healing=root.is_settled or root.healing)
    elif request.converges and not request.cancels:
        if not request.path and request.verb is not Verb.DELETE:
            root = replace(root, input=request.input, terms=request.terms, healing=False)
        _grant_edits(ledger, request)
    ledger.root = root


def _grant_edits(ledger: Ledger, request: Request) -> None:
    overwrites = is_within if request.verb is Verb.ROLLBACK else is_below
    for edit in list(ledger.edits.values()):
        if overwrites(edit.path, request.path):
            del ledger.edits[edit.key]
    for edit in _edits_of(ledger, request):
        ledger.remember(edit)


def _edits_of(ledger: Ledger, request: Request) -> list[Edit]:
    if request.verb is Verb.ROLLBACK:
        return [it.edit for it in ledger.settled_edits.values() if is_within(it.edit.path, request.path)]
    if snapshot := ledger.snapshots.get(str(request.snapshot)):
        return [edit for edit in snapshot.edits if edit.key in ledger.outlines]
    return [request.edit] if request.edit else []


def kept_input(deps: Dependencies, ledger: Ledger) -> Input | None:
    """The root's settled input, while any member keeps it until its turn."""
    root = ledger.root
    is_kept = any(outline.waits for outline in ledger.outlines.values())
    return deps.store.input(root, root.settled_input) if is_kept and root.settled_input else None
