"""What a request makes of a root's wanted state. A job commits that, and a view shows it before then."""

from collections.abc import Sequence

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options, Update
from stoker.model.ages import keep_old_in
from stoker.model.paths import is_below, is_within
from stoker.model.records import Input, Root, Verb
from stoker.model.requests import Edit, Request
from stoker.store import Store


def in_order(ledger: Ledger) -> list[Request]:
    return sorted(ledger.requests.values(), key=lambda request: request.serial)


def with_pending(ledger: Ledger) -> Ledger:
    """Gives a ledger that is only read the wanted state of the requests that no job has taken up yet."""
    for request in in_order(ledger):
        if not request.taken:
            set_wanted_state(ledger, request)
    return ledger


def set_wanted_state(ledger: Ledger, request: Request) -> None:
    """Changes the ledger in memory. The caller stores that, or only shows it."""
    # A request that comes with a token could not use the root's trust, so its template must never run under that.
    root = replace(ledger.root, trust=None if request.token else request.trust or ledger.root.trust)
    if request.verb in (Verb.SUSPEND, Verb.RESUME):
        others = tuple(path for path in root.suspended if not is_within(path, request.path))
        root = replace(root, suspended=(*others, request.path) if request.verb is Verb.SUSPEND else others)
    if request.forbidden_types is not None:
        root = replace(root, forbidden_types=_forbidden_after(root, request))
    if request.heals or request.resizes:
        root = replace(root, healing=request.heals and (root.is_settled or root.healing))
    elif request.converges and not request.cancels:
        if not request.path and request.verb is not Verb.DELETE:
            terms = root.terms if request.resuming_command else request.terms  # Its options hold for one run.
            root = replace(root, input=request.input, terms=terms, healing=False, owed=request.owed)
            root = replace(root, selected_by=(), keep_old=None, back_to=None)  # A command sets its own.
        _apply_edits(ledger, request)
    ledger.root = root


def _forbidden_after(root: Root, request: Request) -> tuple[str, ...]:
    """An edit adds to the tree's input. One that is sent again has two authors, and may use what either may."""
    old, new = set(root.forbidden_types), set(request.forbidden_types or ())
    return tuple(sorted(old | new if request.path else old & new if request.input == root.input else new))


def forbidden_types(root: Root, served: Sequence[Request]) -> frozenset[str]:
    """For a job's plan. A rollback may always return to what was there."""
    onward = (it for it in served if it.verb is not Verb.ROLLBACK)
    return frozenset().union(
        *(root.forbidden_types if it.forbidden_types is None else it.forbidden_types for it in onward)
    )


def _apply_edits(ledger: Ledger, request: Request) -> None:
    """An update overwrites what the stacks below it were given by their own ids."""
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


def settled_input(store: Store, ledger: Ledger, *, is_compared: bool) -> Input | None:
    """The last input that the root reached, if it is needed. A member of a group uses it until its batch begins."""
    root = ledger.root
    is_kept = is_compared or any(outline.waits for outline in ledger.outlines.values())
    return store.input(root, root.settled_input) if is_kept and root.settled_input else None


def with_stack_settings(options: Options, store: Store, ledger: Ledger, wanted: Input | None) -> Options:
    """Adds what follows from the stack's earlier operations and its tags, whichever door the operation comes by."""
    root, scope = ledger.root, options.scope
    if wanted is None or options.rolling_back:
        return options
    is_update = isinstance(options.mode, Update) and not scope.resizing
    owed = options.owed | {path for path in root.owed if not (is_update and scope.covers(path))}
    ages = options.keep_old, root.keep_old, keep_old_in(root.terms.tags) if is_update else None
    back_to = options.revision or (root.back_to if root.back_to and root.input == store.id_of(wanted) else None)
    returning_to = None
    if root.kept_until is not None:
        with store.reading(root) as rows:
            number = back_to or rows.history.number_like(wanted)
            returning_to = rows.history.last_reached(number) if number else None
    keep_old = next((it for it in ages if it is not None), None)
    return replace(options, owed=owed, keep_old=keep_old, revision=back_to, returning_to=returning_to)
