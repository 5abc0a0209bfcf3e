"""Requests that overlap are each served, or superseded. Hooks and endless steps hold an operation still."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from heatclient import exc

from tests.api.driver import Stack, eventually
from tests.support import attr, dummy, group, hot, moved, outputs, param, port, ref, res, server

FOR_EVER = -1
UNIT = hot(
    {"host": server(), "gate": dummy(value=ref("host"), fail=param("fail"))},
    parameters={"fail": {"type": "boolean", "default": False}},
    outputs=outputs(host=ref("host")),
)


def fleet(size=2):
    units = group(size, res("unit.yaml"))
    return hot({"units": units, "roster": res("OS::Heat::Value", value=attr("units", "host"))}, outputs=ROSTER)


ROSTER = outputs(roster=attr("roster", "value"))
PAUSED_GATES = {"resource_registry": {"resources": {"units": {"*": {"gate": {"hooks": "pre-update"}}}}}}


def until(stack, path, status):
    eventually(lambda: stack.statuses().get(path) == status)


def release(stack, name, hook="pre-update"):
    def cleared():
        try:
            return stack.signal(name, {"unset_hook": hook}) or True
        except exc.HTTPBadRequest:
            return False

    eventually(cleared)


def own_events(stack):
    return [it.resource_status for it in stack.events() if it.physical_resource_id == stack.id]


def test_a_heal_finishes_while_another_units_heal_still_waits(stack):
    before = stack.create(fleet(), {"unit.yaml": UNIT}, environment=PAUSED_GATES).ids()
    first, second = stack.nested("units/0"), stack.nested("units/1")
    stack.mark("units/0/host")
    first.begin_update()
    eventually(lambda: any("paused" in it.resource_status_reason for it in first.events()))

    stack.mark("units/1/host")
    second.begin_update()
    release(second, "gate")
    second.wait("UPDATE_COMPLETE")
    assert stack.ids()["units/1/host"] in stack.outputs()["roster"]
    release(first, "gate")

    first.wait("UPDATE_COMPLETE")
    after = stack.ids()
    assert moved(before, after) == {"units/0/host", "units/1/host"}
    assert stack.outputs()["roster"] == [after["units/0/host"], after["units/1/host"]]
    assert sum("paused" in it.resource_status_reason for it in first.events()) == 1


def test_a_heal_whose_clean_up_waits_starves_no_other(stack, clock):
    units = {"0": {"host": {"hooks": "pre-delete"}}, "1": {"gate": {"hooks": "pre-update"}}}
    hooked = {"resource_registry": {"resources": {"units": units}}}
    stack.create(fleet(), {"unit.yaml": UNIT}, environment=hooked)
    first, second = stack.nested("units/0"), stack.nested("units/1")
    for unit in (second, first):
        unit.mark("host")
        unit.begin_update()
    eventually(lambda: any("paused" in it.resource_status_reason for it in first.events()))

    release(second, "gate")
    clock.skip(30)

    until(stack, "units/1/gate", "UPDATE_COMPLETE")
    release(first, "host", "pre-delete")
    first.wait("UPDATE_COMPLETE")
    second.wait("UPDATE_COMPLETE")
    assert stack.update(fleet(), {"unit.yaml": UNIT}).outputs()["roster"] == [
        stack.ids()[f"units/{name}/host"] for name in "01"
    ]


def test_many_heals_at_once_all_finish_and_leave_no_twin(stack, heat, cloud):
    before = stack.create(fleet(8), {"unit.yaml": UNIT}).ids()
    units = [stack.nested(f"units/{number}") for number in range(8)]

    def heal(unit):
        unit.mark("host")
        unit.update()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(heal, units))

    after = stack.ids()
    assert moved(before, after) == {f"units/{number}/host" for number in range(8)}
    assert {it["id"] for it in cloud.list("server")} == set(stack.outputs()["roster"])
    assert stack.status() == "UPDATE_COMPLETE"


def test_one_units_failure_does_not_fail_anothers_heal(stack):
    stack.create(fleet(), {"unit.yaml": UNIT}, environment=PAUSED_GATES)
    failing, healing = stack.nested("units/0"), stack.nested("units/1")
    stack.mark("units/1/host")
    healing.begin_update()
    failing.begin_update(parameters={"fail": True})

    release(failing, "gate")
    failing.wait("UPDATE_FAILED")
    release(healing, "gate")

    healing.wait("UPDATE_COMPLETE")


def test_overlays_that_race_are_all_kept(stack):
    names = [f"p{number}" for number in range(6)]
    parameters = {name: {"type": "string", "default": "old"} for name in names}
    stack.create(hot({name: dummy(value=param(name)) for name in names}, parameters=parameters))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: stack.begin_update(parameters={name: "new"}), names))

    stack.wait("UPDATE_COMPLETE")
    assert [stack.heat.resources.get(stack.id, name).attributes["output"] for name in names] == ["new"] * 6


def test_a_newer_update_supersedes_one_that_waits_and_only_it_is_seen_to_end(stack):
    stack.begin_create(hot({"nic": port(), "slow": dummy(wait_secs=FOR_EVER, value=ref("nic"))}))
    until(stack, "slow", "CREATE_IN_PROGRESS")
    nic = stack.ids()["nic"]

    stack.update(hot({"nic": port(), "slow": dummy()}))

    assert stack.ids()["nic"] == nic
    assert own_events(stack) == ["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"]


def on_port(script, wait=0):
    host = server(networks=[{"port": ref("nic")}], user_data=script, user_data_format="RAW")
    return hot({"nic": port(), "host": host, "gate": dummy(value=ref("host"), action_wait_secs={"update": wait})})


def test_a_superseded_hand_over_is_undone(stack, cloud):
    before = stack.create(on_port("one")).ids()
    stack.begin_update(on_port("two", wait=FOR_EVER))
    until(stack, "gate", "UPDATE_IN_PROGRESS")

    stack.update(on_port("one"))

    assert stack.ids() == before
    assert cloud.get("port", before["nic"])["device_id"] == before["host"]
    assert len(cloud.list("server")) == 1


def test_a_delete_supersedes_an_update_and_nothing_is_taken_after_it(stack):
    stack.create(hot({"a": dummy(action_wait_secs={"update": FOR_EVER}), "b": dummy()}), environment={})
    stack.update(environment={"resource_registry": {"resources": {"b": {"hooks": "pre-delete"}}}})
    stack.begin_update(hot({"a": dummy(value="x", action_wait_secs={"update": FOR_EVER})}))
    until(stack, "a", "UPDATE_IN_PROGRESS")

    stack.heat.stacks.delete(stack.id)

    assert stack.status() == "DELETE_IN_PROGRESS"
    with pytest.raises(exc.HTTPBadRequest, match="being deleted"):
        stack.begin_update()
    release(stack, "b", "pre-delete")
    stack.wait("DELETE_COMPLETE")


def test_an_action_or_a_mark_on_what_is_busy_is_a_conflict(stack):
    stack.begin_create(hot({"slow": dummy(wait_secs=FOR_EVER)}))
    until(stack, "slow", "CREATE_IN_PROGRESS")

    for ask in (stack.heat.actions.check, stack.heat.actions.suspend, stack.heat.stacks.abandon):
        with pytest.raises(exc.HTTPConflict):
            ask(stack.id)
    with pytest.raises(exc.HTTPConflict):
        stack.mark("slow")


def test_a_cancelled_update_rolls_back_to_the_same_objects(stack, cloud):
    before = stack.create(on_port("one")).ids()
    stack.begin_update(on_port("two", wait=FOR_EVER))
    until(stack, "gate", "UPDATE_IN_PROGRESS")

    stack.act("cancel_update", "ROLLBACK_COMPLETE")

    assert stack.ids() == before
    assert cloud.get("port", before["nic"])["device_id"] == before["host"]
    assert stack.heat.stacks.template(stack.id) == on_port("one")


def test_a_cancel_without_rollback_fails_at_once_and_starts_nothing_more(stack):
    child = hot({"slow": dummy(wait_secs=FOR_EVER)})
    stack.begin_create(hot({"child": res("c.yaml"), "next": {**dummy(), "depends_on": "child"}}), {"c.yaml": child})
    until(stack, "child/slow", "CREATE_IN_PROGRESS")

    stack.act("cancel_without_rollback", "CREATE_FAILED")

    assert stack.statuses() == {"child": "CREATE_FAILED", "child/slow": "CREATE_IN_PROGRESS", "next": "INIT_COMPLETE"}
    assert stack.nested("child").status() == "CREATE_FAILED"
    with pytest.raises(exc.HTTPBadRequest, match="CREATE_FAILED"):
        stack.heat.actions.cancel_without_rollback(stack.id)
    stack.update(files={"c.yaml": hot({"slow": dummy()})})


def test_a_server_that_is_stopped_goes_on_with_its_requests_when_it_is_started(stack, served, cloud):
    template = hot({"nic": port(replacement_policy="REPLACE_ALWAYS"), "next": dummy(value=ref("nic"))})
    stack.create(template, environment={"resource_registry": {"resources": {"next": {"hooks": "pre-update"}}}})
    stack.begin_update()
    eventually(lambda: any("paused" in it.resource_status_reason for it in stack.events()))
    nic = stack.ids()["nic"]

    served.restart()

    assert stack.status() == "UPDATE_IN_PROGRESS"
    release(stack, "next")
    assert stack.wait("UPDATE_COMPLETE").ids()["nic"] == nic


@pytest.mark.parametrize("seed", range(6))
def test_any_burst_of_requests_ends_in_a_whole_tree_with_nothing_to_spare(stack, heat, cloud, sandbox, seed):
    chance, sandbox.latency = random.Random(seed), 0.01
    stack.create(fleet(3), {"unit.yaml": UNIT})
    known = [stack, *(stack.nested(path) for path in ("units", "units/0", "units/1", "units/2"))]
    asks = [
        lambda it: it.begin_update(),
        lambda it: it.mark(chance.choice(["host", "0", "units"])),
        lambda it: it.begin_update(parameters={"fail": True}, disable_rollback=chance.random() < 0.5),
        lambda it: stack.begin_update(fleet(chance.randint(1, 4)), {"unit.yaml": UNIT}),
        lambda it: getattr(heat.actions, chance.choice(["check", "cancel_update", "cancel_without_rollback"]))(it.id),
    ]
    for _ in range(25):
        try:
            chance.choice(asks)(chance.choice(known))
        except (exc.HTTPBadRequest, exc.HTTPConflict, exc.HTTPNotFound):
            continue

    stack.update(fleet(3), {"unit.yaml": UNIT})

    nested = [Stack(heat, it.stack_name, it.id) for it in heat.stacks.list(show_nested=True)]
    assert {it.status().partition("_")[2] for it in nested} == {"COMPLETE"}
    assert {status.partition("_")[2] for status in stack.statuses().values()} == {"COMPLETE"}
    assert sorted(it["id"] for it in cloud.list("server")) == sorted(stack.outputs()["roster"])
