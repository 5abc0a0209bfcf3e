"""The steps that tempt Stoker to lose something. The oracle in `losses.py` judges what comes of them."""

from tests.simulation import harms, promises
from tests.simulation.broken import require
from tests.simulation.edits import edited
from tests.simulation.losses import DATA_LOSS
from tests.simulation.restraints import Protection
from tests.simulation.user import Inapplicable


async def leave_a_volume_in_error(user):
    path = _one_of(user, harms.loose_volumes(user))
    harms.harm(user, path, harms.IN_ERROR)
    await user.attempt(_heal_or_watch(user))
    await user.wait_for_late_requests()
    is_there = user.wishes.ids[path] in promises.contents(user.scene.sandbox)
    require(is_there and user.door.ids()[path] == user.wishes.ids[path], f"{path} was replaced without a mark")
    await user.mark(path)
    await user.recover(user.tree, [], observe=True)


async def find_a_volume_again(user):
    """Cinder itself says for a while that a volume does not exist. It may turn up at any point of the heal."""
    if not harms.loose_volumes(user):
        await user.part_of_kind("volume")
    path, network = _one_of(user, harms.loose_volumes(user)), user.scene.network
    user.harmed[path] = harms.DELETED
    network.deny(user.wishes.ids[path], requests=user.random.choice([1, 2, 3, 4, 5, 6, 8, 12, 10_000]))
    await user.attempt(_heal_or_watch(user))
    network.deny(None, requests=0)
    await user.recover(user.tree, [], observe=True)


async def roll_back_a_second_try(user):
    """The first try fails, and leaves what it has made. The rollback of the second may not touch that data."""
    random, first = user.random, edited(user.scene, user.tree)
    first.put(f"r{next(first.serials)}", random.choice(["volume", "attached", "rebuilt", "port"]), source="given")
    first.is_doomed = True
    second = edited(user.scene, first) if random.random() < 0.5 else first
    outcome, _ = await user.attempt(user.door.apply(first), crashes_only=True)
    require(outcome.failure, "an update that cannot complete has")
    if random.random() < 0.4:
        await Protection(user, user.door.ids().keys() - user.wishes.keys()).impose()
    outcome, _ = await user.attempt(user.door.apply(second, rollback=True), crashes_only=True)
    require(outcome.failure, "an update that cannot complete has")
    mended = second.copy()
    mended.is_doomed = False
    await user.recover(random.choice([user.tree, mended]), [first, second])


async def remove_a_network_with_a_foreign_subnet(user):
    """Somebody adds the subnet by hand: before the plan, or between a command's plan and its apply."""
    name = await user.part_of_kind("network", "retained subnet")
    tree, scene = user.tree.copy(), user.scene
    del tree.top.parts[name]
    tree.put(f"r{next(tree.serials)}", "value")

    def add_subnet():
        user.door.after_plan = None
        fields = {"network_id": user.wishes.ids[name], "cidr": "10.51.0.0/24", "ip_version": 4}
        made = scene.sandbox.request("network", "POST", "/subnets", body={"subnet": fields}).body["subnet"]
        scene.oracle.note_made_by_hand("subnet", made["id"])
        scene.tell(f"a subnet is added to {name} by hand")

    if user.door.is_server or user.random.random() < 0.4:
        add_subnet()
    else:
        user.door.after_plan = add_subnet
    outcome, may_fail = await user.attempt(user.door.apply(tree))
    require(may_fail or not outcome.failure or "along with it" in outcome.failure, outcome.failure)
    user.door.after_plan = None
    await user.recover(tree, [])


def _heal_or_watch(user):
    if not user.door.is_server and user.random.random() < 0.4:
        return user.door.watch(rounds=3, max_disruption=DATA_LOSS)
    return user.door.apply(user.tree, observe=True)


def _one_of(user, paths):
    if not paths:
        raise Inapplicable
    return user.random.choice(paths)
