"""An update of parameters visits only what reads them, and must still do all that a whole plan would."""

import pytest

from tests.support import attr, hot, outputs, param, ref, res

SWITCH = {"parameters": {"on": {"type": "boolean"}}, "conditions": {"on": param("on")}}


def value(of):
    return res("OS::Heat::Value", value=of)


def test_an_output_ends_with_the_resource_that_a_condition_switches_off(stack):
    template = hot({"it": value("here") | {"condition": "on"}}, **SWITCH, outputs=outputs(it=attr("it", "value")))
    stack.apply(template, parameters={"on": True})

    stack.apply(parameters={"on": False})

    assert stack.outputs() == {"it": None}


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("kind", "function", "first", "second", "expected"),
    [
        ("number", {"str_replace": {"template": "X", "params": {"X": param("it")}}}, "3", "3.0", "3.0"),
        (
            "json",
            {"repeat": {"for_each": {"X": param("it")}, "template": "X"}},
            {"a": 1, "b": 2},
            {"b": 2, "a": 1},
            ["b", "a"],
        ),
    ],
)
def test_a_value_that_only_a_function_can_tell_from_the_old_is_a_change(
    stack, is_nested, kind, function, first, second, expected
):
    sections = {"parameters": {"it": {"type": kind}}, "outputs": outputs(value=attr("it", "value"))}
    unit = hot({"it": value(function)}, **sections)
    top = hot({"it": res("unit.yaml", it=param("it"))}, **sections) if is_nested else unit
    stack.apply(top, {"unit.yaml": unit}, {"it": first})

    stack.apply(parameters={"it": second})

    assert stack.outputs() == {"value": expected}


def test_a_secret_of_a_skipped_stack_stays_masked_where_an_object_shows_it(stack):
    rule = res("OS::Neutron::SecurityGroupRule", security_group=param("fence"), description=attr("word", "value"))
    unit = hot({"word": res("OS::Heat::RandomString"), "rule": rule}, parameters={"fence": {"type": "string"}})
    resources = {"fence": res("OS::Neutron::SecurityGroup"), "unit": res("unit.yaml", fence=ref("fence"))}
    template = hot(resources, **SWITCH, outputs=outputs(shown={"if": ["on", attr("fence", "show"), ""]}))
    stack.apply(template, {"unit.yaml": unit}, {"on": False})

    stack.apply(parameters={"on": True})

    assert stack.show().secret_outputs == ("shown",)


def test_a_nested_stack_sees_that_its_holders_policy_is_gone(stack):
    shown = outputs(value=attr("it", "value"))
    unit = hot({"it": value({"resource_facade": "update_policy"})}, outputs=shown)
    holder = res("unit.yaml") | {"update_policy": param("policy")}
    template = hot({"it": holder}, parameters={"policy": {"type": "json"}}, outputs=shown)
    stack.apply(template, {"unit.yaml": unit}, {"policy": {"a": 1}})

    stack.apply(parameters={"policy": {}})

    assert stack.outputs() == {"value": {}}
