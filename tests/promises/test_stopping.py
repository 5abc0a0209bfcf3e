"""However a command's operation ends, the stack's status and the next step that it names are true."""

import math

import pytest

from stoker import InputError, OperationFailed
from tests.support import dummy, hot, volume


class Unplugged(Exception):
    pass


def raising_at(path, status):
    def on_event(event):
        if (event.path, event.status) == (path, status):
            raise Unplugged

    return on_event


def test_a_listener_that_raises_at_the_last_event_leaves_the_operation_complete(stoker, stack):
    stack.apply(hot({"a": dummy()}))
    plan = stack.plan(hot({"a": dummy(), "data": volume()}))
    with pytest.raises(Unplugged):
        stoker.apply(plan, rollback=True, on_event=raising_at("", "UPDATE_COMPLETE"))
    before = stack.ids()
    assert {stack.show().status, stoker.stacks()[0].status} == {"UPDATE_COMPLETE"}

    with pytest.raises(OperationFailed):
        stack.apply(hot({"a": dummy(), "data": volume(), "bad": dummy(fail=True)}), rollback=True)

    assert stack.ids() == before


@pytest.mark.parametrize(("is_new", "word"), [(True, "destroy"), (False, "plan")])
def test_an_interrupted_rollback_names_no_command_that_applies_the_old_template(stoker, stack, is_new, word):
    if not is_new:
        stack.apply(hot({"a": dummy()}))
    plan = stack.plan(hot({"a": dummy(), "bad": dummy(fail=True)}))
    with pytest.raises(Unplugged):
        stoker.apply(plan, rollback=True, on_event=raising_at("", "ROLLBACK_IN_PROGRESS"))

    shown = stack.show()
    assert (shown.status, shown.reason.rpartition("To go on: ")[2]) == (
        "ROLLBACK_FAILED",
        f"stoker {word} {stack.name}",
    )


def test_a_time_out_does_not_wait_for_a_write_that_hangs(stoker, stack, sandbox):
    def hang(event):
        if event.path == "data":
            sandbox.latency = 3600

    plan = stack.plan(hot({"data": volume()}))
    with pytest.raises(OperationFailed, match="data: timed out"):
        stoker.apply(plan, timeout=2, on_event=hang)
    sandbox.latency = 0

    stack.apply()
    assert [it.id for it in sandbox.objects("volume")] == [stack.ids()["data"]]


@pytest.mark.parametrize("seconds", [math.nan, -1])
def test_a_time_out_that_is_no_length_of_time_is_refused(stoker, stack, seconds):
    with pytest.raises(InputError, match="time-out must be"):
        stoker.apply(stack.plan(hot({"a": dummy()})), timeout=seconds)

    assert stoker.stacks() == []
