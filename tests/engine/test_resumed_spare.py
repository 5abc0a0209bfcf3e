"""A roll that goes on with a half-made spare deletes all of it at the end, and its plan shows that."""

import pytest

from stoker import OperationFailed
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.within_plan import approval_of, beyond_approval
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.model.changes import Action, Change
from stoker.model.records import Root
from tests.support import actions, change, dummy, group, hot, res, volume

FLEET = hot({"g": {**group(1, res("unit.yaml")), "update_policy": {"rolling_update": {"min_in_service": 1}}}})


def unit(value, **more):
    return {"unit.yaml": hot({"disk": volume(), "work": {**dummy(value=value, **more), "depends_on": "disk"}})}


def test_what_a_spare_already_has_is_planned_as_a_delete_and_not_as_unchanged(stack, cloud):
    stack.apply(FLEET, unit("a"))
    with pytest.raises(OperationFailed):
        stack.apply(FLEET, unit("b", fail=True))
    assert len(cloud.list("volume")) == 2

    plan = stack.apply(FLEET, unit("c"))

    assert len(cloud.list("volume")) == 1
    assert actions(plan).get("g/1/disk") == "delete"
    assert (change(plan, "g/1/disk").temporary, change(plan, "g/1/disk").disruption) == (True, "data-loss")


@pytest.mark.parametrize("temporary", [True, False])
def test_an_approved_update_covers_the_delete_that_follows_only_in_a_spare(temporary):
    def plan_to(action):
        return ExecutionPlan(changes={"g/1/nic": Change("g/1/nic", "", action, temporary=temporary)})

    ledger = Ledger(Root(id="", project="", name="", cloud=""))

    problems = beyond_approval(approval_of(plan_to(Action.UPDATE)), plan_to(Action.DELETE), ledger, Options())

    assert bool(problems) != temporary
