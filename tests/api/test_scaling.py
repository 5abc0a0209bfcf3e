"""A scaling policy resizes its group when it is signalled, and moves nothing else."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from heatclient import exc

from tests.api.driver import eventually
from tests.api.test_concurrency import release
from tests.support import attr, dummy, group, hot, moved, outputs, port, ref, res


def policy(amount, kind="change_in_capacity", **more):
    settings = {"adjustment_type": kind, "scaling_adjustment": amount, **more}
    return res("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **settings)


def scalable(size=2, member=None, settings=None, **more):
    bounds = {"min_size": 1, "max_size": 30, "desired_capacity": size, **(settings or {})}
    scaling = res("OS::Heat::AutoScalingGroup", resource=member or dummy(), **bounds)
    shown = outputs(size=attr("group", "current_size"), alarm=attr("policy", "alarm_url"))
    return hot({"group": scaling, **more}, outputs=shown)


def signalled(stack, name="policy"):
    """The size once the signal has had its effect."""
    stack.signal(name, None)
    eventually(lambda: not stack.nested("group").status().endswith("IN_PROGRESS"))
    return stack.outputs()["size"]


PERCENT = "percent_change_in_capacity"


@pytest.mark.parametrize(
    ("size", "adjustment", "after"),
    [
        (2, policy(3), 5),
        (2, policy(-5), 1),
        (2, policy(99, "exact_capacity"), 30),
        (4, policy("3", "exact_capacity"), 3),
        (10, policy(25, PERCENT), 12),
        (10, policy(-25, PERCENT), 8),
        (10, policy(1, PERCENT), 11),
        (10, policy(-1, PERCENT), 9),
        (10, policy(10, PERCENT, min_adjustment_step=4), 14),
        (10, policy(0, PERCENT), 10),
    ],
)
def test_each_kind_of_adjustment_stays_within_the_bounds(stack, size, adjustment, after):
    assert signalled(stack.create(scalable(size, policy=adjustment))) == after


@pytest.mark.lab
def test_a_webhook_adds_a_member_that_readers_see_and_an_unchanged_update_keeps(stack):
    roster = res("OS::Heat::Value", value=attr("group", "refs"))
    before = stack.create(scalable(1, port(), policy=policy(1), roster=roster)).ids()

    assert requests.post(stack.outputs()["alarm"], json={"current": "alarm"}, timeout=60).status_code == 200
    eventually(lambda: any(it.resource_status == "SIGNAL_COMPLETE" for it in stack.events()))

    grown = stack.ids()
    [added] = moved(before, grown)
    assert grown[added] in stack.heat.resources.get(stack.id, "roster").attributes["value"]
    assert stack.update().ids() == grown
    assert stack.update(scalable(3, port(), policy=policy(1), roster=roster)).outputs()["size"] == 3


def test_scaling_leaves_the_roots_status_and_the_other_members_alone(stack):
    before = stack.create(scalable(2, port(replacement_policy="REPLACE_ALWAYS"), policy=policy(1))).ids()

    signalled(stack)

    assert before.items() < stack.ids().items()
    assert stack.status() == "CREATE_COMPLETE"


def test_a_group_that_shrinks_loses_its_failed_members_first(stack, cloud):
    before = stack.create(scalable(4, port(), policy=policy(2, "exact_capacity"))).ids()
    *_, newest = sorted(
        stack.resources().values(), key=lambda it: (it.resource_type != "OS::Neutron::Port", it.creation_time)
    )[:4]
    cloud.delete("port", newest.physical_resource_id)
    stack.act("check", "CHECK_FAILED")

    assert signalled(stack) == 2

    assert stack.ids().items() < before.items()
    assert f"group/{newest.resource_name}" not in stack.ids()


def test_a_signal_is_dropped_until_the_cooldown_ends(stack, clock, heat):
    stack.create(scalable(settings={"cooldown": 1000}, policy=policy(1), quick=policy(1, cooldown=100)))
    assert signalled(stack) == 2

    clock.skip(1001)
    assert [signalled(stack, "quick"), signalled(stack, "quick")] == [3, 3]
    metadata = heat.resources.metadata(stack.id, "group")
    assert (list(metadata["cooldown_end"].values()), metadata["scaling_in_progress"]) == (
        ["change_in_capacity : 1"],
        False,
    )

    clock.skip(101)
    assert [signalled(stack), signalled(stack, "quick")] == [4, 4]


def test_of_signals_that_come_together_one_is_obeyed(stack):
    alarm = stack.create(scalable(policy=policy(1, cooldown=1000))).outputs()["alarm"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: requests.post(alarm, timeout=60).status_code, range(8))) == {200}

    assert signalled(stack) == 3


def test_a_scaling_that_fails_is_told_and_can_be_tried_again(stack, sandbox):
    stack.create(scalable(1, port(), policy=policy(1, cooldown=1000)))
    sandbox.set_quota("port", 0)
    signalled(stack)
    assert stack.events(resource_name="policy")[-1].resource_status == "SIGNAL_FAILED"

    sandbox.set_quota("port", None)

    assert signalled(stack) == 2
    assert set(stack.nested("group").statuses().values()) == {"CREATE_COMPLETE"}


def test_a_resize_leaves_members_on_their_old_files_after_an_update_that_failed_elsewhere(stack):
    def template(fail):
        fleet = scalable(1, res("unit.yaml"), policy=policy(1), gate=dummy(fail=fail))
        fleet["resources"]["group"]["depends_on"] = "gate"
        return fleet

    before = stack.create(template(False), {"unit.yaml": hot({"old": port()})}).ids()
    stack.update(template(True), {"unit.yaml": hot({"new": port()})}, expect="UPDATE_FAILED")

    assert signalled(stack) == 2
    assert before.items() < stack.ids().items()


def test_a_resize_during_a_members_heal_leaves_the_other_members_alone(stack):
    unit = hot({"port": port(replacement_policy="REPLACE_ALWAYS"), "gate": dummy()})
    hooked = {"resource_registry": {"resources": {"group": {"*": {"gate": {"hooks": "pre-update"}}}}}}
    stack.create(scalable(2, res("unit.yaml"), policy=policy(1)), {"unit.yaml": unit}, environment=hooked)
    before = stack.ids()
    healed, other = (path for path in before if path.count("/") == 1)
    stack.nested(healed).begin_update()

    stack.signal("policy", None)
    eventually(lambda: len(stack.ids()) > len(before))
    release(stack.nested(healed), "gate")

    stack.nested("group").wait("UPDATE_COMPLETE")
    assert (stack.outputs()["size"], stack.ids()[f"{other}/port"]) == (3, before[f"{other}/port"])


def test_a_policy_in_a_member_scales_its_own_group_and_a_rollback_keeps_that(stack):
    def template(fail):
        units = {"units": group(2, res("unit.yaml")), "gate": dummy(fail=fail)}
        return hot(units, outputs=outputs(sizes=attr("units", "size")))

    files = {"unit.yaml": scalable(1, policy=policy(1))}
    signalled(stack.create(template(False), files).nested("units/1"))

    stack.update(template(True), files, disable_rollback=False, expect="ROLLBACK_COMPLETE")

    assert stack.outputs()["sizes"] == [1, 2]


def test_a_roll_takes_what_a_signal_added_and_begins_with_no_pause(stack):
    settings = {"rolling_updates": {"pause_time": 30}}
    signalled(stack.create(scalable(1, dummy(value="a"), settings, policy=policy(1))))

    stack.update(scalable(1, dummy(value="b"), settings, policy=policy(1)))

    said = [it.resource_status_reason for it in stack.events() if "batch" in it.resource_status_reason]
    assert said == ["batch 1 of 2", "pausing for 30 s before batch 2 of 2", "batch 2 of 2"]


def test_a_suspended_stack_is_not_scaled(stack):
    stack.create(scalable(policy=policy(1))).act("suspend")

    with pytest.raises(exc.HTTPBadRequest, match="Signal resource during SUSPEND is not supported"):
        stack.signal("policy", None)
    assert stack.events()[-1].resource_status_reason == "Cannot signal resource during SUSPEND"
    assert signalled(stack.act("resume")) == 3


def test_a_policy_that_makes_no_sense_is_refused(stack):
    with pytest.raises(exc.HTTPBadRequest, match="min_adjustment_step needs"):
        stack.begin_create(scalable(policy=policy(1, min_adjustment_step=2)))
    stack.create(hot({"group": dummy(), "policy": policy(1)}))
    with pytest.raises(exc.HTTPNotFound, match="names no scaling group"):
        stack.signal("policy", None)
