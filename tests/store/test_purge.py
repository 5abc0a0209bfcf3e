"""A purge removes history that is old enough, and nothing else."""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from msgspec.structs import astuple

from stoker import InputError
from stoker.model.records import Copy, Event, Progress, Tombstone, Verb
from stoker.store import Batch, Projects, Store
from tests.store.kit import rows, sqlite_only
from tests.support import Stack, dummy, group, hot, port, res

DAY = 86400
FILES = {"member.yaml": hot({"nic": port()})}


def members(count):
    return hot({"members": group(count, res("member.yaml"))})


def test_a_live_stack_loses_only_its_old_events_and_deleted_members(stack, stoker, clock):
    stack.apply(members(3), FILES)
    stack.apply(members(2), FILES)
    old = len(stack.events())
    clock.skip(2 * DAY)
    stack.apply(members(1), FILES)
    shown, recent = stack.show(), stack.events()[old:]

    due = stoker.purge(DAY, dry_run=True)
    assert len(stack.events()) == old + len(recent)
    assert stoker.purge(DAY) == due

    assert (due.stacks, due.nested_stacks) == (0, 1)
    assert (stack.show(), stack.events()) == (shown, recent)
    assert not stack.plan().changed
    assert not stoker.purge(DAY)


def test_a_stack_s_age_counts_from_its_delete_and_then_no_row_is_left(stack, stoker, clock, state):
    stack.apply(members(2), FILES)
    clock.skip(2 * DAY)
    stack.destroy()
    assert astuple(stoker.purge(DAY))[:2] == (0, 0)

    clock.skip(2 * DAY)
    assert astuple(stoker.purge(DAY))[:2] == (1, 3)

    assert [table for table, held in rows(state).items() if held] == ["about"]


def test_a_deleted_stack_with_a_tombstone_stays(stack, stoker, state, key):
    stack.apply(hot({"x": dummy()}))
    with closing(Store(state, key)) as store:
        root, (copy,) = store.load(store.named(Projects.ALL, stack.name)[0], Copy)
        stack.destroy()
        with store.writing(root) as writing:
            writing.write(Batch(records={(Tombstone, copy.key): Tombstone(copy.key, copy, 0)}))

        assert stoker.purge(0).stacks == 0
        assert len(store.load(root, Tombstone)[1]) == 1


def test_more_events_than_one_commit_takes_go_and_no_number_comes_back(stack, stoker, state, key):
    stack.apply(hot({}))
    with closing(Store(state, key)) as store:
        root = store.named(Projects.ALL, stack.name)[0]
        store.write(root, Batch(events=[Event(0, root.id, "x", "", None, Verb.CHECK, Progress.COMPLETE)] * 4500))
        last, _ = next(store.events(root, backwards=True))

        assert stoker.purge(0).events == 4502
        stack.apply(hot({}))

        assert [event.status for _, event in store.events(root, past=last)] == ["UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"]


def test_beside_a_server_it_spares_work_in_progress_and_the_shelf(stacks, stoker, http, heat):
    config = heat.software_configs.create(name="kept", config="true")
    busy = stacks().begin_create(hot({"x": dummy(wait_secs=600)}))
    gone = stacks().create(members(1), FILES)
    nested = gone.nested("members")
    gone.delete()

    assert astuple(stoker.purge(0))[:2] == (1, 2)

    assert [http.get(it.path).status_code for it in (gone, nested, busy)] == [404, 404, 200]
    assert busy.events()[0].resource_status == "CREATE_IN_PROGRESS"
    assert heat.software_configs.get(config.id).name == "kept"


@sqlite_only
@pytest.mark.parametrize("age", [-1, float("nan")])
def test_an_age_in_the_future_is_refused(stoker, age):
    with pytest.raises(InputError, match="0 seconds or more"):
        stoker.purge(age)


@sqlite_only
def test_the_command_needs_a_unit_and_consent(stoker, state, tmp_path):
    stack = Stack(stoker, tmp_path)
    stack.apply(hot({}))
    stack.destroy()

    def purge(*words):
        command = [sys.executable, "-m", "stoker", "purge", "--state", state, "--json", "--older-than", *words]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout)

    assert (purge("30", "--yes")[0], purge("0s")[0]) == (2, 2)
    counts = {"stacks": 1, "nested_stacks": 0, "events": 4, "operations": 2, "revisions": 0}
    assert purge("0s", "--yes") == (0, {**counts, "damaged": []})
