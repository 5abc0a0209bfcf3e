"""An operation that is cut short, by another request, a failure, a time-out or a restart, leaves nothing half done."""

import pytest
from heatclient import exc

from tests.api.driver import eventually
from tests.api.test_concurrency import own_events, release
from tests.support import attr, dummy, group, hot, moved, outputs, param, port, ref, res

LABEL = {"label": {"type": "string", "default": "old"}}
UNIT = hot(
    {"work": dummy(value=param("label"), fail=param("fail"))},
    parameters={**LABEL, "fail": {"type": "boolean", "default": False}},
    outputs=outputs(label=attr("work", "output")),
)
FILES = {"unit.yaml": UNIT}
READ = attr("unit", "label")


def hooked(path, hook="pre-update"):
    section = {"hooks": hook}
    for name in reversed(path.split("/")):
        section = {name: section}
    return {"resource_registry": {"resources": section}}


def until_paused(stack):
    eventually(lambda: any("paused" in it.resource_status_reason for it in stack.events()))


def value_of(stack, name):
    return stack.heat.resources.get(stack.address, name).attributes["output"]


def test_a_readers_reader_follows_though_the_server_was_restarted_between_them(stack, served):
    readers = {"first": dummy(value=READ, update_replace=True), "second": dummy(value=ref("first"))}
    stack.create(hot({"unit": res("unit.yaml"), **readers}), FILES, environment=hooked("second"))
    unit = stack.nested("unit").begin_update(parameters={"label": "new"})
    until_paused(stack)

    served.restart()
    release(stack, "second")

    unit.wait("UPDATE_COMPLETE")
    assert value_of(stack, "second") == stack.ids()["first"]
    assert [it.resource_status for it in stack.events(resource_name="first")][-1] == "DELETE_COMPLETE"


def test_a_sibling_stack_that_reads_is_finished_though_another_request_came_between(stack):
    resources = {"unit": res("unit.yaml"), "reader": res("unit.yaml", label=READ), "other": res("unit.yaml")}
    stack.create(hot(resources), FILES, environment=hooked("reader/work"))
    unit, reader = stack.nested("unit").begin_update(parameters={"label": "new"}), stack.nested("reader")
    until_paused(reader)

    other = stack.nested("other").begin_update(parameters={"label": "other"})
    eventually(lambda: value_of(other, "work") == "other")
    release(reader, "work")

    unit.wait("UPDATE_COMPLETE")
    assert value_of(reader, "work") == "new"


def test_a_childs_rollback_mends_the_reader_that_failed(stack):
    resources = {"unit": res("unit.yaml", label="false"), "reader": dummy(fail=READ)}
    stack.create(hot(resources), FILES)

    stack.nested("unit").update(parameters={"label": "true"}, disable_rollback=False, expect="ROLLBACK_COMPLETE")

    assert stack.status() == stack.statuses()["reader"] == "UPDATE_COMPLETE"


def test_a_readers_failure_fails_only_the_update_that_it_follows(stack):
    resources = {"unit": res("unit.yaml", label="false"), "reader": dummy(fail=READ), "other": res("unit.yaml")}
    stack.create(hot(resources), FILES, environment=hooked("other/work"))
    other = stack.nested("other").begin_update()

    stack.nested("unit").update(parameters={"label": "true"}, expect="UPDATE_FAILED")

    assert other.status() == "UPDATE_IN_PROGRESS"
    release(other, "work")
    other.wait("UPDATE_COMPLETE")
    assert stack.status() == "UPDATE_FAILED"


def test_a_root_whose_reader_was_held_up_by_another_childs_failure_ends_whole(stack):
    resources = {"unit": res("unit.yaml"), "reader": dummy(value=READ), "other": res("unit.yaml")}
    stack.create(hot(resources), FILES, environment=hooked("reader", "post-update"))
    unit = stack.nested("unit").begin_update(parameters={"label": "new"})
    until_paused(stack)

    stack.nested("other").update(parameters={"fail": True}, expect="UPDATE_FAILED")
    release(stack, "reader", "post-update")

    unit.wait("UPDATE_COMPLETE")
    assert stack.status() == "UPDATE_COMPLETE"


def test_replace_always_does_not_fire_in_a_stack_that_only_reads(stack):
    reader = hot({"work": dummy(value=param("label")), "nic": port(replacement_policy="REPLACE_ALWAYS")})
    template = hot({"unit": res("unit.yaml"), "reader": res("reader.yaml", label=READ)})
    before = stack.create(template, {**FILES, "reader.yaml": {**reader, "parameters": LABEL}}).ids()

    stack.nested("unit").update(parameters={"label": "new"})

    assert value_of(stack.nested("reader"), "work") == "new"
    assert moved(before, stack.ids()) == set()


def test_a_scale_in_takes_a_member_whose_own_update_is_under_way(stack):
    stack.create(hot({"units": group(2, res("unit.yaml"))}), FILES, environment=hooked("units/1/work"))
    unit = stack.nested("units/1").begin_update()
    until_paused(unit)

    stack.update(hot({"units": group(1, res("unit.yaml"))}), FILES)

    assert unit.status() == "DELETE_COMPLETE"


def test_a_childs_rollback_undoes_its_edit_after_a_restart(stack, served):
    stack.create(hot({"unit": res("unit.yaml")}), FILES, environment=hooked("unit/work", "post-update"))
    unit = stack.nested("unit").begin_update(parameters={"label": "new"})
    until_paused(unit)
    served.restart()

    unit.heat.actions.cancel_update(unit.address)

    assert eventually(lambda: unit.show().parameters["label"] == "old")
    release(unit, "work", "post-update")
    assert unit.wait("ROLLBACK_COMPLETE").outputs() == {"label": "old"}


def test_the_roots_rollback_gives_a_child_its_edit_back(stack):
    stack.create(hot({"unit": res("unit.yaml")}), FILES)
    stack.nested("unit").update({**UNIT, "resources": {**UNIT["resources"], "nic": port()}})
    before = stack.ids()

    failing = hot({"unit": res("unit.yaml"), "gate": dummy(fail=True)})
    stack.update(failing, FILES, disable_rollback=False, expect="ROLLBACK_COMPLETE")

    assert stack.ids() == before


def test_a_restore_gives_a_child_the_edit_that_it_had(stack, heat):
    stack.create(hot({"unit": res("unit.yaml")}), FILES)
    unit = stack.nested("unit").update(parameters={"label": "saved"})
    snapshot = heat.stacks.snapshot(stack.address)["id"]
    stack.wait("SNAPSHOT_COMPLETE").update()

    heat.stacks.restore(stack.address, snapshot)

    stack.wait("RESTORE_COMPLETE")
    assert unit.outputs() == {"label": "saved"}


def test_a_time_out_in_the_clean_up_does_not_roll_back_to_what_is_gone(stack, served, clock):
    def template(value):
        return hot({"data": dummy(value=value, update_replace=True), **({"slow": dummy()} if value == "old" else {})})

    stack.create(template("old"), environment=hooked("slow", "pre-delete"))
    stack.begin_update(template("new"), disable_rollback=False)
    eventually(lambda: any(it.resource_status == "DELETE_COMPLETE" for it in stack.events()))

    served.stop()
    clock.skip(3600)
    served.start()

    stack.wait("UPDATE_FAILED")
    assert value_of(stack, "data") == "new"
    stack.heat.stacks.delete(stack.address)
    release(stack, "slow", "pre-delete")


def test_a_root_between_two_templates_is_not_left_in_progress_by_a_child(stack):
    resources = {"unit": res("unit.yaml"), "reader": dummy(value=READ)}
    stack.create(hot({**resources, "gate": dummy()}), FILES)
    stack.update(hot({**resources, "gate": dummy(fail=True)}), FILES, expect="UPDATE_FAILED")
    stack.act("check")

    stack.nested("unit").update(parameters={"label": "new"})

    assert (stack.status(), value_of(stack, "reader")) == ("CHECK_COMPLETE", "new")


def test_deleting_a_snapshot_does_not_hide_the_end_of_an_update(stack, heat):
    stack.create(hot({"work": dummy()}), environment=hooked("work"))
    snapshot = heat.stacks.snapshot(stack.address)["id"]
    stack.wait("SNAPSHOT_COMPLETE").begin_update()
    until_paused(stack)

    heat.stacks.snapshot_delete(stack.address, snapshot)
    release(stack, "work")

    assert own_events(stack.wait("UPDATE_COMPLETE"))[-1] == "UPDATE_COMPLETE"


def test_a_child_takes_no_update_once_the_roots_delete_has_begun(stack, cloud):
    unit = hot({"nic": port(), "net": res("OS::Neutron::Net")})
    net = stack.create(hot({"unit": res("unit.yaml")}), {"unit.yaml": unit}).ids()["unit/net"]
    squatter = cloud.create("port", network_id=net)["id"]
    stack.heat.stacks.delete(stack.address)
    stack.wait("DELETE_FAILED")

    try:
        with pytest.raises(exc.HTTPBadRequest, match="being deleted"):
            stack.nested("unit").begin_update()
    finally:
        cloud.delete("port", squatter)


def test_a_delete_from_above_does_not_take_what_an_abandon_has_handed_out(stack, cloud):
    template = hot({"unit": res("unit.yaml"), "leaving": res("nic.yaml")})
    stack.create(template, {**FILES, "nic.yaml": hot({"nic": port()})}, environment=hooked("unit/work"))
    nic, leaving = stack.ids()["leaving/nic"], stack.nested("leaving")
    unit = stack.nested("unit").begin_update()
    stack.heat.stacks.abandon(leaving.address)

    with pytest.raises(exc.HTTPConflict):
        stack.heat.stacks.delete(stack.address)

    release(unit, "work")
    leaving.wait("DELETE_COMPLETE")
    cloud.delete("port", nic)
