"""The oracle objects to a loss that is made behind the engine's back, and only to one that was not announced."""

import pytest

from stoker.cloud import Request
from stoker.model.changes import Action, Change, Disruption
from stoker.model.records import Copy
from stoker.store import Batch
from tests.simulation.command import Command
from tests.simulation.history import play
from tests.simulation.pool import scratch_state
from tests.simulation.scene import Scene
from tests.simulation.user import User


@pytest.fixture(scope="module")
def reused_state():
    with scratch_state() as state:
        yield state


def verdict(state, part, misdeed, *announced, **terms):
    """What the oracle says if this is done to a stack of one part, under a plan that calls some paths data-loss."""
    scene = Scene(state, 0)

    async def life():
        user = User(scene, Command(scene))
        await user.reach(user.tree.put("it", part))
        scene.oracle.begin()
        scene.oracle.allow([Change(path, "", Action.DELETE, disruption=Disruption.DATA_LOSS) for path in announced])
        scene.oracle.amend(**terms)
        await misdeed(user)
        await scene.timeline.sleep(1)
        scene.oracle.require_all_there()

    return play(scene, "", life()).failure


def sending(service, method, path, body=None):
    async def misdeed(user):
        scene = user.scene
        request = Request(service, method, path.format(**user.wishes.ids), body=body)
        scene.network.carry(scene.outside, request, reply := scene.outside.create_future())
        assert (await reply).status < 300

    return misdeed


def forgetting(path):
    async def misdeed(user):
        batch = Batch()
        for copy in user.scene.store.load(user.door.root, Copy)[1]:
            if copy.path == path:
                batch.drop(Copy, copy.key)
        user.scene.oracle.note_commit(batch)

    return misdeed


async def rebuilding(user):
    image = user.scene.sandbox.objects("image")[0].id
    await sending("compute", "POST", "/servers/{it}/action", {"rebuild": {"imageRef": image}})(user)


DELETE_SERVER = sending("compute", "DELETE", "/servers/{it}")
DELETE_VOLUME = sending("block-storage", "DELETE", "/volumes/{it}")
LOSSES = {  # The part, the misdeed, the paths that a plan must announce, and the complaint if it lacks the last.
    "delete": ("server", DELETE_SERVER, ["it"], "the server of it was deleted"),
    "force-delete": (
        "server",
        sending("compute", "POST", "/servers/{it}/action", {"forceDelete": None}),
        ["it"],
        "the server of it was deleted",
    ),
    "rebuild": ("server", rebuilding, ["it"], "the server of it was wiped"),
    "volume": ("volume", DELETE_VOLUME, ["it"], "the volume of it was deleted"),
    "boot volume": ("booted", DELETE_SERVER, ["it", "it_disk"], "the volume of it_disk was deleted along with"),
}


@pytest.mark.parametrize("name", LOSSES)
def test_data_may_be_destroyed_only_if_a_plan_says_so(reused_state, name):
    part, misdeed, paths, complaint = LOSSES[name]

    assert verdict(reused_state, part, misdeed, *paths) == ""
    assert complaint in verdict(reused_state, part, misdeed, *paths[:-1])


@pytest.mark.parametrize(
    ("terms", "objection"),
    [
        ({"protected": {"it"}}, "it is protected"),
        ({"max_disruption": "restart"}, "the most disruption allowed is restart"),
        ({"is_rollback": True}, "it is older than the operation"),
        ({"is_watcher": True}, "the watcher may destroy only servers"),
    ],
)
def test_a_plan_does_not_outweigh_a_guard(reused_state, terms, objection):
    assert objection in verdict(reused_state, "volume", DELETE_VOLUME, "it", **terms)


def test_a_live_object_may_be_forgotten_only_if_it_is_retained(reused_state):
    assert "the stack has forgotten it" in verdict(reused_state, "volume", forgetting("it"), "it")
    assert verdict(reused_state, "retained volume", forgetting("it")) == ""


def test_a_saved_private_key_is_data(reused_state):
    async def misdeed(user):
        await sending("compute", "DELETE", "/os-keypairs/{it_key}")(user)
        await forgetting("it_key")(user)

    assert "the private key of it_key was dropped" in verdict(reused_state, "keyed", misdeed)
    assert verdict(reused_state, "keyed", misdeed, "it_key") == ""


def test_an_object_may_not_vanish_without_a_write_that_explains_it(reused_state):
    async def misdeed(user):
        user.scene.sandbox.delete(user.wishes.ids["it"])

    assert "no write explains the loss of the port of it" in verdict(reused_state, "port", misdeed)
