"""Works out the moves that an apply begins with: those of a moves file, or those that going back undoes."""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from stoker.model.changes import Action
from stoker.model.errors import InputError, Location, Problem, suggest
from stoker.model.history import Move
from stoker.service.common.move_trial import MoveTrial
from stoker.service.common.plan import Plan
from stoker.service.common.planning import LoadedStack

Entries = Sequence[tuple[Move, Location]]


def due_moves(stack: LoadedStack, entries: Entries) -> list[Move]:
    """An entry that is done already, or names nothing, is passed over."""
    trial, done = MoveTrial(stack.store, stack.world.clock, stack.ledger), list(stack.ledger.root.moves_done)
    for entry, location in entries:
        if entry in done:
            done.remove(entry)
        elif trial.has(entry.old) and not trial.has(entry.new):
            try:
                trial.move(entry)
            except InputError as error:
                raise InputError(*(replace(it, location=location) for it in error.problems)) from None
    return trial.made


def entries_to_remember(plan: Plan, entries: Entries) -> tuple[Move, ...]:
    """For `Root.moves_done`. Raises `InputError` for a move that the template does not go with."""
    actions, sources = {it.path: it.action for it in plan.changes}, {entry.old for entry, _ in entries}
    wanted = {path for path, action in actions.items() if action is not Action.DELETE}
    for entry, location in entries:
        if entry in plan.moves and (actions.get(entry.old), actions.get(entry.new)) == (Action.CREATE, Action.DELETE):
            message = f"the template still has {entry.old}, and lacks {entry.new}"
            raise InputError(Problem(message, location, "Give the template that goes with this move."))
    return tuple(it for it, _ in entries if it.old in wanted and (it.new in wanted | sources or it in plan.moves))


def doubtful_entries(plan: Plan, entries: Entries) -> Iterator[Problem]:
    """Warnings of those that look mistyped."""
    created, deleted = (
        {it.path for it in plan.changes if it.action is action} for action in (Action.CREATE, Action.DELETE)
    )
    for entry, location in entries:
        if entry in plan.moves and entry.new in deleted:
            message = f"the template has no {entry.new}, so {entry.old} is deleted"
            yield Problem(message, location, suggest(entry.new, created))
        elif entry not in plan.moves and deleted and (entry.new in created or entry.new in deleted):
            yield Problem(f"the move of {entry.old} to {entry.new} is passed over", location, "Check both paths.")


def undoing_moves(stack: LoadedStack, revision: int) -> list[Move]:
    """Those that take each resource back to the path that it had in the revision."""
    with stack.store.reading(stack.ledger.root) as rows:
        since = rows.history.moves_since(revision)
    since += (it for request in stack.ledger.requests.values() if request.entry for it in request.entry.moves)
    trial = MoveTrial(stack.store, stack.world.clock, stack.ledger)
    for back in map(Move.reversed, reversed(_without_undone(since))):
        if not (trial.has(back.old) or trial.has_kept(back.old)):
            continue
        if trial.has(back.new):  # What has taken the old path since is not in the revision.
            trial.move(Move(back.new, next(it for it in _spare_paths(back.new) if not trial.has(it))))
        trial.move(back)
    return trial.made


def _without_undone(moves: Sequence[Move]) -> list[Move]:
    left: list[Move] = []
    for it in moves:
        left = left[:-1] if left and left[-1] == it.reversed() else [*left, it]
    return left


def _spare_paths(path: str) -> Iterator[str]:
    return (f"{path}.later{number if number > 1 else ''}" for number in count(1))
