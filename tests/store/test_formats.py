"""States of every format stay usable, and a migration happens whole, once, or not at all."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import MetaData, inspect

from stoker import Source, Stoker, StokerError
from stoker.model.records import Copy, Mark
from stoker.store import Batch, Projects, Store
from stoker.store.migrations import MIGRATIONS
from stoker.store.migrator import Migrator
from stoker.store.vault import Vault
from tests.store.kit import at_once, connected, rows, sql
from tools import freeze_format

FORMATS = sorted(freeze_format.FORMATS.iterdir())
CHANGED = "what is stored has changed: see 'Adding a format' in CONTRIBUTING.md"


def thaw(frozen, state, folder):
    shutil.copyfile(frozen / "test-key", folder / "state.db.key")
    for name, script in {"state.db": "sqlite.sql", "sandbox-state.db": "sandbox.sql"}.items():
        with closing(sqlite3.connect(folder / name)) as file:
            file.executescript((frozen / script).read_text())
            file.execute("PRAGMA journal_mode = WAL")
    if not isinstance(state, Path):
        sql(state, (frozen / "postgresql.sql").read_text())
        with connected(folder / "state.db") as source, connected(state) as target:
            (found := MetaData()).reflect(source)
            for table in found.tables.values():
                if values := source.execute(table.select()).mappings().all():
                    target.execute(table.insert(), values)
        for table in {"events", "operations"} & found.tables.keys():
            sql(state, f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")


def schema(state):
    with connected(state) as connection:
        look = inspect(connection)
        parts = look.get_columns, look.get_indexes, look.get_unique_constraints
        return {
            table: [
                look.get_pk_constraint(table),
                *(sorted(json.dumps(it, default=str) for it in part(table)) for part in parts),
            ]
            for table in look.get_table_names()
        }


def rewrite_released(state, key, table, change):
    with closing(Store(state, key, migrations=())) as released, released.database.writing() as connection:
        Migrator(connection, released.database.backend.dialect, Vault(key)).rewrite(table, change)


@pytest.fixture
def old(state, tmp_path):
    thaw(FORMATS[0], state, tmp_path)


@pytest.mark.parametrize("frozen", FORMATS, ids=lambda it: it.name)
def test_a_state_of_any_format_is_read_whole_planned_as_unchanged_and_destroyed(frozen, state, key, clock, tmp_path):
    thaw(frozen, state, tmp_path)

    with closing(Store(state, key)) as store:
        roots = store.roots(Projects.ALL, deleted=True)
        readable = {root.name for root in roots if store.load(root)[1] and list(store.events(root))}
        assert readable == {"cluster", "database", "destroyed"}
        clock.skip(max(root.updated for root in roots) - clock.now())
    with Stoker("sandbox", state, clock=clock) as stoker:
        assert stoker.load_plan("cluster", frozen / "plan.json").changed
        stoker.protect("cluster", "nodes/0", clear=True)
        for name in ("cluster", "database"):
            assert (stoker.plan(name).changed, stoker.check(name)) == (False, [])
            stoker.apply(stoker.plan_destroy(name))
        assert [it for it in stoker.sandbox.objects() if not it.seeded] == []


@pytest.mark.parametrize("frozen", FORMATS, ids=lambda it: it.name)
def test_the_migrations_give_the_tables_of_a_new_state(frozen, state, key, tmp_path, request):
    thaw(frozen, state, tmp_path)
    new = tmp_path / "new.db" if isinstance(state, Path) else request.getfixturevalue("postgres").new_database()

    for each in (state, new):
        with closing(Store(each, key)) as store:
            store.prepare()

    assert schema(state) == schema(new), CHANGED


def test_the_records_are_those_of_the_current_format():
    assert freeze_format.shapes() == (freeze_format.CURRENT / "records.txt").read_text(), CHANGED


def widen(migrator):
    migrator.run("ALTER TABLE copies ADD COLUMN weight INTEGER")
    migrator.run("CREATE INDEX by_weight ON copies (weight)")


def annotate(migrator):
    migrator.rewrite("copies", lambda copy: {**copy, "error": copy.get("error", "") + "+"})
    migrator.rewrite("marks", lambda mark: {**mark, "reason": mark["reason"] + "+"})


def stumble(migrator):
    migrator.run("DROP TABLE no_such_table")


def test_of_several_newer_stokers_one_migrates_tables_and_records(old, state, key):
    with closing(Store(state, key)) as store:
        root, batch = store.named(Projects.ALL, "cluster")[0], Batch()
        for number in range(1200):
            batch.put(Mark(f"é{number}" if number % 2 else str(number), "once"))
        store.write(root, batch)

    def load(_):
        with closing(Store(state, key, [*MIGRATIONS, widen, annotate])) as newer:
            return {it.reason if isinstance(it, Mark) else it.error for it in newer.load(root, Copy, Mark)[1]}

    assert at_once(load, 3) == [{"+", "once+"}] * 3
    assert sql(state, "SELECT count(weight), (SELECT format FROM about) FROM copies") == [(0, len(MIGRATIONS) + 3)]


def test_a_migration_that_fails_leaves_the_state_to_the_older_stoker(old, state, key):
    with Stoker(state=state) as older:
        shown, before = older.show("cluster"), (schema(state), rows(state))

        newer = Store(state, key, [*MIGRATIONS, widen, annotate, stumble])
        with closing(newer), pytest.raises(StokerError, match=r"no_such_table.*It is unchanged"):
            newer.prepare()

        assert (schema(state), rows(state)) == before
        assert older.show("cluster") == shown


def test_with_a_wrong_key_nothing_is_migrated(old, state, key):
    key.write_text("00" * 32)
    before = schema(state), rows(state)

    with closing(Store(state, key, [*MIGRATIONS, widen])) as newer, pytest.raises(StokerError, match="does not open"):
        newer.prepare()

    assert (schema(state), rows(state)) == before


def test_a_stoker_that_is_running_stops_once_a_newer_one_has_migrated(old, state, key):
    with closing(Store(state, key)) as older, closing(Store(state, key, [*MIGRATIONS, widen])) as newer:
        root = older.named(Projects.ALL, "cluster")[0]
        newer.prepare()
        before = rows(state)

        for use in (older.take, older.load):
            with pytest.raises(StokerError, match="newer Stoker"):
                use(root)

        assert rows(state) == before


def test_the_protections_of_format_1_hold_for_other_stacks_too(old, state, key):
    with closing(Store(state, key)) as store:
        assert [root.name for root in store.protecting()] == ["cluster"]


def test_a_move_that_format_1_has_not_applied_yet_still_holds_back_the_stored_template(old, state, key):
    rewrite_released(state, key, "roots", lambda root: {**root, "rearranged": True})

    with Stoker("sandbox", state) as stoker, pytest.raises(StokerError, match="was moved, adopted or released"):
        stoker.plan("cluster", Source(parameters={"size": 2}))


def test_a_damaged_root_does_not_stop_a_migration(old, state):
    sql(state, "UPDATE roots SET body = substr(body, 2) WHERE name = 'database'")

    with Stoker("sandbox", state) as stoker:
        assert [it.name for it in stoker.stacks() if it.reason.startswith("damaged")] == ["database"]
        assert stoker.show("cluster").resources


@pytest.mark.parametrize("table", ["roots", "outlines"])
def test_a_stack_that_format_1_has_suspended_stays_so(old, state, key, table):
    rewrite_released(state, key, table, lambda stack: {**stack, "verb": "SUSPEND"})

    with Stoker("sandbox", state) as stoker, pytest.raises(StokerError, match="is suspended"):
        stoker.apply(stoker.plan("cluster"))


def test_a_command_that_was_killed_in_format_1_shows_as_interrupted_and_goes_on(old, state, key):
    rewrite_released(
        state, key, "roots", lambda root: {**root, "progress": "IN_PROGRESS"} if root.get("input") else root
    )

    with Stoker("sandbox", state) as stoker:
        assert stoker.show("cluster").reason.endswith("To go on: stoker apply cluster")
        assert stoker.apply(stoker.plan("cluster")).status == "UPDATE_COMPLETE"


def test_a_check_in_format_1_has_not_ended_a_suspension(old, state, key):
    rewrite_released(state, key, "events", lambda event: {**event, "verb": "SUSPEND"})
    rewrite_released(state, key, "roots", lambda root: {**root, "verb": "CHECK"})

    with Stoker("sandbox", state) as stoker, pytest.raises(StokerError, match="the stack cluster is suspended"):
        stoker.apply(stoker.plan("cluster"))


def test_the_nested_stacks_that_a_time_out_left_in_progress_in_format_1_have_failed(old, state, key):
    rewrite_released(state, key, "roots", lambda root: {**root, "verb": "UPDATE", "progress": "FAILED"})
    rewrite_released(state, key, "outlines", lambda outline: {**outline, "progress": "IN_PROGRESS"})

    with Stoker("sandbox", state) as stoker:
        assert [it.path for it in stoker.show("cluster").resources if it.status.endswith("IN_PROGRESS")] == []
