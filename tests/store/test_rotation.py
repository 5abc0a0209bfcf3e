"""After a change of the key, everything goes on as before, and the old key is good for nothing."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import requests

from stoker import InputError, Stoker, StokerError
from stoker.store.layout import layouts
from stoker.store.vault import Vault
from tests.api.driver import eventually
from tests.store.kit import postgresql_only, rows, sql, sqlite_only
from tests.store.test_formats import FORMATS, thaw
from tests.support import Stack, actions, attr, dummy, group, hot, outputs, param, port, ref, res

RICH = hot(
    {
        "net": res("OS::Neutron::Net", name="own"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
        "nic": port(network=ref("net"), fixed_ips=[{"subnet": ref("subnet"), "ip_address": "10.9.0.9"}]),
        "café": res("OS::Heat::RandomString"),
        "many": group(2, dummy(value="long " * 300)),
        "x": dummy(value=param("value")),
    },
    parameters={"value": {"type": "string", "hidden": True}},
    outputs=outputs(secret=attr("café", "value")),
)


@pytest.fixture
def new_key(tmp_path):
    return tmp_path / "néw.key"


@pytest.fixture
def rich(stoker, tmp_path):
    stack = Stack(stoker, tmp_path / "templates")
    for value in ("one", "two"):
        stack.apply(RICH, parameters={"value": value})
    return stack


def values(state):
    return {it for table in rows(state).values() for row in table for it in row}


def digests(state):
    columns = "key FROM inputs", "key FROM revisions", "key FROM shared_values", "term FROM links"
    columns += "object FROM copies", "resource FROM copies", "resource FROM events"
    found = [{it.removeprefix("value:") for (it,) in sql(state, f"SELECT {column}")} for column in columns]
    assert all(found)
    return set().union(*found)


def files_of(state):
    """Every byte, read by another process: to close the file here would drop SQLite's locks on it."""
    if isinstance(state, Path):
        return subprocess.check_output(["cat", state, f"{state}-wal"])
    sql(state, "CHECKPOINT")
    folder = "'base/' || (SELECT oid FROM pg_database WHERE datname = current_database())"
    own = "name ~ '^[0-9]+$' AND name::bigint >= 16384"
    query = f"SELECT pg_read_binary_file({folder} || '/' || name) FROM pg_ls_dir({folder}) AS name WHERE {own}"
    return b"".join(it for (it,) in sql(state, query))


def test_a_stack_goes_on_as_it_was(rich, stoker, state, new_key, sandbox, clock, monkeypatch):
    before = rich.show(), stoker.history(rich.name), rich.events()

    rotated = stoker.rotate_key(new_key)

    assert (rotated.records, rotated.damaged) == (stoker.verify_state().records, 0)
    assert (rich.show(), stoker.history(rich.name), rich.events()) == before
    assert new_key.stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("STOKER_KEY_FILE", str(new_key))
    with Stoker(sandbox, state, clock=clock) as rich.stoker:
        assert actions(rich.apply(RICH, parameters={"value": "two"}, list_unchanged=False)) == {}
        assert actions(rich.apply(revision=1)) == {"x": "update"}
        rich.apply(RICH, parameters={"value": "two"})
        assert [it.revision for it in rich.stoker.history(rich.name)][-2:] == [1, 2]
        assert sql(state, "SELECT count(*) FROM inputs UNION ALL SELECT count(*) FROM revisions") == [(1,), (2,)]
        assert sql(state, "SELECT key FROM copies WHERE at_rest IS NULL") == []
        assert rich.stoker.verify_state().findings == ()
        rich.destroy()
    assert [it for it in sandbox.objects() if not it.seeded] == []


def test_nothing_that_the_old_key_made_is_left_in_the_files(rich, stoker, state, key, new_key):
    traces = {it.encode() for it in digests(state)} | {it[:28] for it in values(state) if isinstance(it, bytes)}
    rich.apply(RICH, parameters={"value": "three"})  # So that some are only in pages that were freed.
    sql(state, "UPDATE events SET body = substr(body, 1, 40) WHERE id = 1")
    before = files_of(state)
    assert sum(it in before for it in traces) > len(traces) / 2

    assert stoker.rotate_key(new_key).damaged == 1

    after, old = files_of(state), Vault(key)
    assert [it for it in traces if it in after] == []
    assert not any(old.opens(it) for it in values(state) if isinstance(it, bytes))
    assert [(it.table, it.count) for it in stoker.verify_state().findings] == [("events", 1)]


def test_whoever_has_the_old_key_writes_nothing_and_is_told_of_the_new(rich, stoker, state, key, new_key, sandbox):
    plan = rich.plan(RICH, parameters={"value": "three"})
    with Stoker(sandbox, state) as operator:
        operator.rotate_key(new_key)
    before, told = rows(state), f"key was changed at .* to the one in {re.escape(str(new_key))}"

    with pytest.raises(StokerError, match=f"no longer opens.*{told}"):
        stoker.apply(plan)
    for _ in ("wrong", "missing"):
        with Stoker(sandbox, state) as later, pytest.raises(StokerError, match=told):
            later.stacks()
        key.unlink(missing_ok=True)
    assert rows(state) == before


@sqlite_only
def test_a_plan_from_before_is_refused(rich, stoker, new_key, tmp_path):
    stoker.save_plan(plan := rich.plan(RICH, parameters={"value": "three"}), tmp_path / "plan.json")
    stoker.rotate_key(new_key)

    with pytest.raises(InputError, match="has changed since this plan"):
        stoker.apply(plan)
    with pytest.raises(InputError, match="If the key was rotated, plan again"):
        stoker.load_plan(rich.name, tmp_path / "plan.json")


def test_a_rotation_that_is_cut_short_is_finished_by_the_next(rich, stoker, state, new_key, sandbox):
    sql(state, f"CREATE TABLE former_{list(layouts())[-1]} (in_the_way INTEGER)")
    before = rows(state)
    with pytest.raises(StokerError, match="already exists"):
        stoker.rotate_key(new_key)
    made = new_key.read_text()
    assert rows(state) == before
    assert rich.outputs()
    sql(state, f"DROP TABLE former_{list(layouts())[-1]}")
    assert stoker.rotate_key(new_key).records

    sql(state, "UPDATE key_changes SET wiped = 0")  # As after a kill that follows the commit.
    [finding] = stoker.verify_state().findings
    assert f"rotate-key --to {new_key}" in finding.problem
    with Stoker(sandbox, state) as with_old_key:
        assert with_old_key.rotate_key(new_key).records == 0
    assert (stoker.verify_state().findings, new_key.read_text()) == ((), made)


@postgresql_only
def test_an_owner_who_is_no_superuser_waits_for_an_older_snapshot_before_the_wipe(state, key, new_key, sandbox):
    sql(state, f"CREATE ROLE {(name := state.rpartition('/')[2])} LOGIN; ALTER DATABASE {name} OWNER TO {name}")
    with Stoker(sandbox, own := state.replace("stoker@", f"{name}@")) as stoker:
        Stack(stoker, key.parent).apply(hot({"x": dummy()}))
    traces = {it[:28] for it in values(state) if isinstance(it, bytes)}

    with Stoker(sandbox, own) as stoker, ThreadPoolExecutor() as threads:
        with psycopg.connect(state) as older:
            older.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            older.execute("SELECT 1")
            rotating = threads.submit(stoker.rotate_key, new_key)
            waiting = f"SELECT 1 FROM pg_stat_activity WHERE usename = '{name}' AND strpos(query, 'backend_xmin') > 0"
            eventually(lambda: rotating.done() or sql(state, waiting))
            assert not rotating.done()
        rotating.result()
        stoker.copy_state(key.parent / "copy.db")

    after = files_of(state)
    assert [it for it in traces if it in after] == []


@sqlite_only
def test_what_is_no_new_key_is_refused_and_left_alone(stoker, state, key, new_key, tmp_path, sandbox):
    with pytest.raises(StokerError, match="there is no state"):
        stoker.rotate_key(new_key)
    Stack(stoker, tmp_path).apply(hot({}))
    before = rows(state)
    flaws = {key: "was made with", state: "is not a key", tmp_path / "top.yaml": "is not a key", "": "not named"}
    for file, message in (flaws | {tmp_path: "is not a key", tmp_path / "no/key": "folder must exist"}).items():
        with pytest.raises(StokerError, match=message):
            stoker.rotate_key(file)
    key.write_text("00" * 32)
    with Stoker(sandbox, state) as stranger, pytest.raises(StokerError, match="does not open"):
        stranger.rotate_key(new_key)
    assert (rows(state), new_key.exists()) == (before, False)


def test_a_state_of_format_1_is_rotated(state, new_key, clock, tmp_path):
    thaw(FORMATS[0], state, tmp_path)

    with Stoker("sandbox", state, clock=clock) as stoker:
        stoker.rotate_key(new_key)
        stoker.rotate_key(tmp_path / "third.key")

        assert stoker.verify_state().findings == ()
        for name in ("cluster", "database"):
            plan = stoker.plan(name)
            assert not plan.changed
            stoker.apply(plan)
            assert {it.revision for it in stoker.history(name)} == {1}


def test_a_request_goes_on_and_a_guest_keeps_its_signed_url(served, stacks, stoker, new_key, monkeypatch):
    waiting = {
        "handle": res("OS::Heat::WaitConditionHandle", signal_transport="CFN_SIGNAL"),
        "wait": res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
    }
    stack = stacks().begin_create(hot(waiting, outputs=outputs(url=attr("handle", "signal"))))
    url = json.loads(eventually(lambda: stack.outputs()["url"]))["alarm_url"]

    stoker.rotate_key(new_key)

    assert requests.post(url, json={"status": "SUCCESS"}, timeout=60).status_code == 503
    assert requests.get(f"{served.url}/healthz", timeout=60).status_code == 503
    monkeypatch.setenv("STOKER_KEY_FILE", str(new_key))
    served.restart()
    assert requests.post(url, json={"status": "SUCCESS"}, timeout=60).ok
    stack.wait("CREATE_COMPLETE")
    assert stack.heat.events.list(stack.address, resource_name="handle")
    assert stoker.verify_state().findings == ()
