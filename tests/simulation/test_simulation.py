"""A quick, fixed part of `make simulate`, and the runs that have found a fault."""

import os
import subprocess
import sys

import pytest

from tests.simulation.command import Command
from tests.simulation.faults import AFTER_COMMIT, AFTER_WRITE
from tests.simulation.harms import harm
from tests.simulation.history import play, run_seed
from tests.simulation.mutants import MUTANTS, PROJECT, SOURCE
from tests.simulation.pool import scratch_state
from tests.simulation.report import story
from tests.simulation.scene import Scene
from tests.simulation.steps import roll_back
from tests.simulation.sweep import cases, run_case
from tests.simulation.user import User


@pytest.fixture(scope="module")
def reused_state():
    with scratch_state() as state:
        yield state


def assert_held(result):
    assert not result.failure, story(result)


@pytest.mark.parametrize("seed", range(60))
def test_the_promises_hold_through_a_random_history(reused_state, seed):
    assert_held(run_seed(reused_state, seed))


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
        await roll_back(user, grown)

    result = play(scene, "", life())

    assert_held(result)
    assert result.occurred["fault", "a crash after a cloud write"] == 1


def test_a_seed_gives_the_same_trace_whatever_the_order_of_sets():
    def trace(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "seeds", "--count=8", "--processes=1", "--trace"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        said = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True, check=True)
        return said.stdout.splitlines()[:-1]  # The last line tells how long it took.

    first = trace("1")

    assert len(first) > 1000
    assert trace("2") == first


@pytest.mark.parametrize("name", MUTANTS)
def test_each_mutant_finds_its_safeguard_in_the_source(name):
    file, safeguard, _ = MUTANTS[name]

    assert (SOURCE / file).read_text().count(safeguard) == 1
