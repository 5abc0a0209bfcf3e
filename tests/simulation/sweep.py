"""Crashes five operations at every commit and every cloud write, one run for each, through both doors."""

from itertools import count

from tests.simulation import harms
from tests.simulation.faults import POINTS
from tests.simulation.history import DOORS, play
from tests.simulation.scene import Scene
from tests.simulation.user import User


def _planted(tree):
    for kind in ("key", "plugged", "attached", "booted", "addressed", "awaited", "rebuilt"):
        tree.put(kind, kind, source="given")
    return tree.put("pool", "scaling", {"disk": "volume"}, size=2).put("ports", "group", {"nic": "port"}, size=1)


def _changed(tree):
    """Every server is replaced or rebuilt, one group shrinks, and the other grows."""
    tree = tree.copy()
    tree.given, tree.top.parts["pool"].size, tree.top.parts["ports"].size = 1, 1, 2
    return tree


async def _heal(user):
    harms.harm(user, "plugged", "an object in ERROR")
    harms.harm(user, "attached", "an object deleted")
    harms.harm(user, "addressed", "a server stopped")
    await user.mark("awaited")
    await user.mark("ports/0")
    await user.reach(user.tree, observe=True)


OPERATIONS = {
    "create": lambda user: user.reach(user.tree),
    "update": lambda user: user.reach(_changed(user.tree)),
    "rollback": lambda user: user.roll_back(_changed(user.tree)),
    "heal": _heal,
    "delete": lambda user: user.destroy(),
}


def cases(state, every=1):
    """Each names a door, an operation, a point, and how often that is passed before the crash."""
    turn = count()
    for door in DOORS:
        for operation in OPERATIONS:
            scene, reached = Scene(state, 0), []
            play(
                scene, "", _life(scene, door, operation, lambda faults, reached=reached: reached.append(faults.reached))
            )
            for index, point in enumerate(POINTS):
                passes = range(max(1, reached[0][point] if reached else 0))
                yield from (f"{door}:{operation}:{index}:{it}" for it in passes if next(turn) % every == 0)


def run_case(state, case, *, traced=False):
    door, operation, point, after = case.split(":")
    scene = Scene(state, 0)
    life = _life(scene, door, operation, lambda faults: faults.set_trap(POINTS[int(point)], int(after)))
    result = play(scene, f"sweep --case {case}", life, traced=traced)
    has_crashed = any(group == "fault" and kind.startswith("a crash") for group, kind in result.occurred)
    return result if has_crashed or result.failure else result._replace(failure="the crash did not happen")


async def _life(scene, door, operation, set_trap):
    user = User(scene, DOORS[door](scene))
    _planted(user.tree)
    if operation != "create":
        await user.reach(user.tree)
    scene.occur("step", operation, f"through the {door}")
    user.set_faults = lambda faults, **_: set_trap(faults)
    await OPERATIONS[operation](user)
    user.set_faults = lambda faults, **_: None
    if operation != "delete":
        await user.destroy()
