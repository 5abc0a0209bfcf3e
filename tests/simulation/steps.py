"""What a history is made of. A step finds the stack settled and leaves it so."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from stoker.model.paths import is_within, parent
from stoker.sandbox import SandboxError
from stoker.service.hosted.errors import NotSupported
from stoker.service.hosted.views import Submission
from tests.simulation import promises
from tests.simulation.edits import edited
from tests.simulation.scene import require
from tests.simulation.wishes import Wishes

HARMS = {"an object deleted": "delete", "an object in ERROR": "fail", "a server stopped": "stop"}


class Inapplicable(Exception):
    """The tree has nothing that the step could act on."""


async def update(user):
    if user.random.random() < 0.2:
        await _mark_one(user, user.wishes)
    await user.reach(edited(user.scene, user.tree), rollback=user.random.random() < 0.3)


async def change_nothing(user):
    sent = user.scene.network.sent
    await user.reach(user.tree, observe=user.random.random() < 0.5)
    require(user.scene.network.sent == sent, "the same input wrote to the cloud")


async def mark_and_heal(user):
    if not await _mark_one(user, user.wishes):
        raise Inapplicable
    await user.reach(user.tree, observe=True)


async def harm_and_heal(user):
    _harm_some(user)
    for path in [it for it in sorted(user.harmed) if _is_volume_in_error(user, it)]:
        await user.mark(path)
    await user.reach(user.tree, observe=True)


async def harm_and_watch(user):
    _harm_some(user)
    for path in [it for it in sorted(user.harmed) if _is_volume_in_error(user, it)]:
        harm(user, path, "an object deleted")
    outcome, may_fail = await user.attempt(user.door.watch(rounds=4))
    require(may_fail or not outcome.failure, outcome.failure)
    if may_fail:
        landed_late = await user.wait_for_late_requests()
        outcome = await user.door.watch(rounds=4)
        require(not outcome.failure, f"{outcome.failure}, though the faults are over")
        if landed_late:  # Only an operation sweeps, and a healthy stack gives the watcher no cause for one.
            await user.recover(user.tree, [])
            return
    await user.verify(user.tree, is_exact=not may_fail)


async def rename(user):
    old, new = user.random.choice(list(user.tree.top.parts)), f"r{next(user.tree.serials)}"
    for path in [it for it in user.wishes if not parent(it) and it.partition("_")[0] == old]:
        await user.attempt(user.door.move(path, new + path.removeprefix(old)), crashes_only=True)
    user.tree = user.tree.renamed(old, new)
    await _require_no_change(user)


async def release_and_adopt(user):
    objects = _in_cloud(user)
    # A volume that goes with its server cannot be released alone.
    paths = [it for it in objects if not (it.endswith("_disk") and user.wishes.origins[it][-1][1].kind == "booted")]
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


def _in_cloud(user):
    return [path for path, wish in user.wishes.items() if wish.kind in promises.TYPES.values()]


def _harm_some(user):
    paths = _in_cloud(user)
    for path in user.random.sample(paths, min(len(paths), user.random.randint(1, 2))):
        harm(user, path, user.random.choice(list(HARMS)) if user.wishes[path].kind == "server" else None)
    if not user.harmed:
        raise Inapplicable


def _is_volume_in_error(user, path):
    return any(it.id == user.wishes.ids[path] and it.status == "error" for it in user.scene.sandbox.objects("volume"))


def harm(user, path, how=None):
    sandbox, ids = user.scene.sandbox, user.wishes.ids
    # Only an operator can free an attached volume that is in error.
    is_loose = user.wishes[path].kind == "volume" and not path.endswith("_disk")
    how = how or ("an object in ERROR" if is_loose and user.random.random() < 0.5 else "an object deleted")
    with suppress(SandboxError):  # It is in use.
        getattr(sandbox, HARMS[how])(ids[path])
        user.scene.occur("fault", how, path)
        left = promises.contents(sandbox)
        gone = (it for it, wish in user.wishes.items() if wish.kind in promises.TYPES.values() and ids[it] not in left)
        user.harmed |= {path, *gone}


async def roll_back(user, tree=None):
    tree = tree or edited(user.scene, user.tree)
    tree.is_doomed, before = True, user.wishes
    outcome, _ = await user.attempt(user.door.apply(tree, rollback=True), crashes_only=True)
    require(outcome.rolled_back, f"it was not rolled back: {outcome.failure}")
    await user.verify(user.tree)
    require(user.wishes.keys() == before.keys(), f"other members are left: {sorted(user.wishes.keys() ^ before)}")


async def overlap(user):
    first = edited(user.scene, user.tree)
    second = edited(user.scene, first) if user.random.random() < 0.7 else user.tree

    async def both():
        await _ask_and_linger(user, first)
        await user.door.ask(second)
        return await user.door.outcome()

    await _see_through(user, both(), second, [first, second])


async def cancel(user):
    tree, rollback = edited(user.scene, user.tree), user.random.random() < 0.6

    async def cancelled():
        await _ask_and_linger(user, tree, rollback=user.random.random() < 0.5)  # The cancel has the last word.
        with suppress(NotSupported):  # It has ended.
            await user.door.stack().cancel(rollback=rollback)
            user.scene.occur("action", f"cancel {'with' if rollback else 'without'} a rollback", "accepted")
        return await user.door.outcome()

    outcome, _ = await user.attempt(cancelled(), crashes_only=True)
    require(rollback or not outcome.rolled_back, "it was rolled back, though the cancel said not to")
    if outcome.rolled_back or not outcome.failure:
        await user.verify(user.tree if outcome.rolled_back else tree, detours=[tree])
    else:
        require(not rollback and "cancelled" in outcome.failure, f"the cancel went wrong: {outcome.failure}")
        await user.recover(user.random.choice([user.tree, tree]), [tree])


async def scale(user):
    tree = user.tree.copy()
    if not (groups := [(name, part) for name, part in tree.top.parts.items() if part.kind == "scaling"]):
        raise Inapplicable
    name, part = user.random.choice(groups)
    way = "up" if part.size == 1 or (part.size < 4 and user.random.random() < 0.5) else "down"
    part.size += 1 if way == "up" else -1

    async def signalled():
        user.door.stack().signal(f"{name}_{way}", None)
        user.scene.occur("action", f"scale {way}", name)
        return await user.door.outcome(user.wishes.ids[name])

    outcome, _ = await user.attempt(signalled(), crashes_only=True)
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
        for holder in holders:
            await user.door.stack(user.wishes.ids[holder]).update(Submission(overlay=True))
            await asyncio.sleep(user.random.expovariate(3))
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
        await _ask_and_linger(user, edited(user.scene, user.tree))
    await user.wait_for_late_requests()  # No operation comes after a delete, to sweep up what lands later still.
    await user.destroy()


async def _mark_one(user, paths):
    # A subnet cannot make way for its twin while a port stays on it.
    if fit := [path for path in paths if user.wishes[path].kind not in ("", "subnet")]:
        await user.mark(user.random.choice(fit))
    return bool(fit)


async def _ask_and_linger(user, tree, **terms):
    await user.door.ask(tree, **terms)
    await asyncio.sleep(user.random.expovariate(3))


async def _see_through(user, operation, tree, detours):
    outcome, may_fail = await user.attempt(operation)
    require(may_fail or not outcome.failure, f"it failed for no reason: {outcome.failure}")
    await (user.recover(tree, detours) if outcome.failure else user.verify(tree, detours=detours))


class Step(NamedTuple):
    take: Callable
    weight: float
    door: str = ""
    """The only one that has it."""


STEPS = {
    "update": Step(update, 6),
    "change nothing": Step(change_nothing, 1),
    "mark and heal": Step(mark_and_heal, 2),
    "harm and heal": Step(harm_and_heal, 3),
    "roll back": Step(roll_back, 2),
    "miss a deadline": Step(miss_a_deadline, 0.2),
    "harm and watch": Step(harm_and_watch, 3, door="command"),
    "move": Step(rename, 2, door="command"),
    "release and adopt": Step(release_and_adopt, 2, door="command"),
    "overlapping updates": Step(overlap, 3, door="server"),
    "cancel": Step(cancel, 3, door="server"),
    "scale": Step(scale, 8, door="server"),
    "heal nested stacks": Step(heal_nested_stacks, 4, door="server"),
}
