"""A nested stack is a real one: it has an id, a template and events, and can be updated by itself."""

import json

import pytest
from heatclient import exc

from stoker.sandbox import Fault
from tests.support import attr, dummy, group, hot, moved, outputs, param, port, ref, res, server

UNIT = hot(
    {"key": res("OS::Heat::RandomString"), "work": dummy(value=param("label"))},
    parameters={"label": {"type": "string", "default": "plain"}},
    outputs=outputs(key=attr("key", "value"), label=attr("work", "output")),
)
FILES = {"unit.yaml": UNIT}


def fleet(**more):
    units = group(2, res("unit.yaml", label="unit-%index%"))
    resources = {"units": units, "keys": res("OS::Heat::Value", value=attr("units", "key")), **more}
    return hot(resources, outputs=outputs(keys=attr("keys", "value"), labels=attr("units", "label")))


def own_events(stack):
    return [it.resource_status for it in stack.events() if it.physical_resource_id == stack.id]


def test_a_nested_stack_knows_its_parent_its_template_and_its_values(stack, heat):
    stack.create(fleet(), FILES)
    units, unit = stack.nested("units"), stack.nested("units/1")

    assert (units.show().parent, unit.show().parent) == (stack.id, units.id)
    assert heat.stacks.get(unit.name).id == unit.id
    assert heat.stacks.template(unit.id) == UNIT
    assert heat.stacks.template(units.id)["resources"] == {
        name: {"type": "unit.yaml", "properties": {"label": f"unit-{name}"}} for name in "01"
    }
    assert unit.show().parameters["label"] == unit.outputs()["label"] == "unit-1"
    assert own_events(unit) == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]
    assert [it.id for it in heat.stacks.list(show_nested=True, filters={"owner_id": stack.id})] == [units.id]
    assert stack.resources()["units"].required_by == ["keys"]
    assert stack.resources()["units/1/key"].parent_resource == "1"


def test_an_unchanged_update_shows_holders_as_updated_and_touches_nothing(stack):
    stack.create(fleet(), FILES)
    events = len(stack.events(nested_depth=5))

    stack.update(fleet(), FILES)

    updated = {path for path, status in stack.statuses().items() if status == "UPDATE_COMPLETE"}
    assert updated == {"units", "units/0", "units/1"}
    assert stack.nested("units/0").status() == "UPDATE_COMPLETE"
    assert len(stack.events(nested_depth=5)) == events + 2


def test_an_update_of_a_child_reaches_what_reads_it_and_nothing_else(stack):
    stack.create(fleet(nic=port(replacement_policy="REPLACE_ALWAYS")), FILES)
    before, keys = stack.ids(), stack.outputs()["keys"]
    stack.mark("units/0/key")
    stack.mark("units/1/key")

    unit = stack.nested("units/1").update()

    assert moved(before, stack.ids()) == {"units/1/key"}
    assert stack.outputs()["keys"] == [keys[0], unit.outputs()["key"]] != keys
    assert stack.statuses()["units/0/key"] == "CHECK_FAILED"
    assert own_events(unit)[2:] == own_events(stack)[2:] == ["UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"]


def test_the_root_does_not_move_if_none_of_its_own_resources_does(stack):
    stack.create(fleet(), FILES)

    stack.nested("units/0").update(parameters={"label": "special"})

    assert stack.outputs()["labels"] == ["special", "unit-1"]
    assert (stack.status(), stack.statuses()["units"]) == ("CREATE_COMPLETE", "CREATE_COMPLETE")
    assert stack.nested("units").status() == "CREATE_COMPLETE"


def test_an_edit_outlasts_other_updates_from_below_and_the_roots_update_overwrites_it(stack):
    stack.create(fleet(), FILES)
    unit = stack.nested("units/0")
    unit.update({**UNIT, "resources": {**UNIT["resources"], "extra": dummy()}}, parameters={"label": "own"})
    stack.nested("units/1").update(parameters={"label": "other"})
    unit.update()
    assert stack.outputs()["labels"] == ["own", "other"]
    assert "extra" in stack.heat.stacks.template(unit.id)["resources"]
    assert "units/0/extra" in stack.ids()

    stack.update()

    assert stack.outputs()["labels"] == ["unit-0", "unit-1"]
    assert "units/0/extra" not in stack.ids()
    assert stack.heat.stacks.template(unit.id) == UNIT


def test_a_groups_stack_takes_its_own_generated_template_back(stack, heat):
    stack.create(fleet(), FILES)
    units, before = stack.nested("units"), stack.ids()
    generated = heat.stacks.template(units.id)
    del generated["resources"]["0"]

    heat.stacks.update(units.id, existing=True, template=generated)
    units.wait("UPDATE_COMPLETE")

    assert moved(before, stack.ids()) == {"units/0", "units/0/key", "units/0/work"}
    assert stack.outputs()["labels"] == ["unit-1"]


def test_a_childs_preview_is_what_its_update_does(stack, heat):
    stack.create(fleet(), FILES)
    stack.mark("units/0/key")

    changes = heat.stacks.preview_update(stack.ids()["units/0"], existing=True, parameters={"label": "new"})

    named = {key: [it["resource_name"] for it in rows] for key, rows in changes["resource_changes"].items() if rows}
    assert named == {"replaced": ["key"], "updated": ["work"]}


def test_a_child_is_healed_without_going_on_with_the_roots_failed_update(stack):
    stack.create(fleet(gate=dummy(), later={**dummy(), "depends_on": "gate"}, old=dummy()), FILES)
    broken = fleet(gate=dummy(fail=True), later={**dummy(value="new"), "depends_on": "gate"})
    stack.update(broken, FILES, expect="UPDATE_FAILED")
    before, statuses = stack.ids(), stack.statuses()
    stack.mark("units/0/key")

    stack.nested("units/0").update()

    assert moved(before, stack.ids()) == {"units/0/key"}
    assert [stack.statuses()[name] for name in ("gate", "later", "old")] == ["UPDATE_FAILED", *["CREATE_COMPLETE"] * 2]
    assert statuses["gate"] == stack.status() == "UPDATE_FAILED"


def test_a_childs_failure_is_its_own_and_can_roll_back(stack):
    files = {"unit.yaml": {**UNIT, "resources": {**UNIT["resources"], "gate": dummy(fail=param("fail"))}}}
    files["unit.yaml"]["parameters"] = {**UNIT["parameters"], "fail": {"type": "boolean", "default": False}}
    stack.create(fleet(), files)
    unit = stack.nested("units/0").update(parameters={"label": "kept"})

    unit.update(parameters={"label": "lost", "fail": True}, disable_rollback=False, expect="ROLLBACK_COMPLETE")

    assert stack.outputs()["labels"] == ["kept", "unit-1"]
    assert "resources.gate: Test Resource failed" in unit.show().stack_status_reason
    assert stack.status() == "CREATE_COMPLETE"


def test_a_child_that_would_break_its_readers_is_refused(stack):
    stack.create(fleet(), FILES)

    with pytest.raises(exc.HTTPBadRequest, match="no output 'key'"):
        stack.nested("units/0").begin_update(hot({}))

    assert stack.nested("units/0").status() == "CREATE_COMPLETE"


def test_a_child_that_is_deleted_by_its_id_comes_back_with_the_roots_update(stack, heat):
    stack.create(hot({"a": res("unit.yaml"), "b": res("unit.yaml"), "c": dummy(value=attr("a", "label"))}), FILES)
    before, child = stack.ids(), stack.nested("a")

    child.delete()

    assert heat.stacks.get(child.id).deletion_time
    assert moved(before, stack.ids()) == {"a", "a/key", "a/work"}
    assert stack.update().ids().keys() == before.keys()


def test_a_hidden_parameter_stays_hidden_in_every_nested_view(stack, heat, http):
    units = group(1, res("unit.yaml", label=param("secret")))
    template = hot({"units": units}, parameters={"secret": {"type": "string", "hidden": True}})
    stack.create(template, FILES, parameters={"secret": "hush-hush"})
    stack.mark("units/0/work")
    stack.nested("units/0").update()

    views = ["?resolve_outputs=false", "/template", "/environment", "/events", "/resources"]
    paths = [it.path + view for it in (stack, stack.nested("units"), stack.nested("units/0")) for view in views]
    preview = http.patch(f"{stack.path}/preview?show_nested=true", json={})

    assert all("hush-hush" not in reply.text and reply.ok for reply in (preview, *map(http.get, paths)))
    assert stack.nested("units/0").outputs()["label"] == "hush-hush"
    stack.nested("units").update(heat.stacks.template(stack.ids()["units"]), FILES)
    assert stack.nested("units/0").outputs()["label"] == "hush-hush"
    assert all("hush-hush" not in reply.text for reply in map(http.get, paths))


@pytest.mark.lab
def test_a_server_healed_through_its_unit_keeps_its_port(stack, cloud):
    unit = hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])}, outputs=outputs(id=ref("host")))
    template = hot({"unit": res("unit.yaml")}, outputs=outputs(id=attr("unit", "id")))
    before = stack.create(template, {"unit.yaml": json.dumps(unit)}).ids()
    cloud.delete("server", before["unit/host"])
    child = stack.nested("unit").act("check", "CHECK_FAILED")

    child.update()

    after = stack.ids()
    assert moved(before, after) == {"unit/host"}
    assert cloud.get("port", after["unit/nic"])["device_id"] == after["unit/host"] == stack.outputs()["id"]


def test_what_names_an_object_of_a_healed_child_follows_it_in_the_roots_next_update(stack, cloud):
    unit = hot({"fence": res("OS::Neutron::SecurityGroup", name="fence")})
    stack.create(hot({"a": res("unit.yaml"), "nic": port(security_groups=["fence"])}), {"unit.yaml": unit})
    cloud.update("port", stack.ids()["nic"], security_groups=[])
    cloud.delete("security_group", stack.ids()["a/fence"])
    stack.mark("a/fence")
    stack.nested("a").update()

    ids = stack.update().ids()

    assert cloud.get("port", ids["nic"])["security_groups"] == [ids["a/fence"]]


def test_a_nested_update_leaves_the_old_stack_of_a_holder_whose_replacement_has_failed(stack, sandbox, cloud):
    stack.create(hot({"units": group(1, port())}))
    old = stack.ids()["units/0"]
    stack.mark("units")
    sandbox.inject(Fault(method="POST", path="/ports", status=400))
    stack.update(expect="UPDATE_FAILED")

    units = stack.nested("units")
    previewed = stack.heat.stacks.preview_update(units.address, existing=True)["resource_changes"]
    units.update()

    assert cloud.get("port", old)
    assert previewed["deleted"] == previewed["replaced"] == []
