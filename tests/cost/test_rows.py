"""What an operation writes to the state follows what changes, and not the size of the tree."""

from contextlib import contextmanager

from heatclient.client import Client

from tests.api.driver import Served
from tests.api.driver import Stack as ServedStack
from tests.store.kit import rows, sql, sqlite_only
from tests.support import Stack, attr, dummy, group, hot, res

pytestmark = sqlite_only

READERS = {f"r{number}": dummy(value=attr("key", "value")) for number in range(4)}
UNIT = {"unit.yaml": hot({"key": res("OS::Heat::RandomString"), **READERS})}


def fleet(size):
    return hot({"units": group(size, res("unit.yaml"))})


@contextmanager
def rows_written(state):
    """The table of each row that is inserted, updated or deleted meanwhile, but for the root's own."""
    tables = [name for (name,) in sql(state, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    if "written" not in tables:
        sql(state, "CREATE TABLE written (name TEXT)")
        for table in set(tables) - {"roots", "sqlite_sequence"}:
            for verb in ("INSERT", "UPDATE", "DELETE"):
                note = f"BEGIN INSERT INTO written VALUES ('{table}'); END"
                sql(state, f"CREATE TRIGGER {verb}_{table} AFTER {verb} ON {table} {note}")
    sql(state, "DELETE FROM written")
    yield (written := [])
    written += [name for (name,) in sql(state, "SELECT name FROM written")]


def test_a_heal_of_one_leaf_among_22000_writes_a_few_rows(stoker, state, tmp_path):
    stack = Stack(stoker, tmp_path / "templates")
    stack.apply(fleet(4400), UNIT)

    with rows_written(state) as written:
        stack.heal("units/2200/r1")

    assert "copies" in written
    assert len(written) < 40


def test_an_unchanged_update_writes_only_its_request_its_entry_and_the_stacks_two_events(stack, state):
    stack.apply(fleet(50), UNIT)

    with rows_written(state) as written:
        stack.apply(fleet(50), UNIT)

    assert sorted(written) == ["events", "events", "operations", "requests", "requests"]


def test_a_heal_through_a_server_writes_a_few_rows(sandbox, state, clock):
    (served := Served(sandbox, state, clock)).start()
    try:
        sdk = served.connect("sandbox")
        heat = Client("1", session=sdk.session, endpoint_override=sdk.config.get_endpoint("orchestration"))
        stack = ServedStack(heat).create(fleet(200), UNIT)
        member = heat.resources.get(heat.resources.get(stack.id, "units").physical_resource_id, "100")

        with rows_written(state) as written:
            heat.resources.mark_unhealthy(member.physical_resource_id, "r1", True, "broken")
            stack.update()
    finally:
        served.stop()

    assert "copies" in written
    assert len(written) < 40


def test_a_template_is_stored_once_however_many_members_use_it(stack, state):
    text = "".join(f"{number:08x}" for number in range(25_000))
    stack.apply(fleet(100), {"unit.yaml": {**UNIT["unit.yaml"], "description": text}})

    stored = rows(state)
    sizes = {
        table: sum(len(it) for row in found for it in row if isinstance(it, bytes)) for table, found in stored.items()
    }
    assert len(text) < sizes.pop("shared_values") < 1.1 * len(text)
    assert sum(sizes.values()) < 5 * len(text)
