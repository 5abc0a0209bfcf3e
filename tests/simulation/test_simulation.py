"""A quick, fixed part of `make simulate`, and the runs that have found a fault."""

import os
import subprocess
import sys
from itertools import pairwise

import pytest

from tests.simulation.command import Command
from tests.simulation.door import BOTH
from tests.simulation.faults import AFTER_COMMIT, AFTER_WRITE
from tests.simulation.harms import DELETED, harm
from tests.simulation.history import play, run_seed
from tests.simulation.mixed_steps import destroy_while_the_server_is_stopped
from tests.simulation.mutants import MUTANTS, PROJECT, SOURCE
from tests.simulation.pool import scratch_state
from tests.simulation.report import story
from tests.simulation.scene import Scene
from tests.simulation.server import Server
from tests.simulation.steps import STEPS
from tests.simulation.sweep import cases, run_case
from tests.simulation.user import User


@pytest.fixture(scope="module")
def reused_state():
    with scratch_state() as state:
        yield state


def assert_held(result):
    assert not result.failure, story(result)


@pytest.mark.parametrize("seed", range(50))
def test_the_promises_hold_through_a_random_history(reused_state, seed):
    assert_held(run_seed(reused_state, seed))


@pytest.mark.parametrize("name", [name for name, step in STEPS.items() if step.door == BOTH])
def test_the_promises_hold_where_the_command_and_the_server_meet(reused_state, name):
    scene = Scene(reused_state, 0)

    async def life():
        user = User(scene, Command(scene), Server(scene))
        await user.reach(user.tree.put("unit", "nested", {"host": "attached"}))
        await STEPS[name].take(user)
        await destroy_while_the_server_is_stopped(user)

    assert_held(play(scene, "", life()))


def test_the_promises_hold_through_a_sample_of_the_sweep(reused_state):
    sample = list(cases(reused_state, every=100))

    assert len({case.rsplit(":", 2)[0] for case in sample}) > 5
    for case in sample:
        assert_held(run_case(reused_state, case))


@pytest.mark.parametrize("commits", range(2, 8))
@pytest.mark.parametrize("part", ["attached", "awaited"], ids=["it holds a volume", "its guest is waited for"])
def test_the_heal_of_a_broken_server_goes_on_after_a_crash(reused_state, part, commits):
    scene = Scene(reused_state, 0)

    async def life():
        user = User(scene, Command(scene))
        await user.reach(user.tree.put("host", part))
        harm(user, "host", "an object in ERROR")
        user.set_faults = lambda faults, **_: faults.set_trap(AFTER_COMMIT, commits)
        await user.reach(user.tree, observe=True)

    result = play(scene, "", life())

    assert_held(result)
    assert result.occurred["fault", "a crash after a commit"] == 1


def test_a_command_that_is_run_again_rolls_a_group_back_to_its_first_members(reused_state):
    scene = Scene(reused_state, 0)

    async def life():
        user = User(scene, Command(scene))
        await user.reach(user.tree.put("pool", "scaling", {"disk": "volume"}))
        grown = user.tree.copy()
        grown.top.parts["pool"].size = 2
        user.set_faults = lambda faults, **_: faults.set_trap(AFTER_WRITE, 0)
        await user.roll_back(grown)

    result = play(scene, "", life())

    assert_held(result)
    assert result.occurred["fault", "a crash after a cloud write"] == 1


def test_a_command_that_is_killed_as_its_rollback_begins_rolls_back_when_it_is_run_again(reused_state):
    async def life(scene, commits):
        user = User(scene, Command(scene))
        await user.reach(user.tree.put("host", "plugged", source="given"))
        changed = user.tree.copy()
        changed.given = 1
        user.set_faults = lambda faults, **_: faults.set_trap(AFTER_COMMIT, commits)
        await user.roll_back(changed)

    before_the_kill = []
    for commits in range(3, 10):
        scene = Scene(reused_state, 0)
        assert_held(result := play(scene, "", life(scene, commits), traced=True))
        before_the_kill += [line for line, then in pairwise(result.trace) if "a crash" in then]

    assert any("ROLLBACK_IN_PROGRESS" in line for line in before_the_kill)


@pytest.mark.parametrize("requests", range(1, 10))
def test_a_heal_waits_for_no_signal_from_a_server_that_stays_after_all(reused_state, requests):
    """The server reads a volume that is missing for the plan, and may be back for the apply."""
    scene = Scene(reused_state, 0)

    async def life():
        user = User(scene, Command(scene))
        await user.reach(user.tree.put("data", "volume").put("host", "awaited", source="data"))
        user.harmed["data"] = DELETED
        scene.network.deny(user.wishes.ids["data"], requests)
        outcome, _ = await user.attempt(user.door.apply(user.tree, observe=True))
        assert "timed out" not in outcome.failure
        scene.network.deny(None, 0)
        await user.recover(user.tree, [], observe=True)

    assert_held(play(scene, "", life()))


@pytest.mark.parametrize("commits", range(4, 12, 2))
def test_the_consoles_heal_goes_on_after_a_crash_though_its_roll_has_made_a_spare(reused_state, commits):
    scene = Scene(reused_state, 0)

    async def life():
        user = User(scene, Server(scene))
        rolling = {"min_in_service": 1}
        user.tree.put("data", "volume").put("pool", "group", {"host": "rebuilt"}, source="data", rolling=rolling)
        await user.reach(user.tree)
        await user.mark("data")
        user.set_faults = lambda faults, **_: faults.set_trap(AFTER_COMMIT, commits)
        outcome, _ = await user.attempt(user.door.heal_in_the_console())
        assert outcome.failure == ""
        await user.verify(user.tree)

    result = play(scene, "", life())

    assert_held(result)
    assert result.occurred["fault", "a crash after a commit"] == 1


def test_a_seed_gives_the_same_trace_whatever_the_order_of_sets():
    def trace(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "seeds", "--count=8", "--processes=1", "--trace"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        said = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True, check=True)
        return said.stdout.splitlines()[:-1]  # The last line tells how long it took.

    first = trace("1")

    assert len(first) > 1000
    assert trace("2") == first


def test_a_trace_does_not_name_the_folder_that_it_was_made_in(reused_state):
    scene = Scene(reused_state, 0)

    async def life():
        user = User(scene, Command(scene))
        await user.attempt(user.door.apply(user.tree.put("pool", "group", {"nic": "port"}, size=-1)))

    trace = "\n".join(play(scene, "", life(), traced=True).trace)

    assert "outcome: top.yaml" in trace
    assert reused_state.folder.name not in trace


@pytest.mark.parametrize("name", MUTANTS)
def test_each_mutant_finds_its_safeguard_in_the_source(name):
    file, safeguard, _ = MUTANTS[name]

    assert (SOURCE / file).read_text().count(safeguard) == 1
