"""A group's members change in batches."""

import signal

import pytest

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import (
    actions,
    attr,
    change,
    dummy,
    group,
    hot,
    moved,
    outputs,
    param,
    port,
    ref,
    res,
    server,
    volume,
)


def rolling(count, member, **policy):
    return {**group(count, member), "update_policy": {"rolling_update": policy}}


def fleet(count, member, **policy):
    return hot({"g": rolling(count, member, **policy)}, outputs=outputs(members=attr("g", "refs_map")))


def slow(value, **more):
    return dummy(value=value, wait_secs=0.01, **more)


def batches(plan, path="g"):
    roll = change(plan, path).roll
    return roll and [" ".join(names) for names in roll.batches]


def applied(stack, plan, **options):
    events = []
    stack.stoker.apply(plan, on_event=events.append, **options)
    return events


def waves(events, holder="g"):
    """The members that were being made or updated together."""
    found, running = [], set()
    for event in events:
        above, _, name = event.path.rpartition("/")
        if above == holder and event.verb != "DELETE":
            if event.progress == "IN_PROGRESS":
                found += [] if running else [{}]
                found[-1][name] = None
                running.add(name)
            else:
                running.discard(name)
    return [" ".join(sorted(wave, reverse=True)) for wave in found]


def pauses(events):
    return [event for event in events if event.reason.startswith("pausing")]


def test_a_resource_group_rolls_from_its_highest_member_down_with_pauses_between(stack):
    stack.apply(fleet(5, slow("a")))

    plan = stack.plan(fleet(5, slow("b"), max_batch_size=2, pause_time=30))
    events = applied(stack, plan)

    assert batches(plan) == waves(events) == ["4 3", "2 1", "0"]
    starts = [event.time for event in events if event.reason.startswith("batch")]
    assert [start - pause.time >= 30 for pause, start in zip(pauses(events), starts[1:], strict=True)] == [True, True]
    assert actions(stack.apply()) == {}


def test_a_scaling_group_rolls_oldest_first_though_it_has_no_policy(stack):
    def scaling(size, value):
        it = res("OS::Heat::AutoScalingGroup", min_size=size, max_size=5, resource=slow(value))
        return hot({"g": it}, outputs=outputs(members=attr("g", "refs")))

    stack.apply(scaling(2, "a"))
    assert batches(stack.apply(scaling(3, "a"))) is None
    names = {it: path.removeprefix("g/") for path, it in stack.ids().items()}

    plan = stack.plan(scaling(3, "b"))

    assert batches(plan) == waves(applied(stack, plan)) == [names[it] for it in stack.outputs()["members"]]


def test_marked_members_go_first_and_at_once_and_then_new_ones(stack):
    stack.apply(fleet(4, slow("a")))
    stack.mark("g/0")
    stack.mark("g/2")

    plan = stack.plan(fleet(5, slow("b")))

    assert batches(plan) == waves(applied(stack, plan)) == ["2 0", "4", "3", "1"]


def test_no_change_a_resize_and_a_heal_have_no_batches(stack, sandbox):
    policy = {"pause_time": 30, "min_in_service": 9}
    stack.apply(fleet(2, server(), **policy))

    plans = [stack.apply(), stack.apply(fleet(4, server(), **policy))]
    for path, harm in {"g/0": sandbox.delete, "g/1": sandbox.fail, "g/2": sandbox.stop, "g/3": sandbox.stop}.items():
        harm(stack.ids()[path])
    plans.append(stack.heal())

    assert [batches(plan) for plan in plans] == [None] * 3
    assert actions(plans[2]).keys() == {"g/0", "g/1", "g/2", "g/3"}


def test_an_edit_to_a_nested_file_rolls(stack):
    stack.apply(fleet(2, res("unit.yaml")), {"unit.yaml": hot({"work": slow("a")})})

    plan = stack.plan(fleet(2, res("unit.yaml")), {"unit.yaml": hot({"work": slow("b")})})

    steps = [(it.path, it.progress) for it in applied(stack, plan) if it.path.endswith("work")]
    assert steps == [(f"g/{name}/work", it) for name in "10" for it in ("IN_PROGRESS", "COMPLETE")]


def test_spares_keep_the_minimum_in_service_and_nothing_reads_them(stack):
    stack.apply(fleet(3, slow("a")))
    before, members = stack.ids(), stack.outputs()

    plan = stack.plan(fleet(3, slow("b"), max_batch_size=2, min_in_service=20))
    events = applied(stack, plan)

    assert [it.path for it in plan.changes if it.temporary] == ["g/3", "g/4"]
    assert waves(events) == ["4 3", "2 1", "0"]
    assert {it.path for it in events[-5:-1] if it.verb == "DELETE"} == {"g/3", "g/4"}
    assert (stack.ids(), stack.outputs()) == (before, members)


def test_members_that_are_dropped_serve_in_place_of_spares(stack):
    stack.apply(fleet(3, slow("a")))

    plan = stack.apply(fleet(2, slow("b"), min_in_service=2))

    assert batches(plan) == ["1", "0"]


def test_a_failed_member_that_is_dropped_is_planned_as_a_delete_and_is_no_spare(stack):
    def unit(value):
        return {"unit.yaml": hot({"disk": volume(), "work": slow(value)})}

    stack.apply(fleet(2, res("unit.yaml")), unit("a"))
    stack.mark("g/1/work")

    plan = stack.apply(fleet(1, res("unit.yaml"), min_in_service=1), unit("b"))

    assert (change(plan, "g/1/disk").action, change(plan, "g/1/disk").disruption) == ("delete", "data-loss")
    assert {it.path for it in plan.changes if it.temporary} == {"g/2", "g/2/disk", "g/2/work"}


@pytest.mark.parametrize(("policy", "disruption"), [("Delete", "data-loss"), ("Retain", "none")])
def test_the_plan_counts_the_data_in_a_half_made_member_that_serves_as_a_spare(stack, cloud, policy, disruption):
    def unit(value, **more):
        disk = {**volume(), "deletion_policy": policy}
        return {"unit.yaml": hot({"disk": disk, "work": {**slow(value, **more), "depends_on": "disk"}})}

    stack.apply(fleet(1, res("unit.yaml")), unit("a"))
    with pytest.raises(OperationFailed):
        stack.apply(fleet(1, res("unit.yaml"), min_in_service=1), unit("b", fail=True))

    disk = change(stack.apply(fleet(1, res("unit.yaml"), min_in_service=1), unit("c")), "g/1/disk")

    assert (disk.temporary, disk.disruption) == (True, disruption)
    stack.destroy()
    retained = cloud.list("volume")
    assert len(retained) == 2 * (policy == "Retain")
    for each in retained:
        cloud.delete("volume", each["id"])


def test_a_failed_batch_stops_the_roll_and_the_retry_starts_with_it(stack, cloud, sandbox):
    stack.apply(fleet(4, port(name="a")))
    before = stack.ids()
    sandbox.inject(Fault(method="PUT", path="/ports/*", skip=1, status=400))

    with pytest.raises(OperationFailed, match="g/2"):
        stack.apply(fleet(4, port(name="b"), min_in_service=4))

    assert [cloud.get("port", before[f"g/{name}"])["name"] for name in "0123"] == ["a", "a", "a", "b"]
    assert "g/4" in stack.ids()
    assert batches(stack.apply()) == ["2", "1", "0"]
    assert stack.ids() == before


def test_a_failure_elsewhere_ends_a_pause(stack):
    stack.apply(fleet(2, dummy(value="a")))
    template = fleet(2, dummy(value="b"), pause_time=3000)
    template["resources"]["bad"] = dummy(fail=True, wait_secs=1)

    with pytest.raises(OperationFailed, match="bad"):
        stack.apply(template)

    assert ("g/0", "UPDATE_IN_PROGRESS") not in stack.events()


def test_an_interrupted_roll_goes_on_from_where_it_was(stack, stoker, clock):
    stack.apply(fleet(3, dummy(value="a")))
    template = fleet(3, dummy(value="b"), pause_time=3000)

    def interrupt(event):
        if pauses([event]):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        stoker.apply(stack.plan(template), on_event=interrupt, timeout=9000)
    clock.skip(10)
    plan = stack.plan(fleet(3, dummy(value="b"), pause_time=50))
    events = applied(stack, plan)

    assert batches(plan) == ["1", "0"]
    assert 0 < float(pauses(events)[0].reason.split()[2]) <= 40
    assert [it.reason.partition("before ")[2] for it in pauses(events)] == ["batch 1 of 2", "batch 2 of 2"]


def test_pauses_that_outlast_the_time_out_fail_before_anything_changes(stack, stoker, cloud):
    stack.apply(fleet(3, port(name="a")))
    writes = cloud.writes()

    with pytest.raises(OperationFailed, match="pauses add up to 600 seconds"):
        stoker.apply(stack.plan(fleet(3, port(name="b"), pause_time=300)), timeout=600)

    assert cloud.writes() == writes


def test_a_rollback_rolls_too_and_takes_old_copies_back(stack):
    def template(value, **more):
        unit = {"work": slow(value), "host": server(user_data=value)}
        return hot({"g": rolling(3, res("unit.yaml")), **more}), {"unit.yaml": hot(unit)}

    stack.apply(*template("a"))
    before, seen = stack.ids(), len(stack.events())

    with pytest.raises(OperationFailed) as failed:
        stack.apply(*template("b", bad={**dummy(fail=True), "depends_on": "g"}), rollback=True)

    assert failed.value.rolled_back
    assert stack.ids() == before
    steps = [step for step in stack.events()[seen:] if step[0].endswith("work")]
    assert steps == [(f"g/{name}/work", it) for name in "210210" for it in ("UPDATE_IN_PROGRESS", "UPDATE_COMPLETE")]


def test_a_rolling_replacement_needs_quota_for_one_batch(stack, sandbox):
    stack.apply(fleet(4, server(user_data="a")))
    before = stack.ids()
    sandbox.set_quota("server", 5)

    stack.apply(fleet(4, server(user_data="b")))

    assert moved(before, stack.ids()) == {"g/0", "g/1", "g/2", "g/3"}


def test_old_copies_stay_while_something_outside_reads_them(stack):
    def template(script):
        addresses = {"list_join": [",", attr("g", "first_address")]}
        return hot({"g": rolling(2, server(user_data=script)), "balancer": dummy(value=addresses)})

    stack.apply(template("a"))
    stack.apply(template("b"))

    events = stack.events()
    assert events.index(("balancer", "UPDATE_COMPLETE")) < events.index(("g/1", "DELETE_IN_PROGRESS"))


def test_batch_create_paces_only_the_first_creation(stack):
    def template(count):
        policy = {"batch_create": {"max_batch_size": 2, "pause_time": 5}}
        return hot({"g": {**group(count, slow("a")), "update_policy": policy}})

    plan = stack.plan(template(3))
    events = applied(stack, plan)

    assert (batches(plan), waves(events), len(pauses(events))) == (["0 1", "2"], ["1 0", "2"], 1)
    assert waves(applied(stack, stack.plan(template(6)))) == ["5 4 3"]


def test_a_count_that_only_the_apply_knows_is_rolled_all_the_same(stack):
    def template(salt, value):
        alphabet = {"character_classes": [], "character_sequences": [{"sequence": "3"}]}
        digit = res("OS::Heat::RandomString", length=1, salt=salt, **alphabet)
        policy = {"batch_create": {"max_batch_size": 2}, "rolling_update": {"pause_time": 5}}
        return hot({"n": digit, "g": {**group(attr("n", "value"), slow(value)), "update_policy": policy}})

    assert waves(applied(stack, stack.plan(template("x", "a")))) == ["1 0", "2"]
    assert waves(applied(stack, stack.plan(template("y", "b")))) == ["2", "1", "0"]
    assert pauses(applied(stack, stack.plan(template("z", "b")))) == []


def test_a_group_within_a_group_rolls_within_its_turn(stack):
    def files(value):
        return {"unit.yaml": hot({"inner": rolling(2, slow(value))})}

    stack.apply(fleet(2, res("unit.yaml")), files("a"))

    events = applied(stack, stack.plan(fleet(2, res("unit.yaml")), files("b")))

    paths = [f"g/{outer}/inner/{inner}" for outer in "10" for inner in "10"]
    assert [it.path for it in events if it.path in paths] == [path for path in paths for _ in range(2)]


def test_an_inferred_dependency_on_a_later_batch_does_not_stall_the_roll(stack, cloud):
    def template(name):
        subnet = res("OS::Neutron::Subnet", network=param("net"), cidr=param("cidr"), name=name)
        parameters = {key: {"type": "string"} for key in ("net", "cidr")}
        unit = hot({"subnet": subnet, "nic": port(network=param("net"), name=name)}, parameters=parameters)
        member = res("unit.yaml", net=ref("net"), cidr="10.%index%.0.0/24")
        return hot({"net": res("OS::Neutron::Net"), "g": rolling(3, member)}), {"unit.yaml": unit}

    stack.apply(*template("a"))

    assert batches(stack.apply(*template("b"))) == ["2", "1", "0"]
    assert {cloud.get("port", stack.ids()[f"g/{name}/nic"])["name"] for name in "012"} == {"b"}


def test_a_dependency_that_leads_to_a_later_batch_through_another_group_does_not_stall_either(stack):
    def template(name):
        subnet = res("OS::Neutron::Subnet", network=param("own"), cidr=param("cidr"), name=name)
        parameters = {key: {"type": "string"} for key in ("own", "other", "cidr")}
        unit = hot({"subnet": subnet, "nic": port(network=param("other"), name=name)}, parameters=parameters)

        def side(own, other):
            return rolling(2, res("unit.yaml", own=ref(own), other=ref(other), cidr="10.%index%.0.0/24"))

        nets = dict.fromkeys("xy", res("OS::Neutron::Net"))
        return hot({**nets, "g": side("x", "y"), "h": side("y", "x")}), {"unit.yaml": unit}

    stack.apply(*template("a"))
    before = stack.ids()

    stack.apply(*template("b"))

    assert stack.ids() == before
    assert actions(stack.apply()) == {}
