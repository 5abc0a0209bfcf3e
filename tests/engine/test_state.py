"""The state: whose it is, what opens it, and what a stack belongs to."""

import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from random import Random

import pytest

import stoker as package
from stoker import InputError, Stoker, StokerError
from stoker.sandbox import Sandbox
from tests.support import Stack, dummy, hot, port, res


@pytest.fixture
def state(tmp_path):
    """A state that holds the stack `web`."""
    path = tmp_path / "state.db"
    with Stoker("sandbox", path) as stoker:
        stack = Stack(stoker, tmp_path)
        stack.name = "web"
        stack.apply(hot({"nic": port()}))
    return path


def show(state):
    with Stoker(state=state) as stoker:
        return stoker.show("web")


def test_it_is_read_without_a_cloud_and_by_its_owner_alone(state):
    assert [it.path for it in show(state).resources] == ["nic"]
    assert {stat.S_IMODE(it.stat().st_mode) & 0o077 for it in state.parent.glob("state.db*")} == {0}


def test_reading_or_planning_makes_no_state(tmp_path):
    with Stoker(Sandbox(), tmp_path / "new" / "state.db") as stoker:
        Stack(stoker, tmp_path).plan(hot({"nic": port()}))

        assert stoker.stacks() == []
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("key", "message"), [(None, "is missing"), ("00" * 32, "does not open"), ("x", "is damaged")])
def test_without_its_key_it_is_refused_and_kept(state, key, message):
    key_file = state.with_name("state.db.key")
    right = key_file.read_text()
    key_file.write_text(key) if key else key_file.unlink()

    with pytest.raises(StokerError, match=message):
        show(state)

    key_file.write_text(right)
    assert show(state).status == "CREATE_COMPLETE"


def test_one_from_a_newer_stoker_is_refused(state):
    with closing(sqlite3.connect(state)) as database, database:
        database.execute("UPDATE about SET format = format + 1")

    with pytest.raises(StokerError, match="newer Stoker"):
        show(state)


def test_another_file_is_refused_and_left_alone(tmp_path):
    other = tmp_path / "notes.txt"
    other.write_text("not a database, but long enough to be mistaken for one " * 10)
    before = other.read_bytes()

    with Stoker(Sandbox(), other) as stoker, pytest.raises(StokerError, match="cannot use the state"):
        Stack(stoker, tmp_path).apply(hot({}))

    assert other.read_bytes() == before


def test_a_database_url_is_refused_without_showing_its_password():
    with pytest.raises(InputError, match="mysql is not supported") as refused:
        show("mysql://user:hunter2@localhost/stoker")

    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("use", ["plan", "plan_heal", "plan_destroy", "check"])
@pytest.mark.parametrize(
    ("cloud", "message"), [("elsewhere", "belongs to the cloud 'sandbox'"), (None, "--cloud sandbox")]
)
def test_a_stack_is_worked_on_only_in_its_own_cloud(state, use, cloud, message):
    with Stoker(cloud, state) as stoker, pytest.raises(InputError, match=message):
        getattr(stoker, use)("web")


@pytest.mark.lab
def test_a_stack_is_not_applied_to_another_project(stack, cloud_name, tmp_path):
    if cloud_name == "sandbox":
        pytest.skip("needs a second login")
    stack.apply(hot({"nic": port()}))

    with Stoker(f"{cloud_name}-alt", tmp_path / "state.db") as other, pytest.raises(InputError, match="project"):
        other.plan_destroy(stack.name)


def test_a_destroyed_stack_frees_its_name(stack):
    stack.apply(hot({"x": dummy()}))
    first = stack.show().id
    stack.destroy()

    with pytest.raises(InputError, match="there is no stack"):
        stack.show()
    stack.apply(hot({}))
    assert stack.show().id != first
    assert stack.events() == [("", "CREATE_IN_PROGRESS"), ("", "CREATE_COMPLETE")]


def test_one_seed_gives_the_same_ids_and_secrets(tmp_path):
    def run(folder):
        with Stoker(Sandbox(seed=1), tmp_path / folder / "state.db", random=Random(1)) as stoker:
            stack = Stack(stoker, tmp_path)
            stack.name = "web"
            key = res("OS::Heat::RandomString")
            stack.apply(hot({"key": key, "nic": port()}, outputs={"key": {"value": {"get_resource": "key"}}}))
            return stack.show().id, stack.ids(), stack.outputs()

    assert run("one") == run("two")


def test_a_stack_that_needs_no_cloud_imports_no_cloud_library(tmp_path):
    template = Stack(None, tmp_path).source(hot({"x": dummy()})).template
    program = (
        "import sys, stoker\n"
        "with stoker.Stoker('nowhere', sys.argv[1]) as it:\n"
        "    it.apply(it.plan('web', stoker.Source(sys.argv[2])))\n"
        "print({'openstack', 'keystoneauth1', 'requests'} & sys.modules.keys())"
    )

    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "state.db", template], text=True)

    assert printed == "set()\n"


def test_every_public_name_can_be_imported():
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
