"""`verify` names each damaged record's stack, and writes nothing."""

import tracemalloc

import pytest

from stoker import Stoker
from stoker.store import tables
from stoker.store.layout import layouts
from tests.store.kit import contents, rows, sql, sqlite_only
from tests.store.test_formats import FORMATS, thaw
from tests.support import Stack, dummy, hot, res

HARMS = {
    "UPDATE copies SET body = substr(body, 2)": ("copies", "it cannot be decrypted"),
    "UPDATE operations SET body = (SELECT key_check FROM about)": ("operations", "it cannot be decoded"),
    "UPDATE copies SET key = 'x' || key": ("copies", "it holds another row's record"),
    "DELETE FROM inputs": ("roots", "its input is missing"),
    "DELETE FROM shared_values": ("copies", "its shared value is missing"),
    "UPDATE shared_values SET body = substr(body, 2)": ("copies", "its shared value is damaged"),
    "DELETE FROM copies": ("configs", "its copy is missing"),
}


def test_each_kind_of_damage_is_found_in_its_stack_alone(stoker, state, tmp_path):
    template = hot({"x": dummy(value="long " * 300), "config": res("OS::Heat::SoftwareConfig", config="true")})
    stacks = [Stack(stoker, tmp_path) for _ in range(len(HARMS) + 2)]
    for stack in stacks:
        stack.apply(template)
    good, gone, *harmed = [(it.name, it.show().id) for it in stacks]
    assert stoker.verify_state().findings == ()
    for (_, root), harm in zip(harmed, HARMS, strict=True):
        sql(state, f"{harm} WHERE root = '{root}'")
    sql(state, f"DELETE FROM roots WHERE id = '{gone[1]}'")
    before = rows(state)

    found = {(it.stack, it.stack_id, it.table, it.problem) for it in stoker.verify_state().findings}

    assert found >= {(*stack, *finding) for stack, finding in zip(harmed, HARMS.values(), strict=True)}
    assert (None, gone[1], "events", "its stack is missing") in found
    assert good not in {it[:2] for it in found}
    assert rows(state) == before


@pytest.mark.parametrize("frozen", FORMATS, ids=lambda it: it.name)
def test_a_state_of_any_format_is_verified_as_it_is(frozen, state, tmp_path):
    thaw(frozen, state, tmp_path)
    before = contents(state)

    with Stoker(state=state) as stoker:
        verified = stoker.verify_state()

    sealed = [table for name, table in rows(state).items() if layouts()[name].is_sealed]
    assert (verified.records, verified.findings) == (sum(map(len, sealed)), ())
    assert contents(state) == before


def test_every_table_of_records_declares_their_class():
    sealed = {it.name for it in layouts().values() if it.is_sealed}
    assert sealed == {*tables.KINDS, tables.SHARED_VALUES.name}


@sqlite_only
def test_memory_does_not_grow_with_the_state(stoker, state, tmp_path):
    Stack(stoker, tmp_path).apply(hot({"x": dummy()}))
    peaks = []
    for doublings in (7, 2):
        for _ in range(doublings):
            sql(state, "INSERT INTO events (root, stack, time, body) SELECT root, stack, time, body FROM events")
        tracemalloc.start()
        stoker.verify_state()
        stoker.copy_state(tmp_path / f"{doublings}.db")
        stoker.rotate_key(tmp_path / f"{doublings}.key")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
