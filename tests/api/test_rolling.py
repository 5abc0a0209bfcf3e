"""Rolling updates, as a server's callers see them."""

import pytest

from tests.api.driver import eventually
from tests.api.test_concurrency import release
from tests.support import attr, dummy, group, hot, moved, outputs, param, res


def unit(edition, **more):
    resources = {
        "key": res("OS::Heat::RandomString"),
        "work": dummy(value={"list_join": [" ", [edition, param("label")]]}, **more),
        "inner": group(1, dummy()),
    }
    return hot(resources, parameters={"label": {"type": "string"}}, outputs=outputs(work=attr("work", "output")))


def fleet(label, file="unit.yaml", **policy):
    units = {**group(3, res(file, label=label)), "update_policy": {"rolling_update": policy}}
    return hot({"units": units, "after": {**dummy(value=label), "depends_on": "units"}})


def pauses(stack):
    return [it for it in stack.events() if it.resource_status_reason.startswith("pausing")]


def work(stack):
    return [stack.nested(f"units/{name}").outputs()["work"] for name in "012"]


@pytest.fixture
def paused(stack):
    """A roll, after its first batch."""
    stack.create(fleet("a"), {"unit.yaml": unit("old")})
    stack.begin_update(fleet("b", pause_time=1000), {"unit.yaml": unit("new")})
    eventually(lambda: pauses(stack))
    return stack


def test_a_member_shows_its_old_template_until_its_turn(paused, heat):
    templates = [heat.stacks.template(paused.nested(f"units/{name}").id) for name in "012"]
    statuses = paused.statuses()

    assert templates == [unit("old"), unit("old"), unit("new")]
    assert [statuses[f"units/{name}/inner"] for name in "12"] == ["CREATE_COMPLETE", "UPDATE_COMPLETE"]
    assert statuses["units"] == "UPDATE_IN_PROGRESS"


def test_a_member_that_is_healed_during_a_roll_keeps_its_old_files_until_its_turn(paused, heat):
    before = paused.ids()
    paused.mark("units/0/key")

    paused.nested("units/0").update()

    assert moved(before, paused.ids()) == {"units/0/key"}
    eventually(lambda: len(pauses(paused)) == 2)
    assert work(paused) == ["old a", "old a", "new b"]
    assert (paused.status(), paused.statuses()["after"]) == ("UPDATE_IN_PROGRESS", "CREATE_COMPLETE")
    paused.update(fleet("b"), {"unit.yaml": unit("new")})
    assert work(paused) == ["new b"] * 3
    assert heat.stacks.template(paused.nested("units/0").id) == unit("new")


def test_a_heal_during_an_update_does_not_cost_that_its_rollback(stack):
    stack.create(fleet("a"), {"unit.yaml": unit("old")})
    hooked = {"resource_registry": {"resources": {"units": {"hooks": "pre-update"}}}}
    stack.begin_update(fleet("b"), {"unit.yaml": unit("new", fail=True)}, environment=hooked, disable_rollback=False)
    eventually(lambda: any("paused" in it.resource_status_reason for it in stack.events()))
    stack.mark("units/0/key")
    stack.nested("units/0").update()
    key = stack.ids()["units/0/key"]

    release(stack, "units")

    assert work(stack.wait("ROLLBACK_COMPLETE")) == ["old a"] * 3
    assert stack.ids()["units/0/key"] == key


@pytest.mark.parametrize("file", ["unit.yaml", "other.yaml"])
def test_a_member_that_is_healed_after_a_failed_roll_keeps_its_old_files(stack, heat, file):
    stack.create(fleet("a"), {"unit.yaml": unit("old")})
    stack.update(fleet("b", file), {file: unit("new", fail=True)}, expect="UPDATE_FAILED")
    before, member = stack.ids(), stack.nested("units/0")
    stack.mark("units/0/work")

    member.update()

    assert "units/0/work" in moved(before, stack.ids())
    assert (member.outputs()["work"], heat.stacks.template(member.id)) == ("old a", unit("old"))


def test_a_cancel_ends_the_pause_and_rolls_back(paused):
    paused.act("cancel_update", expect="ROLLBACK_COMPLETE")

    assert work(paused) == ["old a"] * 3


def test_a_roll_outlasts_a_restart_and_so_does_its_pause(paused, served, clock):
    served.restart()

    assert eventually(lambda: pauses(paused)[1:])[0].resource_status_reason.endswith("batch 1 of 2")
    assert work(paused) == ["old a", "old a", "new b"]
