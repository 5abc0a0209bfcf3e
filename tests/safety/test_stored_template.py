"""A stored template never undoes a move, an adoption or a release."""

import pytest

from stoker import InputError, OperationFailed
from tests.support import actions, dummy, hot, param, volume

NOTE = {"note": {"type": "string", "default": "a"}}


def noted(**resources):
    return hot({"note": dummy(value=param("note")), **resources}, parameters=NOTE)


def test_it_does_not_delete_what_was_moved(stack, stoker):
    stack.apply(noted(old=volume()))
    data = stack.ids()["old"]
    stoker.move(stack.name, "old", "new")

    with pytest.raises(InputError, match="which would delete new"):
        stack.plan(parameters={"note": "b"})

    stack.apply(noted(new=volume()))
    assert (actions(stack.apply(parameters={"note": "b"})), stack.ids()["new"]) == ({"note": "update"}, data)


def test_it_does_not_make_again_what_was_released(stack, stoker, cloud):
    stack.apply(noted(data=volume()))
    data = stoker.release(stack.name, "data")["data"]

    with pytest.raises(InputError, match="which would make data again"):
        stack.plan()

    cloud.delete("volume", data)


def test_it_goes_on_with_a_failed_apply_of_the_template_that_has_the_move(stack, stoker):
    stack.apply(noted(old=volume()))
    stoker.move(stack.name, "old", "new")
    with pytest.raises(OperationFailed):
        stack.apply(noted(new=volume(), bad=dummy(fail=True)))

    assert actions(stack.plan()).keys() == {"bad"}


def test_a_move_that_was_moved_back_is_no_obstacle(stack, stoker):
    stack.apply(noted(old=volume()))
    stoker.move(stack.name, "old", "new")
    stoker.move(stack.name, "new", "old")

    assert actions(stack.apply()) == {}


def test_a_release_names_both_copies_of_an_unfinished_replacement(stack, stoker, sandbox, cloud):
    stack.apply(hot({"data": volume()}))
    stack.mark("data")
    with pytest.raises(OperationFailed):
        stack.apply(hot({"data": volume(), "bad": {**dummy(fail=True), "depends_on": "data"}}))

    released = stoker.release(stack.name, "data")

    assert sorted(released.values()) == sorted(it.id for it in sandbox.objects("volume"))
    for volume_id in released.values():
        cloud.delete("volume", volume_id)
