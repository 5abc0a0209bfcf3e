"""Moves that are reviewed with their plan, and undone by going back."""

import json

import pytest

from stoker import InputError, OperationFailed
from tests.support import actions, dummy, group, hot, ref, res, server, volume

UNIT = {"unit.yaml": hot({"data": volume()})}
BEFORE, AFTER = hot({"data": volume()}), hot({"pool": group(1, res("unit.yaml"))})


@pytest.fixture
def moves(tmp_path):
    def write(*pairs, text=None):
        (file := tmp_path / "moves.yaml").write_text(
            text or json.dumps({"moves": [{"from": a, "to": b} for a, b in pairs]})
        )
        return file

    return write


def test_the_same_file_works_again_and_going_back_undoes_it(stack, stoker, moves, tmp_path):
    stack.apply(BEFORE)
    data, file = stack.ids()["data"], moves(("data", "pool/0/data"), ("nothing", "nowhere"))
    assert "{from: data, to: pool/0/data}" in stack.plan(AFTER, UNIT).warnings[0].hint

    stoker.save_plan(plan := stack.plan(AFTER, UNIT, moves=file, max_disruption="none"), tmp_path / "plan.json")
    assert [(it.old, it.new) for it in plan.moves] == [("data", "pool/0/data")]
    assert stack.ids() == {"data": data}
    stoker.apply(stoker.load_plan(stack.name, tmp_path / "plan.json"))

    assert stack.ids()["pool/0/data"] == data
    assert not stack.apply(AFTER, UNIT, moves=file).changed
    stack.apply(revision=1, max_disruption="none")
    assert stack.ids() == {"data": data}
    stack.apply(revision=2, max_disruption="none")
    assert stack.ids()["pool/0/data"] == data


def test_going_back_undoes_a_move_by_hand_and_deletes_what_has_taken_the_old_path(stack, stoker):
    stack.apply(BEFORE)
    data = stack.ids()["data"]
    stoker.move(stack.name, "data", "old")
    stack.apply(hot({"old": volume(), "data": volume(size=2)}))

    assert actions(stack.apply(revision=1)) == {"data.later": "delete"}
    assert stack.ids() == {"data": data}


@pytest.mark.parametrize("is_new", [False, True])
def test_an_exchange_is_made_once(stack, moves, is_new):
    file = moves(("a", "spare"), ("b", "a"), ("spare", "b"))
    if not is_new:
        stack.apply(hot({"a": volume(size=1), "b": volume(size=2)}))
    exchanged = hot({"a": volume(size=2), "b": volume(size=1)})
    stack.apply(exchanged, moves=file, max_disruption="none")

    assert not stack.plan(exchanged, moves=file).changed


def test_a_failed_apply_goes_on_without_the_file(stack, moves):
    stack.apply(hot({"data": volume(), "host": server()}))
    ids = stack.ids()
    gate = dummy(fail={"get_param": "fail"}, value=ref("disk"))
    wanted = hot({"disk": volume(), "host": server(), "gate": gate}, parameters={"fail": {"type": "boolean"}})
    with pytest.raises(InputError, match="without a rollback"):
        stack.apply(wanted, parameters={"fail": True}, moves=moves(("data", "disk")), rollback=True)
    with pytest.raises(OperationFailed):
        stack.apply(wanted, parameters={"fail": True}, moves=moves(("data", "disk")))

    stack.apply(parameters={"fail": False})

    assert stack.ids()["disk"] == ids["data"]


def test_a_kept_server_goes_back_across_a_move(stack, moves):
    stack.apply(hot({"web": server(user_data="a")}))
    before = stack.ids()
    stack.apply(hot({"app": server(user_data="b")}), moves=moves(("web", "app")), keep_old=3600)

    stack.apply(revision=1)

    assert stack.ids() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("moves:\n  - {from: data, to: disk}\n", "moves.yaml:2: the template still has data, and lacks disk"),
        ("moves:\n  - {from: data}\n", "moves.yaml:2: a move must have 'from' and 'to'"),
        ("moves:\n  - {from: data, to: a//b}\n", "moves.yaml:2: 'from' and 'to' must each be a path"),
        ("moves: {from: data, to: disk}\n", "'moves' must be a list"),
        ("moves: [{from: a, to: b}]\nmoves: []\n", "moves.yaml:2: .*'moves'"),
        ("move: []\n", "no section 'move'"),
        ("- {from: data, to: disk}\n", "must be a map"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(stack, moves, text, cause):
    stack.apply(BEFORE)

    with pytest.raises(InputError, match=cause):
        stack.plan(BEFORE, moves=moves(text=text))


@pytest.mark.parametrize("first", [{"a": volume()}, {"a": volume(), "b": volume(size=2)}])
def test_a_kept_copy_goes_back_to_its_own_path(stack, moves, first):
    stack.apply(hot(first))
    before = stack.ids()
    stack.apply(hot({"a": volume()}), keep_old=3600)
    stack.apply(hot({"b": volume()}), moves=moves(("a", "b")))
    stack.apply(hot({}) if len(first) == 1 else None, keep_old=3600)

    stack.apply(revision=1)

    assert stack.ids() == before


@pytest.mark.parametrize(
    ("entry", "doubt"), [(("data", "dsik"), "Did you mean 'disk'"), (("dta", "disk"), "passed over")]
)
def test_a_mistyped_entry_gets_a_warning(stack, moves, entry, doubt):
    stack.apply(BEFORE)

    assert doubt in str(stack.plan(hot({"disk": volume()}), moves=moves(entry)).warnings[-1])
