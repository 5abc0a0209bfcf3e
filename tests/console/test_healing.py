"""A heal from the console does what was shown, and no more."""

from tests.api.driver import eventually
from tests.support import attr, dummy, group, hot, moved, param, port, ref, res, server, volume

UNIT = {"unit.yaml": hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])})}
FLEET = hot({"units": group(2, res("unit.yaml")), "fresh": port(replacement_policy="REPLACE_ALWAYS")})


def test_a_heal_finds_and_mends_only_what_is_lost_and_its_plan_records_nothing(stacks, console, sandbox):
    stack = stacks().create(FLEET, UNIT)
    before = stack.ids()
    sandbox.delete(before["units/1/host"])

    plan = console.plan(stack)
    assert "units/1/host: missing" in plan["html"]
    assert console.at_rest(stack)["findings"] == 0
    console.ask("POST", "operations", {"ticket": plan["ticket"]})

    summary = console.at_rest(stack)
    assert (summary["status"], summary["findings"]) == ("UPDATE_COMPLETE", 0)
    assert moved(before, stack.ids()) == {"units/1/host"}


def test_a_plan_of_a_stack_that_has_changed_since_is_refused_and_nothing_is_touched(stacks, console, sandbox, cloud):
    stack = stacks().create(FLEET, UNIT)
    sandbox.delete(stack.ids()["units/1/host"])
    plan = console.plan(stack)
    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "units/0/host"})
    writes = cloud.writes()

    refusal = console.ask("POST", "operations", {"ticket": plan["ticket"]}, status=409)

    assert "Plan again" in refusal["error"]["message"]
    assert (console.at_rest(stack)["status"], cloud.writes()) == ("CREATE_COMPLETE", writes)


def test_what_breaks_after_the_plan_is_left_for_the_next_heal(stacks, console, sandbox):
    stack = stacks().create(FLEET, UNIT)
    before = stack.ids()
    sandbox.delete(before["units/1/host"])
    plan = console.plan(stack)
    sandbox.fail(before["units/0/host"])

    console.ask("POST", "operations", {"ticket": plan["ticket"]})

    assert console.at_rest(stack)["status"] == "UPDATE_COMPLETE"
    assert moved(before, stack.ids()) == {"units/1/host"}
    assert (console.plan(stack)["worst_disruption"], plan["has_changes"]) == ("data-loss", True)


def test_a_heal_that_is_resumed_is_still_held_to_its_plan(stacks, console, served, heat):
    hook = {"resource_registry": {"resources": {"slow": {"hooks": "pre-update"}}}}
    stack = stacks().create(hot({"slow": dummy(), "other": dummy()}), environment=hook)
    before = stack.ids()
    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "slow"})
    console.heal(stack)
    eventually(lambda: any("pre-update" in it.resource_status_reason for it in heat.events.list(stack.id)))

    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "other"})
    served.restart()

    summary = console.at_rest(stack)
    assert summary["status"] == "UPDATE_FAILED"
    assert "other: stopped: the apply would replace it, where the plan said keep" in summary["reason"]
    assert stack.ids() == before


def test_a_heal_keeps_what_a_nested_stack_was_given_by_its_own_id(stacks, console, heat):
    child = hot({"thing": dummy(value=param("value"))}, parameters={"value": {"type": "string", "default": "one"}})
    stack = stacks().create(hot({"part": res("part.yaml"), "other": dummy()}), {"part.yaml": child})
    part = stack.ids()["part"]
    heat.stacks.update(part, existing=True, parameters={"value": "two"})
    eventually(lambda: heat.stacks.get(part).stack_status == "UPDATE_COMPLETE")
    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "other"})

    console.heal(stack)

    assert console.at_rest(stack)["status"] == "UPDATE_COMPLETE"
    assert console.ask("GET", f"stacks/{stack.id}/resource", path="part/thing")["properties"]["value"] == "two"


def test_a_mark_replaces_a_resource_and_its_readers_follow_unless_it_is_cleared(stacks, console):
    stack = stacks().create(hot({"key": res("OS::Heat::RandomString"), "reader": dummy(value=attr("key", "value"))}))
    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "key"})
    assert "key.value" in console.plan(stack)["html"]

    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "key", "clear": True})

    assert console.plan(stack)["has_changes"] is False


def test_a_request_that_comes_during_a_heal_waits_for_it(stacks, console, heat):
    child = hot({"thing": dummy(value=param("value"))}, parameters={"value": {"type": "string", "default": "one"}})
    hook = {"resource_registry": {"resources": {"slow": {"hooks": "pre-update"}}}}
    stack = stacks().create(hot({"part": res("part.yaml"), "slow": dummy()}), {"part.yaml": child}, environment=hook)
    before = stack.ids()
    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "slow"})
    console.heal(stack)
    eventually(lambda: "paused" in console.rows(stack)["slow"]["reason"])

    heat.stacks.update(before["part"], existing=True, parameters={"value": "two"})
    heat.resources.signal(stack.id, "slow", {"unset_hook": "pre-update"})

    assert console.at_rest(stack)["status"] == "UPDATE_COMPLETE"
    eventually(lambda: heat.stacks.get(before["part"]).stack_status == "UPDATE_COMPLETE")
    assert moved(before, stack.ids()) == {"slow"}
    assert console.ask("GET", f"stacks/{stack.id}/resource", path="part/thing")["properties"]["value"] == "two"


def test_later_drift_is_not_mended_at_a_cost_that_the_plan_did_not_show(stacks, console, cloud, sandbox):
    stack = stacks().create(hot({"host": server(name="wanted")}))
    host = stack.ids()["host"]
    cloud.update("server", host, name="found")
    plan = console.plan(stack)
    sandbox.fail(host)

    console.ask("POST", "operations", {"ticket": plan["ticket"]})

    assert plan["worst_disruption"] == "none"
    assert "where the plan said" in console.at_rest(stack)["reason"]
    assert stack.ids()["host"] == host


def test_a_plan_is_not_accepted_for_another_object_at_the_same_path(stacks, console):
    stack = stacks().create(hot({"data": volume()}))
    stack.mark("data")
    old = console.plan(stack)
    stack.update()
    stack.mark("data")
    ids = stack.ids()

    console.ask("POST", "operations", {"ticket": old["ticket"]}, status=409)

    assert stack.ids() == ids


def test_a_nested_resource_is_marked_and_cleared_while_an_operation_runs(stacks, console, heat):
    hook = {"resource_registry": {"resources": {"slow": {"hooks": "pre-update"}}}}
    stack = stacks().create(hot({"slow": dummy(), "part": group(1, dummy())}), environment=hook)
    route = f"stacks/{stack.id}/mark"
    console.ask("POST", route, {"path": "slow"})
    console.heal(stack)
    eventually(lambda: "paused" in console.rows(stack)["slow"]["reason"])

    console.ask("POST", route, {"path": "part/0", "reason": "x" * 1001}, status=400)
    for clear, mark in ((False, "it is slow"), (True, None)):
        assert console.ask("POST", route, {"path": "part/0", "clear": clear, "reason": "it is slow"}) == "part/0"
        assert console.ask("GET", f"stacks/{stack.id}/resource", path="part/0")["mark"] == mark

    heat.resources.signal(stack.id, "slow", {"unset_hook": "pre-update"})
    assert console.at_rest(stack)["status"] == "UPDATE_COMPLETE"
