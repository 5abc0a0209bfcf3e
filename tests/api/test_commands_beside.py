"""A stack has one life, whether a command or the server works on it."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
from heatclient import exc

from stoker import InputError, OperationFailed, Source
from stoker.sandbox import Fault
from tests.api.driver import eventually
from tests.console.conftest import console  # noqa: F401
from tests.support import actions, attr, dummy, group, hot, moved, ref, res, server, volume

NEVER = dummy(wait_secs=-1)
PAUSED = {"resource_registry": {"resources": {"late": {"hooks": "pre-create"}}}}


def written(folder, template, files=None):
    for name, content in {"top.yaml": template, **(files or {})}.items():
        (folder / name).write_text(json.dumps(content))
    return Source(folder / "top.yaml")


@contextmanager
def running_command(stoker, state, stack, *words):
    """It is killed at the end. Its templates need no cloud, since it has a sandbox of its own."""
    command = [sys.executable, "-m", "stoker", *words, "--yes", "--cloud", "sandbox", "--state", state]

    def is_waiting():
        assert process.poll() is None
        shown = stoker.show(stack.name).resources if stoker.stacks() else ()
        return any(it.path.endswith("slow") and it.status.endswith("IN_PROGRESS") for it in shown)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(is_waiting)
            stack.id = stoker.show(stack.name).id
            yield process
        finally:
            process.kill()


@pytest.fixture
def slow_apply(stoker, state, stack, tmp_path):
    source = written(tmp_path, hot({"unit": res("unit.yaml")}), {"unit.yaml": hot({"slow": NEVER})})
    return running_command(stoker, state, stack, "apply", stack.name, "-t", source.template)


def test_a_killed_command_shows_as_interrupted_in_every_view(stoker, stack, heat, console, slow_apply):  # noqa: F811
    with slow_apply:
        assert {stoker.show(stack.name).status, stack.status(), *stack.statuses().values()} == {"CREATE_IN_PROGRESS"}

    [listed], [in_api], [in_console] = stoker.stacks(), heat.stacks.list(), console.ask("GET", "summaries")
    shown, nested = stoker.show(stack.name), stack.nested("unit").show()
    views = {
        (listed.status, listed.reason),
        (shown.status, shown.reason),
        *((it.stack_status, it.stack_status_reason) for it in (in_api, stack.show(), nested)),
        (in_console["status"], in_console["reason"]),
        *((it.status, it.reason) for it in shown.resources),
        *((it.resource_status, it.resource_status_reason) for it in stack.resources().values()),
        *((it["status"], it["reason"]) for it in console.rows(stack).values()),
    }
    reason = f"interrupted: its command ended before it was done. To go on: stoker apply {stack.name}"
    assert views == {("CREATE_FAILED", reason)}


def test_busy_says_who_holds_the_stack_and_blocks_no_plan(stoker, stack, slow_apply):
    with slow_apply as process:
        plan, holder = stoker.plan(stack.name), rf"has held it since \d+-\d+-\d+ .* UTC, in process {process.pid} on "
        assert actions(plan) == {"unit": "update", "unit/slow": "create"}
        assert "is busy" in plan.refusals[0].message
        for refused in (stoker.check, stoker.plan_heal, lambda _: stoker.apply(plan)):
            with pytest.raises(InputError, match=holder):
                refused(stack.name)
        for refused in (stack.begin_update, stack.delete, lambda: stack.act("cancel_without_rollback")):
            with pytest.raises(exc.HTTPConflict, match=holder):
                refused()

    with pytest.raises(InputError, match="has changed since this plan"):
        stoker.apply(plan)


def test_a_server_does_not_go_on_with_a_killed_command_but_takes_the_next_request(stack, served, slow_apply):
    with slow_apply:
        pass
    served.restart()
    assert stack.status() == "CREATE_FAILED"

    stack.act("check", "CHECK_FAILED")
    assert not any(it.endswith("IN_PROGRESS") for it in (stack.nested("unit").status(), *stack.statuses().values()))

    stack.update(hot({"unit": res("unit.yaml")}), {"unit.yaml": hot({"slow": dummy()})})


def test_a_killed_resize_names_the_command_that_goes_on(stoker, state, stack, tmp_path):
    stack.create(hot({"pool": group(0, res("unit.yaml"))}), {"unit.yaml": hot({"slow": NEVER})})
    with running_command(stoker, state, stack, "scale", stack.name, "pool", "1", "--max-disruption", "none"):
        pass

    assert stoker.show(stack.name).reason.endswith(f"To go on: stoker scale {stack.name} pool 1 --max-disruption none")


def test_a_commands_time_out_ends_its_nested_stacks(stoker, stack, tmp_path):
    source = written(tmp_path, hot({"unit": res("unit.yaml")}), {"unit.yaml": hot({"slow": NEVER})})
    with pytest.raises(OperationFailed, match="unit/slow: timed out after 2 seconds"):
        stoker.apply(stoker.plan(stack.name, source), timeout=2)
    stack.id = stoker.show(stack.name).id

    assert {stack.status(), stack.nested("unit").status(), *stack.statuses().values()} == {"CREATE_FAILED"}


def test_a_rollback_does_not_bring_back_an_edit_that_a_command_has_overwritten(stoker, stack, cloud):
    files, template = {"unit.yaml": hot({"data": volume()})}, {"unit": res("unit.yaml")}
    stack.create(hot(template), files).nested("unit").update(hot({"other": dummy()}))
    stoker.apply(stoker.plan(stack.name))
    before = stack.ids()

    stack.update(hot({**template, "bad": dummy(fail=True)}), files, "ROLLBACK_COMPLETE", disable_rollback=False)

    assert stack.ids() == before
    assert cloud.get("volume", before["unit/data"])


def test_a_commands_rollback_brings_back_the_edit_that_its_update_has_overwritten(stoker, stack, tmp_path):
    files, template = {"unit.yaml": hot({"first": dummy()})}, {"unit": res("unit.yaml")}
    stack.create(hot(template), files).nested("unit").update(hot({"data": volume()}))
    before = stack.ids()

    source = written(tmp_path, hot({**template, "bad": dummy(fail=True)}), files)
    with pytest.raises(OperationFailed) as failed:
        stoker.apply(stoker.plan(stack.name, source), rollback=True)

    assert (failed.value.rolled_back, stack.ids()) == (True, before)


@pytest.mark.parametrize("work", ["destroy", "apply"])
def test_a_command_takes_the_place_of_a_request_that_no_server_is_working_on(stoker, stack, served, tmp_path, work):
    stack.create(hot({"a": dummy()})).begin_update(hot({"a": dummy(), "late": dummy()}), environment=PAUSED)
    eventually(lambda: any("paused" in it.resource_status_reason for it in stack.events()))
    served.stop()
    with pytest.raises(InputError, match=r"(?s)is busy: a server.*If no server runs"):
        stoker.plan_heal(stack.name)
    assert (stoker.check(stack.name), stoker.mark(stack.name, "a")) == ([], "a")

    source = written(tmp_path, hot({"b": dummy()}))
    plan = stoker.plan_destroy(stack.name) if work == "destroy" else stoker.plan(stack.name, source)
    assert "takes its place" in plan.warnings[0].message
    stoker.apply(plan)
    served.start()

    assert served.host.running == 0
    assert (stack.status(), set(stack.ids())) == (
        ("DELETE_COMPLETE", set()) if work == "destroy" else ("UPDATE_COMPLETE", {"b"})
    )


def test_a_commands_options_are_not_the_stacks(stoker, stack):
    stack.create(hot({"a": dummy()}), tags="web", timeout_mins=7)

    stoker.apply(stoker.plan(stack.name), rollback=True, timeout=30)

    shown = stack.show()
    assert (shown.tags, shown.timeout_mins, shown.disable_rollback) == (["web"], 7, True)


@pytest.mark.parametrize("suspended", ["", "pool"], ids=["the root", "a nested stack"])
def test_a_suspended_stack_takes_no_change_even_after_a_check(stoker, stack, cloud, console, suspended):  # noqa: F811
    stack.create(hot({"pool": group(1, server())}))
    part = stack.nested(suspended) if suspended else stack
    part.act("suspend").act("check")
    assert stoker.check(stack.name) == []
    writes, decisions = cloud.writes(), []

    for refused in (
        lambda: stoker.apply(stoker.plan(stack.name)),
        lambda: stoker.plan_heal(stack.name),
        lambda: stoker.plan_scale(stack.name, "pool", 2),
    ):
        with pytest.raises(InputError, match="is suspended"):
            refused()
    with pytest.raises(exc.HTTPBadRequest, match="is suspended"):
        stack.begin_update()
    console.plan(stack, status=400)
    next(stoker.watch(stack.name, on_decision=decisions.append))

    assert ([it.decision for it in decisions], cloud.writes()) == (["skipped"], writes)
    part.act("resume")
    stack.update()


def test_a_suspension_outlasts_a_destroy_that_fails_until_an_apply_takes_that_back(stoker, stack, sandbox):
    stack.create(hot({"host": server()})).act("suspend")
    sandbox.inject(Fault(service="compute", method="DELETE", status=400))
    with pytest.raises(OperationFailed):
        stoker.apply(stoker.plan_destroy(stack.name))

    assert stoker.check(stack.name) == []
    stoker.apply(stoker.plan(stack.name))
    stoker.apply(stoker.plan_heal(stack.name))
    assert [it.status for it in sandbox.objects("server")] == ["ACTIVE"]


def test_a_failed_destroy_shows_on_the_nested_stacks_in_every_view(stoker, stack, sandbox):
    stack.create(hot({"pool": group(1, res("unit.yaml"))}), {"unit.yaml": hot({"data": volume()})})
    sandbox.inject(Fault(service="block-storage", method="DELETE", status=400))
    with pytest.raises(OperationFailed):
        stoker.apply(stoker.plan_destroy(stack.name))

    shown = {it.status for it in stoker.show(stack.name).resources}
    assert {*shown, stack.nested("pool").status(), *stack.statuses().values()} == {"DELETE_FAILED"}


def test_no_step_stays_in_progress_when_a_resumed_request_is_refused(stoker, stack, served):
    stack.create(hot({"slow": dummy(value="a"), "data": volume()})).begin_update(hot({"slow": NEVER}))
    eventually(lambda: stack.statuses()["slow"] == "UPDATE_IN_PROGRESS")
    served.stop()
    stoker.protect(stack.name, "data")

    served.start()

    assert stack.wait("UPDATE_FAILED").statuses()["slow"] == "UPDATE_FAILED"
    stoker.protect(stack.name, "data", clear=True)


def test_a_deleted_nested_stack_leaves_no_suspension_behind(stack):
    stack.create(hot({"pool": group(1, dummy())})).nested("pool").act("suspend").delete()

    stack.update()

    assert "pool/0" in stack.ids()


def test_nothing_is_moved_into_or_out_of_a_suspended_stack(stoker, stack):
    stack.create(hot({"pool": group(1, dummy()), "other": dummy()})).nested("pool").act("suspend")

    for old, new in (("pool/0", "free"), ("other", "pool/1")):
        with pytest.raises(InputError, match="pool is suspended"):
            stoker.move(stack.name, old, new)


def test_a_finding_that_a_server_is_halted_does_not_outlast_a_resume(stoker, stack, cloud):
    cloud.act(stack.create(hot({"host": server()})).ids()["host"], "suspend", "SUSPENDED")
    assert [it.finding for it in stoker.check(stack.name)] == ["drifted"]

    stack.act("suspend").act("resume")

    assert stoker.show(stack.name).status == "RESUME_COMPLETE"


def test_clearing_a_mark_in_the_console_keeps_the_finding(stoker, stack, sandbox, console):  # noqa: F811
    sandbox.delete(stack.create(hot({"host": server()})).ids()["host"])
    stoker.check(stack.name)

    for clear in (False, True):
        console.ask("POST", f"stacks/{stack.id}/mark", {"path": "host", "clear": clear})

    summary, row = console.at_rest(stack), console.rows(stack)["host"]
    assert (summary["marks"], summary["findings"], row["status"]) == (0, 1, "CHECK_FAILED")
    assert row["reason"].startswith("missing")


def test_a_heal_that_the_watcher_refuses_holds_up_no_other(stoker, stack, sandbox):
    ready = {**res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600), "depends_on": "a"}
    reporting = server(user_data=attr("handle", "curl_cli"), user_data_format="RAW")
    handle = res("OS::Heat::WaitConditionHandle")
    stack.begin_create(hot({"handle": handle, "a": reporting, "b": server(), "ready": ready}))
    eventually(lambda: stack.statuses().get("ready") == "CREATE_IN_PROGRESS")
    stack.signal("handle", {"status": "SUCCESS"})
    before = stack.wait("CREATE_COMPLETE").ids()
    stoker.protect(stack.name, "a")
    for name in "ab":
        sandbox.fail(before[name])

    next(stoker.watch(stack.name, interval=1, max_disruption="data-loss"))

    assert moved(before, stack.ids()) == {"b"}
    stoker.protect(stack.name, "a", clear=True)
