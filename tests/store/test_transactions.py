"""What the engine and the doors take for granted of a store, however many processes share it."""

from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

from stoker.model.guests import Config, Signal
from stoker.model.records import Event, Mark, Progress, Root, Verb
from stoker.store import Batch, Projects, Store, StoreError
from tests.store.kit import at_once, sql

ROOT = Root(id="one", project="ours", name="web", cloud="sandbox")
ODD_TEXTS = ["a\0b", "a\0c", "\ud800", "é", "#1", "%s", "", "".join(map(str, range(3000)))]


@pytest.fixture
def open_store(state, key):
    """Each has its own connections, as another process would."""
    with ExitStack() as opened:
        yield lambda key=key: opened.enter_context(closing(Store(state, key)))


@pytest.fixture
def store(open_store):
    return open_store()


def batch_of(*records, events=()):
    return Batch(None, {(type(record), record.key): record for record in records}, list(events))


def signal(key, serial):
    return Signal(key=key, copy="handle", id=key, serial=serial, numbered=False, failed=False, reason="", data=None)


def test_writers_of_one_root_take_turns(store, open_store):
    root, stores = store.take(ROOT), [open_store() for _ in range(4)]

    def send(number):
        for turn in range(10):
            with stores[number].writing(root) as rows:
                serial = rows.root()[1] + 1
                event = Event(0, root.id, "handle", "", None, Verb.SIGNAL, Progress.COMPLETE, str(serial))
                rows.write(batch_of(signal(f"{number}/{turn}", serial), events=[event]))

    assert at_once(send, 4) == [None] * 4
    with store.reading(root) as rows:
        assert [it.serial for it in rows.records(Signal)] == list(range(2, 42))
        assert [it.serial for it in rows.newer(Signal, 39)] == [40, 41]
    assert [int(event.reason) for _, event in store.events(root)] == list(range(2, 42))


def test_a_reader_sees_one_moment(store, open_store):
    root = store.take(ROOT)

    with store.reading(root) as rows:
        revision = rows.root()[1]
        open_store().write(root, batch_of(Mark("late")))

        assert (rows.root()[1], rows.records(Mark)) == (revision, [])
    assert store.load(root, Mark)[1] == [Mark("late")]


def test_of_those_who_make_a_state_and_one_name_at_once_one_gets_the_name(open_store):
    stores = [open_store() for _ in range(4)]

    outcomes = at_once(lambda number: stores[number].take(replace(ROOT, id=str(number))), 4)

    assert stores[0].roots(Projects.ALL) == [it for it in outcomes if isinstance(it, Root)]
    assert sum("another command has changed" in str(it) for it in outcomes) == 3


def test_machines_that_make_a_state_at_once_make_one_key(open_store, tmp_path):
    stores = [open_store(tmp_path / f"{number}.key") for number in range(4)]

    outcomes = at_once(lambda number: stores[number].prepare(), 4)

    assert [file.stem for file in tmp_path.glob("*.key")] == [str(outcomes.index(None))]
    assert sum("is missing" in str(it) for it in outcomes) == 3


def test_one_runner_takes_a_root_and_the_older_one_writes_nothing(store, open_store):
    older, stores = store.take(ROOT), [open_store() for _ in range(3)]

    outcomes = at_once(lambda number: stores[number].take(older), 3)

    assert [it.epoch for it in outcomes if not isinstance(it, StoreError)] == [2]
    with pytest.raises(StoreError, match="another command"):
        store.write(older, batch_of(Mark("stale")))
    assert store.load(older, Mark)[1] == []


def test_another_project_sees_and_changes_nothing(store):
    store.write(root := store.take(ROOT), batch_of(Mark("ours")))
    theirs = replace(root, project="theirs")

    assert store.load(theirs)[1] == store.roots("theirs") == []
    with pytest.raises(StoreError):
        store.write(theirs, batch_of(Mark("theirs")))


def test_any_text_finds_its_own_record_and_no_other(store):
    configs = [Config(key=text, name=None, group="", body="", created=0) for text in ODD_TEXTS]
    store.write(store.shelf("ours"), batch_of(*configs))

    assert [store.config("ours", text) for text in ODD_TEXTS] == configs
    for text in ODD_TEXTS:
        assert (store.named(text, text), store.root_of(text, text), store.nested_id(text, text)) == ([], None, None)


def test_names_are_listed_by_their_bytes(store):
    names = ["b", "B", "a_b", "a-c", "ab"]
    for name in names:
        store.take(replace(ROOT, id=name, name=name))

    assert [root.name for root in store.roots("ours")] == sorted(names)


def test_numbers_pass_32_bits(store, state):
    root = store.take(ROOT)
    sql(state, f"UPDATE roots SET epoch = {2**40}, revision = {2**40}")
    root = store.take(replace(root, epoch=2**40))
    store.write(root, batch_of(signal("late", 2**40)))

    with store.reading(root) as rows:
        assert (rows.root()[1], len(rows.newer(Signal, 2**39))) == (2**40 + 2, 1)
    assert list(store.events(root, past=2**62)) == []


def test_a_commit_may_have_more_values_than_a_statement_can(store):
    root, marks = store.take(ROOT), [Mark(f"{number:05}") for number in range(22_000)]

    store.write(root, batch_of(*marks))

    with store.reading(root) as rows:
        assert rows.tally(Mark)[0] == len(marks)
