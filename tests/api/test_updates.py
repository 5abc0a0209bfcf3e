"""What a PUT and a PATCH keep, and how an operation ends."""

import json

import pytest
from heatclient import exc

from stoker import Source
from tests.api.driver import eventually
from tests.support import attr, dummy, group, hot, moved, outputs, param, port, ref, res


def echo(*names):
    parameters = {name: {"type": "string", "default": "default"} for name in names}
    return hot({}, parameters=parameters, outputs=outputs(**{name: param(name) for name in names}))


def test_a_patch_keeps_what_it_does_not_name_and_a_put_starts_afresh(stack):
    environment = {"parameters": {"b": "env"}, "parameter_defaults": {"c": "defaults"}}
    stack.create(echo(*"abcd"), parameters={"a": "given"}, environment=environment, tags="x,y", timeout_mins=7)

    stack.update(parameters={"d": "patched"})
    assert stack.outputs() == {"a": "given", "b": "env", "c": "defaults", "d": "patched"}
    assert stack.show().tags == ["x", "y"]

    stack.update(environment={"parameters": {"a": "env wins now"}}, clear_parameters=["b"])
    assert stack.outputs() == {"a": "env wins now", "b": "default", "c": "defaults", "d": "patched"}

    stack.update(echo(*"abcd"))
    assert set(stack.outputs().values()) == {"default"}
    assert (not stack.show().tags, stack.show().timeout_mins) == (True, 7)


def test_a_patch_drops_a_parameter_that_its_template_no_longer_declares(stack, heat):
    stack.create(echo("a", "b"), parameters={"a": "1", "b": "2"})

    heat.stacks.update(stack.id, existing=True, template=echo("a"))

    assert stack.wait("UPDATE_COMPLETE").outputs() == {"a": "1"}


def test_environment_files_are_merged_in_order_and_a_patch_adds_to_the_registry(stack, heat):
    files = {
        "1.env": {
            "parameters": {"a": "one,"},
            "parameter_merge_strategies": {"a": "merge"},
            "resource_registry": {"My::A": "OS::Heat::None", "My::B": "OS::Heat::None"},
        },
        "2.env": {"parameters": {"a": "two"}},
    }
    template = {**echo("a"), "resources": {"x": {"type": "My::A"}, "y": {"type": "My::B"}}}
    before = stack.create(template, files, environment_files=list(files)).ids()

    stack.update(files={"b.yaml": hot({})}, environment={"resource_registry": {"My::B": "b.yaml"}})

    assert stack.outputs() == {"a": "one,two"}
    assert moved(before, stack.ids()) == {"y"}
    registry = heat.stacks.environment(stack.id)["resource_registry"]
    assert registry == {"My::A": "OS::Heat::None", "My::B": "b.yaml", "resources": {}}


def test_a_refused_update_leaves_no_trace(stack):
    stack.create(echo("a"), parameters={"a": "kept"})
    events = stack.events()

    with pytest.raises(exc.HTTPBadRequest, match="unknown parameter 'b'"):
        stack.begin_update(parameters={"a": "lost", "b": ""}, tags="lost")

    assert (stack.status(), stack.outputs(), stack.events()) == ("CREATE_COMPLETE", {"a": "kept"}, events)


def test_the_server_reads_no_file_of_its_own_and_fetches_no_unlisted_url(stack, served, tmp_path):
    (tmp_path / "child.yaml").write_text(json.dumps(hot({})))
    for name in (f"{tmp_path}/child.yaml", f"file://{tmp_path}/child.yaml", f"{served.url}/child.yaml"):
        for resource in (res(name), dummy(value={"get_file": name})):
            with pytest.raises(exc.HTTPBadRequest, match=r"not in the input|--fetch-host"):
                stack.begin_create(hot({"a": resource}))


def test_converge_mends_what_no_check_has_seen(stack, cloud):
    before = stack.create(hot({"a": port(), "b": port()})).ids()
    cloud.delete("port", before["a"])

    assert stack.update().ids() == before
    assert moved(before, stack.update(converge=True).ids()) == {"a"}


def test_a_mark_can_be_put_by_id_and_withdrawn(stack, heat):
    before = stack.create(hot({"a": port()})).ids()

    heat.resources.mark_unhealthy(stack.id, before["a"], True, "by id")
    assert stack.resources()["a"].resource_status_reason == "by id"
    stack.mark("a", unhealthy=False)

    assert (stack.statuses(), stack.status()) == ({"a": "CHECK_COMPLETE"}, "CREATE_COMPLETE")
    assert stack.update().ids() == before


def test_a_failed_create_rolls_back_to_nothing(stack, cloud):
    template = hot({"nic": port(), "g": group(1, dummy(value=ref("nic"), fail=True))})

    stack.create(template, disable_rollback=False, expect="ROLLBACK_COMPLETE")

    assert (stack.resources(), cloud.leftovers()) == ({}, [])
    own = [it.resource_status for it in stack.events() if it.physical_resource_id == stack.id]
    assert own == ["CREATE_IN_PROGRESS", "CREATE_FAILED", "ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE"]
    assert "resources.g.resources.0: Test Resource failed" in stack.show().stack_status_reason
    stack.update(hot({"nic": port()}))


def test_a_time_out_fails_the_stack_and_says_what_it_waited_for(stack):
    stack.create(hot({"g": group(1, dummy(wait_secs=-1))}), timeout_mins=1, expect="CREATE_FAILED")

    assert stack.show().stack_status_reason.startswith("Timed out after 1 min")
    assert "CREATE_IN_PROGRESS" not in stack.statuses().values()


def test_outputs_show_what_is_known_while_a_create_goes_on(stack):
    resources = {"quick": dummy(value="made"), "slow": dummy(wait_secs=-1)}
    stack.begin_create(hot(resources, outputs=outputs(quick=attr("quick", "output"), slow=attr("slow", "output"))))

    assert eventually(lambda: (found := stack.outputs())["quick"] and found) == {"quick": "made", "slow": None}


def test_a_command_and_a_server_work_on_the_same_stacks(stacks, stoker, heat, tmp_path):
    (tmp_path / "child.yaml").write_text(json.dumps(hot({"nic": port()})))
    (tmp_path / "top.yaml").write_text(json.dumps({**echo("a"), "resources": {"child": res("My::Child")}}))
    (tmp_path / "env.yaml").write_text("{parameters: {a: from a file}, resource_registry: {My::Child: child.yaml}}")
    stack = stacks("shared")
    stack.id = stoker.apply(stoker.plan("shared", Source(tmp_path / "top.yaml", [tmp_path / "env.yaml"]))).id
    before = stack.ids()

    stoker.mark("shared", "child/nic")
    stack.update(environment={"parameter_defaults": {"unused": 1}})

    assert moved(before, stack.ids()) == {"child/nic"}
    assert stoker.show("shared").outputs == {"a": "from a file"}
    eventually(lambda: not stoker.plan("shared").changed)


def test_a_change_of_external_id_is_accepted_and_fails_before_anything_moves(stack):
    before = stack.create(hot({"it": dummy(), "other": dummy(value="a")})).ids()
    external = {"type": "OS::Heat::TestResource", "external_id": "theirs"}

    stack.update(hot({"it": external, "other": dummy(value="b", update_replace=True)}), expect="UPDATE_FAILED")

    assert "external_id cannot be added" in stack.show().stack_status_reason
    assert stack.update(hot({"it": dummy(), "other": dummy(value="a")})).ids() == before
