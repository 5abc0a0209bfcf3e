"""A disk that is full, or a PostgreSQL that is away, costs only time."""

import resource
from contextlib import closing, contextmanager

import pytest
import requests

from stoker import Stoker, StokerError
from stoker.model.records import Root
from stoker.store import CommitUnanswered, Store
from tests.api.driver import eventually
from tests.store.kit import hang_up_at_commits, postgresql_only, sql, sqlite_only
from tests.support import Stack, dummy, group, hot, port, server, volume

TREE = hot({"nics": group(3, port()), "disk": volume(), "host": server()})


@contextmanager
def room_for(size):
    """No file of this process can grow beyond it."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@sqlite_only
@pytest.mark.parametrize("kibibytes", [0, 10, 100, 250, 300, 350, 400, 450])
def test_an_apply_that_fills_the_disk_goes_on_with_no_leak_or_duplicate(stack, cloud, kibibytes):
    plan = stack.plan(TREE)

    with pytest.raises(StokerError, match="Free some space"), room_for(1024 * kibibytes):
        stack.stoker.apply(plan)

    stack.apply(TREE)
    assert sorted(kind for kind, _ in cloud.leftovers()) == [*["port"] * 4, "server", "volume"]


@sqlite_only
def test_a_server_with_a_full_disk_refuses_changes_and_still_shows_stacks(stacks, http):
    stack = stacks().create(hot({"x": dummy()}))
    body = {"stack_name": "more", "template": hot({})}

    with room_for(0):
        statuses = http.post("/stacks", json=body).status_code, stack.status()

    assert statuses == (503, "CREATE_COMPLETE")
    assert stacks("more").create(hot({})).name == "more"


@postgresql_only
def test_a_server_answers_503_while_postgresql_is_away_and_then_goes_on(stacks, http, served, postgres):
    stack = stacks().create(TREE)
    ids = stack.ids()

    postgres.kill()
    try:
        answers = [http.get(stack.path), http.delete(stack.path), http.get(f"{served.url}/healthz")]
    finally:
        postgres.start()

    assert [answer.status_code for answer in answers] == [503] * 3
    assert stack.update(TREE).ids() == ids


@postgresql_only
def test_a_restart_between_two_calls_goes_unnoticed(sandbox, state, postgres, tmp_path):
    with Stoker(sandbox, state) as stoker:
        stack = Stack(stoker, tmp_path)
        stack.apply(hot({"x": dummy()}))

        postgres.restart()

        assert not stack.apply(hot({"x": dummy()})).changed


@postgresql_only
def test_a_commit_that_is_not_answered_does_not_pass_for_one_that_failed(state, key):
    with closing(Store(state, key)) as store:
        store.prepare()
        hang_up_at_commits(state, "roots")

        with pytest.raises(CommitUnanswered, match="may or may not"):
            store.take(Root(id="one", project="ours", name="web", cloud="sandbox"))

        assert store.roots("ours") == []


@sqlite_only
def test_an_operation_whose_end_is_not_committed_is_neither_logged_nor_counted_as_ended(served, stacks, state, caplog):
    caplog.set_level("INFO", "stoker")
    sql(state, "CREATE TRIGGER stuck BEFORE DELETE ON requests BEGIN SELECT RAISE(ABORT, 'no'); END")
    stack = stacks().begin_create(hot({}))
    eventually(lambda: "its job stopped" in caplog.text)
    assert "CREATE_COMPLETE" not in caplog.text
    assert 'verb="create"' not in requests.get(f"{served.url}/metrics", timeout=60).text

    sql(state, "DROP TRIGGER stuck")
    served.restart()

    stack.wait("CREATE_COMPLETE")
    eventually(lambda: 'verb="create"' in requests.get(f"{served.url}/metrics", timeout=60).text)
    assert caplog.text.count("CREATE_COMPLETE after") == 1
