"""Who changed what, and the revisions that one can read and go back to."""

import getpass
import sqlite3
from contextlib import closing

import pytest

from stoker import InputError, OperationFailed, Source
from tests.support import actions, attr, dummy, group, hot, outputs, param, ref, res, server, volume

PARAMETERS = {"value": {"type": "string", "default": "one"}, "secret": {"type": "string", "hidden": True}}
SIMPLE = hot(
    {"thing": dummy(value=param("value")), "locked": dummy(value=param("secret"))},
    parameters=PARAMETERS,
    outputs=outputs(secret=attr("locked", "output")),
)


def rows(stack, **options):
    return [(it.revision, it.verb, it.status) for it in stack.stoker.history(stack.name, **options)]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_every_operation_is_recorded_with_its_revision_and_outcome(stack, stoker):
    pool = group(1, dummy())
    stoker.apply(stack.plan(hot({"a": dummy(), "pool": pool})), message="first")
    with pytest.raises(OperationFailed):
        stack.apply(hot({"a": dummy(value="x"), "b": dummy(fail=True), "pool": pool}), rollback=True)
    stoker.apply(stoker.plan_scale(stack.name, "pool", 2))
    stack.mark("a")
    stack.heal()
    stack.apply(hot({"pool": pool}))
    stack.apply(hot({"a": dummy(), "pool": pool}))
    stack.destroy()

    assert rows(stack) == [
        (1, "CREATE", "CREATE_COMPLETE"),
        (2, "UPDATE", "ROLLBACK_COMPLETE"),
        (1, "SCALE", "UPDATE_COMPLETE"),
        (1, "MARK", "MARK_COMPLETE"),
        (1, "HEAL", "UPDATE_COMPLETE"),
        (3, "UPDATE", "UPDATE_COMPLETE"),
        (1, "UPDATE", "UPDATE_COMPLETE"),
        (1, "DELETE", "DELETE_COMPLETE"),
    ]
    first, failed, *_, dropped, _, _ = stoker.history(stack.name)
    assert (first.user, first.message, first.counts) == (getpass.getuser(), "first", {"create": 3})
    assert "b" in failed.reason
    assert "b" not in failed.changes
    assert dropped.changes == {"a": "delete"}
    assert rows(stack, limit=1) == [(1, "DELETE", "DELETE_COMPLETE")]


def test_events_name_their_operation(stack, stoker):
    stack.apply(hot({"a": dummy()}))
    stoker.move(stack.name, "a", "b")
    stack.apply(hot({"b": dummy(value="x")}))

    named = dict.fromkeys(event.operation for event in stoker.events(stack.name))

    assert list(named) == [it.id for it in stoker.history(stack.name)]


def test_the_same_files_from_another_checkout_are_the_same_revision(stack, tmp_path):
    given = hot({"unit": res("parts/unit.yaml")}), {"parts/unit.yaml": hot({"a": dummy()})}
    stack.apply(*given)
    stack.folder = tmp_path / "elsewhere"
    stack.apply(*given)

    assert [revision for revision, _, _ in rows(stack)] == [1, 1]


def test_a_diff_has_files_and_parameters_and_no_secret(stack, stoker):
    stack.apply(SIMPLE, environment={"parameters": {"secret": "hunter2"}})
    edited = SIMPLE | {"resources": SIMPLE["resources"] | {"more": dummy()}}
    stack.apply(edited, parameters={"value": "two"}, environment={"parameters": {"secret": "swordfish"}})

    found = stoker.diff(stack.name, 1)

    changed = [(it.property, it.old, it.new) for it in found.parameters]
    assert changed == [("value", "one", "two"), ("secret", "******", "******")]
    assert list(found.files) == ["top.yaml"]
    assert "+  more:" in found.files["top.yaml"]
    with pytest.raises(InputError, match="no revision 3"):
        stoker.diff(stack.name, 1, 3)


def test_a_written_input_applies_as_it_is_and_keeps_the_secrets(stack, stoker, tmp_path):
    (outside := tmp_path / "far away.sh").write_text("#!/bin/sh\n")
    unit = hot({"a": dummy(value={"get_file": "../run.sh"}), "b": dummy(value={"get_file": outside.as_uri()})})
    template = SIMPLE | {"resources": SIMPLE["resources"] | {"pool": group(2, res("My::Unit"))}}
    environment = {"resource_registry": {"My::Unit": "parts/unit.yaml"}}
    stack.apply(template, {"parts/unit.yaml": unit, "run.sh": "true"}, {"secret": "hunter2"}, environment)
    outside.unlink()

    source = stoker.write_input(stack.name, out := tmp_path / "out")

    assert not any("hunter2" in file.read_text() for file in out.rglob("*") if file.is_file())
    stoker.apply(plan := stoker.plan(stack.name, source))
    assert not plan.changed
    assert stack.outputs() == {"secret": "hunter2"}
    with pytest.raises(InputError, match="not empty"):
        stoker.write_input(stack.name, out)


def test_going_back_is_a_plan_like_any_other(stack, stoker):
    stack.apply(hot({"a": dummy(value="one")}))
    stack.apply(hot({"a": dummy(value="two"), "data": volume()}))

    with pytest.raises(InputError, match="max-disruption"):
        stack.plan(revision=1, max_disruption="restart")
    with pytest.raises(InputError, match="has its own template"):
        stack.plan(hot({}), revision=1)
    assert actions(stack.apply(revision=1)) == {"a": "update", "data": "delete"}


def test_a_file_is_stored_once_and_a_purge_leaves_the_way_back(stack, stoker, clock, state):
    def stored():
        with closing(sqlite3.connect(state)) as database:
            sizes = (f"SELECT sum(length(body)) FROM {it}" for it in ("revisions", "shared_values", "inputs"))
            return sum(database.execute(query).fetchone()[0] for query in sizes)

    template = SIMPLE | {"description": "x" * 100_000}
    stack.apply(template, parameters={"secret": "s"})
    at_first = stored()
    for number in range(2, 12):
        stack.apply(parameters={"value": str(number)})
    assert stored() < 1.1 * at_first
    clock.skip(1000)
    stack.apply(parameters={"value": "last"})

    purged = stoker.purge(500)

    assert (purged.operations, purged.revisions) == (10, 10)
    assert [revision for revision, _, _ in rows(stack)] == [11, 12]
    with pytest.raises(InputError, match="purged"):
        stack.plan(revision=1)
    assert actions(stack.apply(revision=11)) == {"thing": "update"}


def test_a_plan_with_a_check_shows_what_it_overwrites_and_passes_over_expected_drift(stack, stoker, cloud):
    expected = {"metadata": {"stoker": {"ignore_drift": ["name"]}}}
    template = hot({"data": volume(name="a"), "host": server(name="b") | expected})
    stack.apply(template)
    ids = stack.ids()
    cloud.update("volume", ids["data"], name="by hand")
    cloud.update("server", ids["host"], name="by hand")
    assert (stack.plan().changed, stack.plan().checked) == (False, None)

    plan = stack.apply(check=True)

    assert actions(plan) == {"data": "update"}
    assert ["overwrites what was changed by hand in data: name" in str(it) for it in plan.warnings] == [True]
    assert [cloud.get("volume", ids["data"])["name"], cloud.get("server", ids["host"])["name"]] == ["a", "by hand"]
    assert stack.plan().checked == plan.checked
    assert stack.check() == {}
    with pytest.raises(InputError, match="Did you mean 'name'"):
        stack.plan(hot({"data": volume() | {"metadata": {"stoker": {"ignore_drift": ["nmae"]}}}}))


def test_all_stacks_are_checked_and_watched(stack, stoker, cloud):
    stack.apply(hot({"net": res("OS::Neutron::Net"), "copy": dummy(value=ref("net"))}))
    stoker.apply(stoker.plan("other", Source(stack.folder / "top.yaml")))
    cloud.delete("network", stack.ids()["net"])

    assert {it.stack: len(it.findings) for it in stoker.check_all()} == {"other": 0, stack.name: 1}
    decisions = []
    assert next(stoker.watch(None, interval=1, on_decision=decisions.append))
    assert {(it.stack, it.decision) for it in decisions} == {(stack.name, "healing"), (stack.name, "healed")}
    stoker.apply(stoker.plan_destroy("other"))


def test_what_any_revision_hides_is_masked_in_all(stack, stoker, tmp_path):
    for declared in ({"secret": {"type": "string"}}, PARAMETERS):
        stack.apply(hot({}, parameters=declared), parameters={"secret": "hunter2"})
    stack.apply(hot({}))

    source = stoker.write_input(stack.name, tmp_path / "out", revision=1)

    assert "hunter2" not in source.environments[0].read_text()
    assert [it.old for it in stoker.diff(stack.name, 1).parameters] == ["******"]
