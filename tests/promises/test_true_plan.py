"""The plan is true, and says why."""

import pytest

from stoker import InputError, OperationFailed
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


def secret(length=8):
    return res("OS::Heat::RandomString", length=length)


def booted_with(data):
    return server(user_data=data, user_data_format="RAW")


def on_port(nic=None, **host):
    return {"nic": port(**nic or {}), "host": server(networks=[{"port": ref("nic")}], **host)}


EDITS = {
    "a port renamed under a server": (on_port({"name": "a"}), on_port({"name": "b"}), {"nic": "update none"}),
    "metadata": (on_port(metadata={"v": "1"}), on_port(metadata={"v": "2"}), {"host": "update none"}),
    "a flavor": (on_port(), on_port(flavor="m1.small"), {"host": "update restart"}),
    "an image": (on_port(), on_port(image="heat_cirros_image"), {"host": "update data-loss"}),
    "user data": (on_port(user_data="a"), on_port(user_data="b"), {"host": "replace data-loss"}),
    "a volume grown": ({"disk": volume()}, {"disk": volume(size=2)}, {"disk": "update none"}),
    "a volume dropped": ({"disk": volume()}, {}, {"disk": "delete data-loss"}),
    "a new secret in user data": (
        {"key": secret(8), "host": booted_with(attr("key", "value"))},
        {"key": secret(9), "host": booted_with(attr("key", "value"))},
        {"key": "replace data-loss", "host": "replace data-loss"},
    ),
    "a new secret in metadata": (
        {"key": secret(8), "host": server(metadata={"k": attr("key", "value")})},
        {"key": secret(9), "host": server(metadata={"k": attr("key", "value")})},
        {"key": "replace data-loss", "host": "update none"},
    ),
    "a group grown": ({"g": group(1, port())}, {"g": group(2, port())}, {"g": "update none", "g/1": "create none"}),
    "a group shrunk": ({"g": group(2, port())}, {"g": group(1, port())}, {"g": "update none", "g/1": "delete restart"}),
    "a group dropped": ({"g": group(1, volume())}, {}, {"g": "delete data-loss", "g/0": "delete data-loss"}),
}


@pytest.mark.lab
@pytest.mark.parametrize("name", EDITS)
def test_the_plan_lists_what_the_apply_does(stack, name):
    before, after, expected = EDITS[name]
    stack.apply(hot(before))
    ids, seen = stack.ids(), len(stack.events())

    plan = stack.apply(hot(after))

    assert {it.path: f"{it.action} {it.disruption}" for it in plan.changes if it.action != "keep"} == expected
    assert all(it.certain for it in plan.changes)
    assert moved(ids, stack.ids()) == {path for path, action in actions(plan).items() if action != "update"}
    assert {path for path, _ in stack.events()[seen:]} == {"", *expected}


class TestAReasonLeadsBack:
    UNIT = hot(
        {"key": secret(param("n")), "host": booted_with(attr("key", "value"))},
        parameters={"n": {"type": "number"}},
        outputs=outputs(key=attr("key", "value")),
    )
    N = {"n": {"type": "number", "default": 8}}

    def reasons(self, stack, template, path, files=None):
        stack.apply(template, files)
        return change(stack.plan(parameters={"n": 9}), path).reasons

    def test_to_a_parameter(self, stack):
        template = hot({"key": secret(param("n")), "host": booted_with(attr("key", "value"))}, parameters=self.N)

        assert self.reasons(stack, template, "host") == ("user_data <- key.value <- parameter n",)

    def test_into_a_group_of_nested_stacks(self, stack):
        template = hot({"nodes": group(2, res("unit.yaml", n=param("n")))}, parameters=self.N)

        reasons = self.reasons(stack, template, "nodes/1/host", {"unit.yaml": self.UNIT})

        assert reasons == ("user_data <- nodes/1/key.value <- parameter n",)

    def test_out_of_a_nested_stack(self, stack):
        template = hot(
            {"unit": res("unit.yaml", n=param("n")), "x": dummy(value=attr("unit", "key"))}, parameters=self.N
        )

        reasons = self.reasons(stack, template, "x", {"unit.yaml": self.UNIT})

        assert reasons == ("value <- unit.key <- unit/key.value <- parameter n",)

    def test_through_a_count(self, stack):
        template = hot({"g": group(param("n"), dummy())}, parameters=self.N)

        assert self.reasons(stack, template, "g/8") == ("g.count <- parameter n",)

    def test_through_a_condition(self, stack):
        template = hot({"x": {**dummy(), "condition": {"equals": [param("n"), 8]}}}, parameters=self.N)

        assert self.reasons(stack, template, "x") == ("its condition <- parameter n",)

    def test_to_the_line_of_an_edit(self, stack):
        stack.apply(hot({"in": res("in.yaml")}), {"in.yaml": hot({"x": dummy(value="a")})})

        plan = stack.plan(hot({"in": res("in.yaml")}), {"in.yaml": hot({"x": dummy(value="b")})})

        assert change(plan, "in/x").reasons == ("value <- edit at in.yaml:6",)

    def test_to_a_file(self, stack):
        template = hot({"x": dummy(value={"get_file": "boot.sh"})})
        stack.apply(template, {"boot.sh": "one"})

        assert change(stack.plan(template, {"boot.sh": "two"}), "x").reasons == ("value <- file boot.sh",)


@pytest.mark.lab
def test_a_new_resource_looks_the_same_in_an_update_as_in_a_create(stack):
    template = hot({"key": secret(), "host": server(), "g": group(1, port()) | {"condition": True}})
    in_create = stack.plan(template)
    stack.apply(hot({"key": secret()}))

    in_update = stack.plan(template)

    for path in ("host", "g", "g/0"):
        assert change(in_update, path) == change(in_create, path)
    assert {it.property: it.new for it in change(in_update, "host").diff}["flavor"] == "m1.tiny"


def test_a_plan_writes_nothing(stack, cloud, stoker):
    stack.plan(hot(on_port()))

    assert (cloud.writes(), stoker.stacks()) == ([], [])


def test_an_unknown_that_may_be_unchanged_gives_the_worst_case_and_the_apply_does_less(stack):
    template = hot({"nic": port(), "host": booted_with(attr("nic", "tenant_id"))})
    stack.apply(template)
    before = stack.ids()

    plan = stack.heal("nic")

    host = change(plan, "host")
    assert (host.action, host.certain, host.disruption) == ("replace", False, "data-loss")
    assert moved(before, stack.ids()) == {"nic"}


def test_an_unknown_count_leaves_the_subtree_open(stack):
    size = {"yaql": {"expression": "len($.data)", "data": attr("key", "value")}}

    plan = stack.apply(hot({"key": secret(3), "g": group(size, dummy())}))

    assert (change(plan, "g").open, change(plan, "g").certain) == (True, False)
    assert "g is open" in str(plan.warnings[0])
    assert list(stack.ids()) == ["g", "g/0", "g/1", "g/2", "key"]
    assert actions(stack.plan()) == {}


def test_an_apply_stops_before_a_step_that_would_do_more_than_its_plan(stack, stoker, cloud, sandbox):
    stack.apply(hot({"host": server()}))
    host = stack.ids()["host"]
    sandbox.stop(host)
    plan = stoker.plan_heal(stack.name)
    sandbox.fail(host)
    writes = cloud.writes()

    with pytest.raises(OperationFailed, match="host: stopped: the apply would replace it, where the plan said update"):
        stoker.apply(plan)

    assert cloud.writes() == writes


def test_a_plan_is_refused_once_the_stack_has_changed(stack, stoker):
    stack.apply(hot({"x": dummy(value="a")}))
    stale = stack.plan(hot({"x": dummy(value="b")}))
    stack.apply(hot({"x": dummy(value="c")}))

    with pytest.raises(InputError, match="has changed since this plan"):
        stoker.apply(stale)


def test_a_parameter_that_falls_back_to_its_default_is_pointed_out(stack):
    template = hot({"x": dummy(value=param("p"))}, parameters={"p": {"type": "string", "default": "d"}})
    stack.apply(template, parameters={"p": "given"})

    assert stack.plan().warnings == ()
    assert "parameter p was given before, and now falls back" in str(stack.plan(template).warnings[0])
