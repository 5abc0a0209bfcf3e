"""Ids are stable."""

import pytest

from stoker import OperationFailed
from tests.support import actions, dummy, hot, moved, param, port, ref, res, server

PARAMETERS = {"label": {"type": "string", "default": "a"}, "fail": {"type": "boolean", "default": False}}
LIGHT = {"unit.yaml": hot({"work": dummy(value=param("label"), fail=param("fail"))}, parameters=PARAMETERS)}
REAL = {
    "unit.yaml": hot(
        {
            "nic": port(),
            "host": server(networks=[{"port": ref("nic")}], metadata={"label": param("label")}),
            "work": dummy(value=ref("host"), fail=param("fail")),
        },
        parameters=PARAMETERS,
    )
}


def scaled(size=2, file="unit.yaml", **unit):
    member = res(file, **unit)
    return hot(
        {"g": res("OS::Heat::AutoScalingGroup", min_size=1, max_size=20, desired_capacity=size, resource=member)}
    )


def nested_ids(stack):
    return {it.path: it.id for it in stack.show().resources if it.holder}


def units(stack):
    return [path for path in stack.ids() if path.count("/") == 1]


@pytest.mark.lab
def test_three_nested_stacks_survive_an_update_a_failure_its_retry_and_a_heal(stack):
    stack.apply(scaled(), REAL)
    before = stack.ids()
    assert len(set(nested_ids(stack).values())) == 3

    stack.apply(scaled(label="b"), REAL)
    assert stack.ids() == before
    with pytest.raises(OperationFailed):
        stack.apply(scaled(label="c", fail=True), REAL)
    assert stack.ids() == before
    stack.apply(scaled(label="c"), REAL)
    assert stack.ids() == before

    host = f"{units(stack)[0]}/host"
    stack.heal(host)
    assert moved(before, stack.ids()) == {host}


def test_the_stacks_of_a_failed_create_survive_its_retry(stack):
    with pytest.raises(OperationFailed):
        stack.apply(scaled(fail=True), LIGHT)
    before = nested_ids(stack)

    stack.apply(scaled(), LIGHT)

    assert nested_ids(stack) == before
    assert {it.status.rpartition("_")[2] for it in stack.show().resources} == {"COMPLETE"}


@pytest.mark.lab
def test_marking_a_unit_or_the_group_replaces_what_is_under_it(stack):
    stack.apply(scaled(), LIGHT)
    before, unit = stack.ids(), units(stack)[0]

    plan = stack.heal(unit)
    assert moved(before, stack.ids()) == {unit, f"{unit}/work"} == set(actions(plan))

    before = stack.ids()
    plan = stack.heal("g")
    assert set(stack.ids().values()).isdisjoint(before.values())
    assert set(actions(plan)) == moved(before, stack.ids())


@pytest.mark.lab
def test_shrinking_from_eleven_to_eight_keeps_eight_of_the_same_units(stack):
    stack.apply(scaled(11), LIGHT)
    before = stack.ids()

    stack.apply(scaled(8), LIGHT)

    assert len(units(stack)) == 8
    assert stack.ids().items() < before.items()


def test_one_template_file_for_another_is_no_change_of_type(stack):
    stack.apply(scaled(), LIGHT)
    before = stack.ids()

    stack.apply(scaled(file="other.yaml"), {"other.yaml": LIGHT["unit.yaml"]})

    assert stack.ids() == before


def test_a_plan_names_the_members_that_a_later_apply_makes(stack):
    planned = [it.path for it in stack.plan(scaled(3), LIGHT).changes]

    stack.apply(scaled(3), LIGHT)

    assert list(stack.ids()) == planned


@pytest.mark.parametrize("size", [1, 5])
def test_a_rollback_returns_to_the_same_members(stack, size):
    stack.apply(scaled(3), LIGHT)
    before = stack.ids()
    template = scaled(size)
    template["resources"]["gate"] = {**dummy(fail=True), "depends_on": "g"}

    with pytest.raises(OperationFailed):
        stack.apply(template, LIGHT, rollback=True)

    assert stack.ids() == before
    assert actions(stack.plan()) == {}
