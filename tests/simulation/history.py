"""One run: a stack's whole life, from a seed."""

import traceback
from collections import Counter
from functools import partial
from typing import NamedTuple

from tests.simulation.broken import Broken
from tests.simulation.command import Command
from tests.simulation.door import BOTH
from tests.simulation.mixed_steps import destroy_while_the_server_is_stopped
from tests.simulation.restraints import restrain_at_random
from tests.simulation.scene import Scene
from tests.simulation.server import Server
from tests.simulation.steps import STEPS, delete_midway
from tests.simulation.timeline import Stuck
from tests.simulation.user import Inapplicable, User

DOORS = {"command": Command, "server": Server}


class Result(NamedTuple):
    replay: str
    """The arguments that repeat the run."""
    failure: str
    history: list[str]
    trace: list[str]
    digest: str
    occurred: Counter


def play(scene, replay, life, *, traced=False):
    failure = ""
    try:
        scene.play(life)
    except (Broken, Stuck) as error:
        failure = str(error)
    except Exception:
        failure = traceback.format_exc()
    _count_hand_overs(scene)
    history = scene.history if failure or traced else []
    return Result(replay, failure, history, scene.traced if traced else [], scene.digest(), scene.occurred)


def run_seed(state, seed, *, traced=False):
    scene = Scene(state, seed)
    return play(scene, f"seeds --first {seed} --count 1", _life(scene), traced=traced)


async def _life(scene):
    random = scene.random
    name = random.choice(["command", "server", BOTH, BOTH])
    scene.occur("door", name, "opens")
    user = User(scene, *(door(scene) for it, door in DOORS.items() if name in (it, BOTH)))
    user.set_faults = partial(_set_faults, user)
    tree = user.tree
    tree.grow(random, tree.top, random.choice([1, 2, 2, 2, 3, 3, 5]))
    user.turn_to()
    scene.occur("step", "create", f"{tree.top}")
    await user.reach(tree)
    steps = {it: step for it, step in STEPS.items() if name == BOTH or step.door in ("", name)}
    left = random.choice([1, 2, 2, 3])
    while left:
        left -= await _take_step(user, *random.choices(list(steps), [step.weight for step in steps.values()]))
    await _end(user)


async def _take_step(user, name):
    """Returns whether it was applicable."""
    scene, step = user.scene, STEPS[name]
    if step.door != BOTH:
        user.turn_to(step.door, is_settled=True)
    told, is_taken = len(scene.history), True
    scene.tell(f"step: {name}")
    try:
        if step.can_be_refused:
            await restrain_at_random(user)
        await step.take(user)
        scene.occur("step", name)
    except Inapplicable:
        del scene.history[told:]
        is_taken = False
    await user.lift_restraint()
    return is_taken


async def _end(user):
    if len(user.doors) > 1 and user.random.random() < 0.2:
        user.scene.occur("step", "destroy while the server is stopped", "the end")
        await destroy_while_the_server_is_stopped(user)
    elif user.turn_to().is_server and user.random.random() < 0.25:
        user.scene.occur("step", "delete midway", "the end")
        await delete_midway(user)
    else:
        user.scene.occur("step", "delete", "the end")
        await restrain_at_random(user)
        await user.destroy()


def _set_faults(user, faults, **options):
    faults.set_some(can_pause=user.door.is_server, **options)  # A command that is paused keeps its lock.


def _count_hand_overs(scene):
    """As the cloud saw them: a port that leaves a server, and one that returns to the same."""
    detached = set()
    for method, path, body, *_ in scene.network.writes:
        if "/os-interface" in path and method == "DELETE":
            detached.add(path)
            scene.occur("action", "hand over")
        elif "/os-interface" in path and f"{path}/{body['interfaceAttachment']['port_id']}" in detached:
            scene.occur("action", "hand back")
