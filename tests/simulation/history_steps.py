"""The steps that go back to a revision, keep old copies, bring a moves file, or apply a part of a plan."""

import asyncio
import json

from stoker.inputs.moves_file import read_moves
from stoker.model.limits import Limits
from stoker.model.paths import is_within, parent
from tests.simulation import promises
from tests.simulation.broken import require
from tests.simulation.parts import RETAINING
from tests.simulation.user import Inapplicable

_KEPT_SECONDS = 400


async def go_back(user):
    earlier, revision = user.tree, user.door.revision()
    await user.reach(user.edited(earlier))
    await user.reach(earlier, revision=revision)


async def keep_old_copies(user):
    """Then the user goes back, or lets their time pass."""
    if _retains(user.tree):
        raise Inapplicable  # Its user deletes what was retained, which a kept server may still use.
    await user.part_of_kind("server", "plugged", "attached", "volume", "group", "scaling")
    earlier, revision, before = user.tree, user.door.revision(), user.wishes
    await _complete(user, tree := user.edited(earlier), keep_old=_KEPT_SECONDS)
    await user.verify(tree, plan=user.door.plan)
    kept = {it.id: it.path for it in user.door.view().kept if it.type.endswith(("Server", "Volume"))}
    user.scene.occur("history", "copies are kept" if kept else "nothing is kept", kept)
    if user.random.random() < 0.6:
        await _complete(user, earlier, revision=revision)
        await user.verify(earlier, detours=[tree])
        for physical_id, path in kept.items():
            # One that reads something which was lost, such as a random key, is not as the revision wants it.
            if before.get(path) == user.wishes.get(path):
                require(user.wishes.ids.get(path) == physical_id, f"{path} was kept, and was not taken back")
                user.scene.occur("history", "a kept copy is taken back")
    await asyncio.sleep(_KEPT_SECONDS)
    sweep = user.door.watch(rounds=2) if user.random.random() < 0.5 else user.door.apply(user.tree)
    await user.attempt(sweep, crashes_only=True)
    if user.door.view().kept:  # A watcher that was killed in it has left them to its next round, or an apply.
        await user.recover(user.tree, [])
    require(not user.door.view().kept, f"these outlast their time: {user.door.view().kept}")
    await user.verify(user.tree)


async def apply_a_moves_file(user):
    old, new = user.random.choice(list(user.tree.top.parts)), f"r{next(user.tree.serials)}"
    paths = [it for it in user.wishes if not parent(it) and it.partition("_")[0] == old]
    file = user.scene.folder / "moves.yaml"
    file.write_text(json.dumps({"moves": [{"from": it, "to": new + it.removeprefix(old)} for it in paths]}))
    earlier, revision, ids, sent = user.tree, user.door.revision(), user.wishes.ids, user.scene.network.sent

    await _complete(user, earlier.renamed(old, new), moves=read_moves(file, Limits()))
    require(sorted(user.door.ids().values()) == sorted(ids.values()), "a move has changed an id")
    await _complete(user, earlier, revision=revision)

    require(user.door.ids() == ids and user.scene.network.sent == sent, "going back has not undone the moves")
    await user.verify(earlier, is_exact=True)


async def apply_a_part(user):
    tree, before, seen = user.edited(user.tree), user.wishes.ids, len(user.scene.network.writes)
    if not (paths := await user.door.planned_paths(tree)):
        raise Inapplicable
    path, flag = user.random.choice(paths), user.random.choice(["only", "skip"])
    await _complete(user, tree, **{flag: [path]})

    owed, touched, now = user.door.view().owed, promises.written(user.scene.network.writes[seen:]), user.door.ids()
    user.scene.occur("history", "a part is owed" if owed else "nothing is owed", f"--{flag} {path}: {owed}")
    require(flag == "skip" or not any(is_within(it, path) for it in owed), f"{path} was asked for, and is owed")
    for it in (it for it in before if any(is_within(it, top) for top in (*owed, *[path] * (flag == "skip")))):
        require(now.get(it) == before[it], f"{it} was left out, and has another id")
        require(before[it] not in touched or it.endswith("_link"), f"{it} was left out, and was written to")
    await user.recover(tree if _retains(user.tree) else user.random.choice([tree, user.tree]), [tree])
    require(not user.door.view().owed, "something is owed after a whole apply")


async def _complete(user, tree, **choices):
    outcome, may_fail = await user.attempt(user.door.apply(tree, **choices), crashes_only=True)
    if may_fail and outcome.failure:  # What was retained is in the way.
        await user.recover(tree, [])
        raise Inapplicable
    was_done = outcome.failure.startswith("--only: no resource")  # It was killed after its last commit, a delete.
    require(was_done or not outcome.failure, f"it failed for no reason: {outcome.failure}")


def _retains(tree):
    return any(part.kind in RETAINING for layout in tree.layouts() for part in layout.parts.values())
