"""A copy has all of a state, in either kind of database, or nothing."""

import json
from pathlib import Path

import pytest
import requests

from stoker import InputError, Stoker, StokerError
from stoker.store.layout import layouts
from tests.api.driver import eventually
from tests.cli.conftest import Shell
from tests.store.kit import connected, rows, sql, sqlite_only
from tests.store.test_formats import FORMATS, thaw
from tests.support import Stack, attr, dummy, hot, outputs, port, ref, res


@pytest.fixture
def target(state, request, tmp_path):
    """An empty database of the other kind."""
    return request.getfixturevalue("postgres_url") if isinstance(state, Path) else tmp_path / "copy.db"


def own_rows(state):
    with connected(state) as connection:
        queries = {it.name: f"SELECT {', '.join(it.columns)} FROM {it.name}" for it in layouts().values()}
        return {name: set(connection.exec_driver_sql(query)) for name, query in queries.items()}


@pytest.mark.parametrize("frozen", FORMATS, ids=lambda it: it.name)
def test_a_copy_has_every_row_and_gives_no_number_twice(frozen, state, target, key, clock, tmp_path):
    thaw(frozen, state, tmp_path)

    with Stoker("sandbox", state, clock=clock) as stoker:
        Stack(stoker, tmp_path).apply(hot({f"é{number}": dummy() for number in range(130)}))
        [(highest,)] = sql(state, "SELECT max(id) FROM events")
        sql(state, f"DELETE FROM events WHERE id > {highest - 5}")
        copied = stoker.copy_state(target)

    originals = own_rows(state)
    assert own_rows(target) == originals
    assert copied.rows == sum(map(len, originals.values()))
    assert (copied.key_file, copied.sandbox) == (str(key), str(tmp_path / "sandbox-state.db"))
    with Stoker("sandbox", target, clock=clock) as stoker:
        assert not stoker.plan("database").changed
        stoker.apply(stoker.plan_destroy("database"))
    assert sql(target, f"SELECT min(id) FROM events WHERE id > {highest - 5}") == [(highest + 1,)]


def test_a_copy_that_fails_leaves_the_target_empty_and_none_overwrites_a_state(stoker, state, target, tmp_path):
    with pytest.raises(StokerError, match="there is no state"):
        stoker.copy_state(target)
    Stack(stoker, tmp_path).apply(hot({"x": dummy()}))
    last = list(layouts())[-1]
    sql(state, f"ALTER TABLE {last} RENAME TO hidden")
    with pytest.raises(StokerError, match=f"cannot use the state .*{Path(state).name}: .*{last}"):
        stoker.copy_state(target)
    assert rows(target) == {}
    sql(state, f"ALTER TABLE hidden RENAME TO {last}")
    stoker.copy_state(target)

    before = rows(target)
    for occupied in (target, state):
        with pytest.raises(StokerError, match="is not empty"):
            stoker.copy_state(occupied)
    assert rows(target) == before


def test_a_server_on_the_copy_serves_what_was_outstanding(target, served, stacks, stoker, sandbox, clock):
    waiting = {
        "handle": res("OS::Heat::WaitConditionHandle"),
        "wait": res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
        "late": {**res("OS::Heat::WaitConditionHandle"), "depends_on": "wait"},
        "nic": port(),
    }
    shown = outputs(url=attr("handle", "endpoint"), token=attr("handle", "token"), late=attr("late", "endpoint"))
    stack = stacks().begin_create(hot(waiting, outputs=shown))
    guest = eventually(lambda: (found := stack.outputs())["token"] and found)
    served.stop()

    assert stoker.copy_state(target).requests == 1

    served.state = target
    served.start()
    assert requests.post(guest["url"], headers={"X-Auth-Token": guest["token"]}, timeout=60).ok
    assert stack.wait("CREATE_COMPLETE").outputs()["late"].startswith(served.url)


@sqlite_only
def test_the_commands_say_what_to_do_next_and_show_no_password(state, target, tmp_path):
    thaw(FORMATS[-1], state, tmp_path)
    shell, secret_url = Shell(tmp_path), target.replace("stoker@", "stoker:hunter2@")

    copied = shell("state", "copy", "--to", secret_url)
    refused = shell("state", "copy", "--to", secret_url, "--json", status=2)
    stray = shell("state", "copy", "--to", "x.db", secret_url, status=2)
    shell.env |= {"STOKER_STATE": secret_url, "STOKER_KEY_FILE": str(tmp_path / "state.db.key")}
    rotated = shell("state", "rotate-key", "--to", "new.key")
    sql(target, "DELETE FROM inputs")
    found = shell("state", "verify", "--json", env={"STOKER_KEY_FILE": "new.key"}, status=3)

    assert f"STOKER_KEY_FILE={tmp_path}/state.db.key\n  export STOKER_SANDBOX={tmp_path}/sandbox-" in copied.stdout
    assert "is not empty" in json.loads(refused.stdout)["errors"][0]["message"]
    assert f"STOKER_KEY_FILE={tmp_path}/new.key" in rotated.stdout
    assert {"cluster", "database"} <= {it["stack"] for it in json.loads(found.stdout)["findings"]}
    assert "hunter2" not in "".join(it.stdout + it.stderr for it in (copied, refused, stray, rotated, found))


@sqlite_only
def test_a_mistaken_url_is_refused_without_its_password(stoker, tmp_path):
    Stack(stoker, tmp_path).apply(hot({}))
    mistakes = (stoker.copy_state, "postgresql//"), (stoker.copy_state, "mysql://"), (stoker.rotate_key, "postgres://")
    for call, start in mistakes:
        with pytest.raises(InputError) as refused:
            call(f"{start}me:hunter2@127.0.0.1/db")
        assert "hunter2" not in str(refused.value)
