"""What a history is made of. A step finds the stack settled and leaves it so."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from stoker import InputError
from stoker.inputs.submission import Submission
from stoker.model.paths import is_within, parent
from stoker.model.refusals import NotSupported
from tests.simulation import harms, history_steps, loss_steps, mixed_steps
from tests.simulation.broken import require
from tests.simulation.door import BOTH, Outcome
from tests.simulation.losses import DATA_LOSS
from tests.simulation.parts import BOOTED
from tests.simulation.user import Inapplicable
from tests.simulation.wishes import Wishes


async def update(user):
    if user.random.random() < 0.2:
        await _mark_one(user, user.wishes)
    await user.reach(user.edited(user.tree), rollback=user.random.random() < 0.3)


async def change_nothing(user):
    sent = user.scene.network.sent
    await user.reach(user.tree, observe=user.random.random() < 0.5)
    require(user.scene.network.sent == sent, "the same input wrote to the cloud")


async def mark_and_heal(user):
    if not await _mark_one(user, user.wishes):
        raise Inapplicable
    await user.reach(user.tree, observe=True)


async def harm_and_heal(user):
    if not await harms.harm_some(user):
        raise Inapplicable
    await harms.mark_volumes_in_error(user)
    await user.reach(user.tree, observe=True)


async def harm_and_watch(user):
    if not await harms.harm_some(user):
        raise Inapplicable
    if user.random.random() < 0.2:
        await _mark_one(user, user.wishes)
    most, is_restrained = user.random.choice([None, DATA_LOSS]), bool(user.restraint.refusal)
    user.scene.tell(f"the watcher's --max-disruption: {most}")
    outcome, may_fail = await user.attempt(user.door.watch(rounds=4, max_disruption=most))
    landed_late = False
    if may_fail:
        landed_late = await user.wait_for_late_requests()
        user.scene.oracle.begin()
        outcome = await user.door.watch(rounds=4, max_disruption=most)
    if outcome.failure:
        had_cause = await harms.mark_volumes_in_error(user) or is_restrained
        await user.recover(user.tree, [], observe=True)
        require(had_cause or _is_beyond_the_watcher(user.door.plan, most), f"{outcome.failure}, though it could")
    elif landed_late:  # Only an operation sweeps, and a healthy stack gives the watcher no cause for one.
        await user.recover(user.tree, [])
    else:
        await user.verify(user.tree, is_exact=not may_fail)


def _is_beyond_the_watcher(plan, most):
    """Whether the heal that the user had to run has lost more than the watcher may."""
    losses = [it for it in plan if it.disruption == DATA_LOSS and not it.type.endswith((".yaml", "Group"))]
    return any(most is None or it.type != "OS::Nova::Server" or it.action == "update" for it in losses)


async def rename(user):
    old, new = user.random.choice(list(user.tree.top.parts)), f"r{next(user.tree.serials)}"
    for path in [it for it in user.wishes if not parent(it) and it.partition("_")[0] == old]:
        await user.attempt(user.door.move(path, new + path.removeprefix(old)), crashes_only=True)
    user.tree = user.tree.renamed(old, new)
    await _require_no_change(user)


async def release_and_adopt(user):
    # A volume that goes with its server cannot be released alone, and Nova has no private key to adopt.
    paths = [
        path
        for path in harms.in_cloud(user)
        if not (path.endswith(("_disk", "_key")) and user.wishes.origins[path][-1][1].kind in BOOTED)
    ]
    if not paths:
        raise Inapplicable
    path = user.random.choice(paths)
    await user.attempt(user.door.release(path), crashes_only=True)
    await user.attempt(user.door.adopt(user.tree, path, user.wishes.ids[path]), crashes_only=True)
    await _require_no_change(user)


async def _require_no_change(user):
    sent, ids = user.scene.network.sent, sorted(user.wishes.ids.values())
    user.wishes = Wishes(user.tree, user.door.ids())
    await user.reach(user.tree)
    require(user.scene.network.sent == sent, "a change to the state alone led to a write to the cloud")
    require(sorted(user.wishes.ids.values()) == ids, "a change to the state alone changed an id")


async def roll_back(user):
    await user.roll_back(user.edited(user.tree))


async def overlap(user):
    first = user.edited(user.tree)
    goes_back = user.random.random() < 0.3 and not user.is_colleague  # Who would make a removed key pair anew.
    second = user.tree if goes_back else user.edited(first)

    async def both():
        await _ask_and_linger(user, first)
        await user.door.ask(second)
        return await user.door.outcome()

    await _see_through(user, both(), second, [first, second])


async def cancel(user):
    tree, rollback = user.edited(user.tree), user.random.random() < 0.6

    async def cancelled():
        await _ask_and_linger(user, tree, rollback=user.random.random() < 0.5)  # The cancel has the last word.
        with suppress(NotSupported):  # It has ended.
            await user.door.stack().cancel(rollback=rollback)
            user.scene.occur("action", f"cancel {'with' if rollback else 'without'} a rollback", "accepted")
        return await user.door.outcome()

    outcome, may_fail = await user.attempt(cancelled(), crashes_only=True)
    require(rollback or not outcome.rolled_back, "it was rolled back, though the cancel said not to")
    if outcome.rolled_back:
        await user.verify_rollback(outcome, tree, detours=[tree])
    elif not outcome.failure:
        await user.verify(tree, detours=[tree])
    else:
        # A rollback drops no saved private key, even where a crash has cut the delete of its key pair short.
        is_spared = "a rollback spares" in outcome.failure and user.door.being_deleted()
        is_cancelled = not rollback and "cancelled" in outcome.failure
        require(may_fail or is_spared or is_cancelled, f"the cancel went wrong: {outcome.failure}")
        await user.recover(user.random.choice([user.tree, tree]), [tree])


async def scale(user):
    """By `stoker scale`, or on a server also by a signal."""
    name = await user.part_of_kind("scaling")
    tree = user.tree.copy()
    part = tree.top.parts[name]
    way = "up" if part.size == 1 or (part.size < 4 and user.random.random() < 0.5) else "down"
    part.size += 1 if way == "up" else -1

    async def signalled():
        user.scene.oracle.allow(None)
        user.door.stack().signal(f"{name}_{way}", None)
        user.scene.occur("action", f"scale {way}", name)
        return await user.door.outcome(user.wishes.ids[name])

    scaling = signalled() if user.door.is_server and user.random.random() < 0.6 else user.door.scale(tree, name)
    outcome, _ = await user.attempt(scaling, crashes_only=True)
    require(not outcome.failure, f"the scaling failed: {outcome.failure}")
    await user.verify(tree, is_exact=True)
    await user.reach(tree)  # The template catches up.


async def heal_nested_stacks(user):
    """Each by its own id, one while the other is under way."""
    for _ in range(2):
        apart = [
            it for it in user.wishes if not any(is_within(it, other) or is_within(other, it) for other in user.marked)
        ]
        await _mark_one(user, [path for path in apart if parent(path)])
    if not (holders := sorted(set(map(parent, user.marked)))):
        raise Inapplicable

    async def healed():
        user.scene.oracle.allow(None)
        for holder in holders:
            await user.door.stack(user.wishes.ids[holder]).update(Submission(overlay=True))
            await user.linger()
        return max([await user.door.outcome(user.wishes.ids[holder]) for holder in holders])

    await _see_through(user, healed(), user.tree, [])


async def miss_a_deadline(user):
    """A guest never signals. A restart must not make the wait for it begin again."""
    tree, timeline, patience = user.tree.copy(), user.scene.timeline, 12
    tree.put(f"r{next(tree.serials)}", "awaited", patience=patience)
    user.scene.guests.are_mute = True
    with user.scene.operation():
        loop, began = asyncio.get_running_loop(), timeline.elapsed
        loop.call_later(user.random.uniform(7, 9), user.scene.crash)
        outcome = await user.door.apply(tree)
    user.scene.guests.are_mute = False
    require("timed out after 12 s" in outcome.failure, f"the wait did not time out: {outcome.failure}")
    require(timeline.elapsed - began < patience + 5, f"a wait of {patience} s took {timeline.elapsed - began:.0f} s")
    await user.recover(user.tree, [tree])


async def delete_midway(user):
    """The last step of a history, unless that is a plain delete."""
    with user.scene.operation() as faults:
        user.set_faults(faults)
        await _ask_and_linger(user, user.edited(user.tree))
    await user.wait_for_late_requests()  # No operation comes after a delete, to sweep up what lands later still.
    await user.destroy()


async def _mark_one(user, paths):
    # A subnet cannot make way for its twin while a port stays on it.
    if fit := [it for it in user.open_to_change() if it in paths and user.wishes[it].kind not in ("", "subnet")]:
        await user.mark(user.random.choice(fit))
    return bool(fit)


async def _ask_and_linger(user, tree, **terms):
    await user.door.ask(tree, **terms)
    await user.linger()


async def _see_through(user, operation, tree, detours):
    async def accepted_or_not():
        try:
            return await operation
        except InputError as refusal:
            await user.door.workers.idle()
            return Outcome(str(refusal))

    outcome, may_fail = await user.attempt(accepted_or_not())
    require(may_fail or not outcome.failure, f"it failed for no reason: {outcome.failure}")
    await (user.recover(tree, detours) if outcome.failure else user.verify(tree, detours=detours))


class Step(NamedTuple):
    take: Callable
    weight: float
    door: str = ""
    """The only one that has it, or `BOTH` if it turns from one to the other itself."""
    can_be_refused: bool = False
    """It can be taken under one of the `RESTRAINTS`."""


STEPS = {
    "update": Step(update, 8, can_be_refused=True),
    "change nothing": Step(change_nothing, 1),
    "mark and heal": Step(mark_and_heal, 3, can_be_refused=True),
    "harm and heal": Step(harm_and_heal, 4, can_be_refused=True),
    "roll back": Step(roll_back, 2),
    "roll back a second try": Step(loss_steps.roll_back_a_second_try, 2),
    "a volume in error": Step(loss_steps.leave_a_volume_in_error, 2),
    "a volume turns up": Step(loss_steps.find_a_volume_again, 2),
    "a foreign subnet": Step(loss_steps.remove_a_network_with_a_foreign_subnet, 2),
    "miss a deadline": Step(miss_a_deadline, 0.2),
    "harm and watch": Step(harm_and_watch, 5, door="command", can_be_refused=True),
    "move": Step(rename, 2, door="command"),
    "go back to a revision": Step(history_steps.go_back, 2, door="command"),
    "keep old copies": Step(history_steps.keep_old_copies, 5, door="command"),
    "a moves file": Step(history_steps.apply_a_moves_file, 2, door="command"),
    "a part of an update": Step(history_steps.apply_a_part, 4, door="command"),
    "release and adopt": Step(release_and_adopt, 2, door="command"),
    "overlapping updates": Step(overlap, 3, door="server", can_be_refused=True),
    "cancel": Step(cancel, 3, door="server"),
    "scale": Step(scale, 3),
    "heal nested stacks": Step(heal_nested_stacks, 4, door="server", can_be_refused=True),
    "overwrite a nested stack's edit": Step(mixed_steps.overwrite_an_edit, 3, door=BOTH),
    "stop the server": Step(mixed_steps.stop_the_server, 5, door=BOTH),
    "kill a command": Step(mixed_steps.kill_a_command, 5, door=BOTH),
    "a command's time-out": Step(mixed_steps.time_a_command_out, 2, door=BOTH),
    "suspend and resume": Step(mixed_steps.suspend_and_resume, 2, door=BOTH),
    "plan during an operation": Step(mixed_steps.plan_during_an_operation, 3, door=BOTH),
}
