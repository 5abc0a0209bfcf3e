"""Asks for one plan twice, from a part of a stored tree and from all of it. The two must be equal."""

from typing import NamedTuple

from msgspec.structs import replace

from stoker import InputError
from stoker.engine.plan.planner import plan
from stoker.engine.state.ledger import open_ledger, whole_ledger
from stoker.engine.state.options import Options, Scope
from stoker.engine.state.status import shown_copies
from stoker.model.changes import Action
from stoker.model.paths import is_below
from stoker.model.records import Input, Mark
from stoker.model.requests import Edit
from stoker.resources.holder_notes import data_with
from stoker.resources.registry import is_holder, kind_of
from stoker.template import Bundle

KINDS = ("a nested update", "a nested delete", "a resize", "new parameters")


class Comparison(NamedTuple):
    kind: str
    was_partial: bool
    difference: str
    """Empty if the plans are equal."""


async def compare_plans(store, root, new_world, random, parameters):
    """`parameters` are other values for those of the root, and of its nested stacks. None if there is no input."""
    ledger = whole_ledger(store, root)
    if not (root := ledger.root).input:
        return None
    kind, scope, assumed = _question(ledger, random, parameters)
    wanted = store.input(root, root.input)
    if kind == "new parameters" and random.random() < 0.6:
        wanted = replace(wanted, parameters={**wanted.parameters, **parameters})
    options = Options(scope=scope, settled=root.settled_input and store.input(root, root.settled_input))

    async def planned(ledger, *, visits_all):
        for record in assumed:
            ledger.read_copies([record.key])
            ledger.remember(record)
        world = new_world(root)
        try:
            return await plan(world, ledger, Bundle(wanted, world.limits), replace(options, visits_all=visits_all))
        except InputError:
            return None

    whole, part = await planned(ledger, visits_all=True), await planned(open_ledger(store, root), visits_all=False)
    # What is wrong with a part that an update leaves alone need not refuse that update.
    if whole is None or part is None:
        is_excused = part is whole or (whole is None and not root.is_settled)
        return Comparison(
            kind, False, "" if is_excused else f"only the {'partial' if whole else 'whole'} plan is refused"
        )
    of_whole, of_part = _essence(whole), _essence(part)
    differences = [f"{name}: {of_part[name]}, not {it}" for name, it in of_whole.items() if of_part[name] != it]
    return Comparison(kind, part.read is not None, f"{scope}, {assumed}: {differences[0]}" if differences else "")


def _question(ledger, random, parameters):
    shown = shown_copies(ledger)
    holders = [it for it in shown.values() if is_holder(it) and ledger.outline_of(it)]
    kind = random.choice([*KINDS, KINDS[0], KINDS[-1]]) if holders else KINDS[-1]
    groups = [it for it in holders if kind_of(it).resizable]
    if kind == "a resize" and groups:
        group = random.choice(groups)
        size = random.randint(1, 3)
        resized = replace(group, data=data_with(group, child=kind_of(group).resized(group, size, ())))
        return kind, Scope(focus={group.path: 2e9}, resizing=frozenset([group.path]), only_size=True), [resized]
    holder = None if kind == KINDS[-1] else random.choice(holders)
    path = holder.path if holder else ""
    if kind == "a nested delete":
        return kind, Scope(focus={path: 2e9}, dropping=frozenset([path])), []
    within = [it for it in shown.values() if is_below(it.path, path)]
    assumed = [Mark(it.key) for it in random.sample(within, min(len(within), random.randint(0, 2)))]
    if holder and parameters and not kind_of(holder).member and random.random() < 0.5:
        assumed.append(Edit(holder.id, path, Input("", {}, parameters=parameters), whole=False))
    return KINDS[0] if holder else kind, Scope(focus={path: 2e9}), assumed


def _essence(plan):
    changing = {path: it for path, it in plan.changes.items() if it.action is not Action.KEEP or it.open}
    removals = plan.removals
    return {
        "changes": changing,
        "losses": (plan.losses, plan.wiped),
        "deletes": (removals.doomed, removals.first, removals.yields, dict(removals.before_delete)),
        "order": {path: sorted(plan.hints.inferred.get(path, ())) for path in changing},
        "rolls": {path: roll for path, roll in plan.rolls.items() if roll},
        "outputs": [it for it in plan.warnings if "these outputs" in it.message],
        "refusals": plan.shortfalls,
        "findings": sorted(it.key for it in plan.findings),
    }
