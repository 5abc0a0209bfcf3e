"""The writes of one run came in the order that its plan and its templates said. None of the engine's rules is used."""

from collections import Counter
from itertools import combinations

from stoker.model.paths import is_within, join, lineage
from tests.simulation.broken import require
from tests.simulation.effects import DELETED, MADE, PUT_ASIDE
from tests.simulation.needs import needs_of

ORDERS = DELETE_FIRST, NEW_FIRST, IN_BATCHES, AFTER_ITS_NEEDS = (
    "the old one deleted first",
    "the new one made first",
    "one batch after another",
    "written after what it depends on",
)


def judge(shown, effects):
    """Yields the kind of each order that it has found to hold."""
    building = _building(shown, effects)
    yield from _replacements(shown, effects)
    yield from _batches(shown, effects, building)
    yield from _dependencies(shown, building)


def _building(shown, effects):
    """By their place in the log: the effects that bring about what is wanted. The others clear old objects away."""
    deleted = {it.id for it in effects if it.deed in (DELETED, PUT_ASIDE)}

    def is_old(effect):
        change = shown.plan.get(effect.path)
        if not change or change.temporary or effect.id in deleted:
            return True
        return effect.id in shown.objects and change.action in ("replace", "delete") and change.certain

    return {at: it for at, it in enumerate(effects) if it.deed == MADE or not (it.deed == DELETED or is_old(it))}


def _replacements(shown, effects):
    copies = Counter(path for path, _ in shown.copies)
    for path, change in shown.plan.items():
        old = [it for it, (_, its_path) in shown.objects.items() if its_path == path]
        if change.action != "replace" or len(old) != 1 or copies[path] > 1:  # The plan does not say which it means.
            continue
        made = [at for at, it in enumerate(effects) if (it.deed, it.path) == (MADE, path)]
        gone = next((at for at, it in enumerate(effects) if (it.deed, it.id) == (DELETED, old[0])), None)
        if made and change.order == "delete first":
            require(gone is not None and gone < made[0], f"out of order: the old {path} was not deleted first")
            yield DELETE_FIRST
        elif made and gone is not None and change.order == "new first":
            require(made[0] < gone, f"out of order: the old {path} was deleted first, which the plan did not say")
            yield NEW_FIRST


def _batches(shown, effects, building):
    """Nothing is done to a member until every earlier batch is built. Old objects may be deleted later."""
    for group, change in shown.plan.items():
        batches = [[join(group, name) for name in batch] for batch in change.roll.batches] if change.roll else ()
        for earlier, later in combinations(batches, 2):
            built = [at for at, it in building.items() if _is_in(it.path, earlier)]
            begun = [at for at, it in enumerate(effects) if _is_in(it.path, later)]
            if built and begun:
                complaint = f"out of order: {effects[begun[0]]} before {effects[built[-1]]}, in an earlier batch"
                require(built[-1] < begun[0], complaint)
                yield IN_BATCHES


def _dependencies(shown, building):
    last = {above: at for at, it in building.items() for above in lineage(it.path)}
    for at, effect in building.items():
        for need in sorted(needs_of(shown.files, effect.path) & last.keys()):
            require(last[need] < at, f"out of order: {effect} before {building[last[need]]}, which it depends on")
            yield AFTER_ITS_NEEDS


def _is_in(path, members):
    return any(is_within(path, member) for member in members)
