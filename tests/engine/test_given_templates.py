"""Chains, delays, and the nested stacks whose template is a property."""

import json

import pytest

from stoker import InputError, OperationFailed
from tests.support import actions, attr, change, dummy, hot, moved, outputs, param, port, ref, res

NAMED = {"name": {"type": "string", "default": "a"}, "key": {"type": "string", "default": "", "hidden": True}}
UNIT = hot(
    {"port": port(name=param("name")), "leaf": {"type": "leaf.yaml"}},
    parameters=NAMED,
    outputs=outputs(id=ref("port"), note={"get_file": "note.txt"}),
)
FILES = {"sub/unit.yaml": UNIT, "sub/leaf.yaml": hot({"it": dummy()}), "sub/note.txt": "hello"}


def remote(template=None, **properties):
    return res("OS::Heat::Stack", template=template or {"get_file": "sub/unit.yaml"}, **properties)


def refusal(stack, resources, files=FILES, **sections):
    with pytest.raises(InputError) as error:
        stack.plan(hot(resources, **sections), files)
    return str(error.value)


@pytest.mark.lab
@pytest.mark.parametrize(
    ("holder", "note", "reference"),
    [
        (
            lambda given: remote(parameters=given, context={"region_name": "RegionOne", "insecure": True}),
            attr("s", "outputs", "note"),
            "",
        ),
        (
            lambda given: res("AWS::CloudFormation::Stack", TemplateURL="sub/unit.yaml", Parameters=given),
            attr("s", "Outputs.note"),
            "arn:",
        ),
    ],
)
def test_a_given_template_is_planned_inside_keeps_its_id_and_heals_exactly(stack, cloud, holder, note, reference):
    given = {"name": param("name"), "key": "hush-hush"}
    top = hot({"s": holder(given)}, parameters=NAMED, outputs=outputs(note=note, ref=ref("s")))

    first = stack.apply(top, FILES)
    before = stack.ids()

    assert actions(first) == dict.fromkeys(["s", "s/port", "s/leaf", "s/leaf/it"], "create")
    assert "hush-hush" not in str(first.changes)
    assert stack.outputs()["note"] == "hello"
    assert stack.outputs()["ref"].startswith(reference)
    assert stack.outputs()["ref"].endswith(before["s"])
    assert actions(stack.apply(top, FILES)) == {}

    plan = stack.apply(top, FILES | {"sub/leaf.yaml": hot({"it": dummy(value="new")})}, {"name": "b"})
    assert actions(plan) == dict.fromkeys(["s", "s/port", "s/leaf/it"], "update")
    assert change(plan, "s/port").reasons == ("name <- parameter name",)
    assert stack.ids() == before

    cloud.delete("port", before["s/port"])
    assert stack.check() == {"s/port": "missing"}
    stack.heal()
    assert moved(before, stack.ids()) == {"s/port"}


def test_a_template_that_is_known_only_later_leaves_its_stack_open(stack):
    text = json.dumps(hot({"it": dummy(value="WORD")}, outputs=outputs(word=attr("it", "output"))))
    made = {"str_replace": {"template": text, "params": {"WORD": ref("port")}}}
    top = hot(
        {"port": port(), "s": remote(made)}, outputs=outputs(all=attr("s", "outputs"), name=attr("s", "stack_name"))
    )

    assert change(stack.apply(top), "s").open
    assert stack.outputs()["all"] == {"word": stack.ids()["port"]}
    assert stack.outputs()["name"].startswith(f"{stack.name}-s-")
    assert actions(stack.apply(top)) == {}


def test_what_a_nested_stack_cannot_do_is_refused_by_name(stack):
    secret = {"str_replace": {"template": json.dumps(hot({"it": dummy(value="X")})), "params": {"X": param("key")}}}

    assert "no region 'Far'" in refusal(stack, {"s": remote(context={"region_name": "Far"})})
    assert "not a secret's id" in refusal(stack, {"s": remote(context={"credential_secret_id": "x"})})
    assert "has a secret in its text" in refusal(stack, {"s": remote(secret)}, parameters=NAMED)
    assert "unit.yaml does not declare it" in refusal(stack, {"s": remote(parameters={"nome": 1})})
    assert "top.yaml#s:1: a template must be a map" in refusal(stack, {"s": remote("sub/unit.yaml")})
    assert "cannot read" in refusal(stack, {"s": res("AWS::CloudFormation::Stack", TemplateURL="none.json")})
    assert "must name a type" in refusal(stack, {"c": res("OS::Heat::ResourceChain", resources=[""])})
    assert "actions" in refusal(stack, {"d": res("OS::Heat::Delay", actions=["UPDATE"])})


@pytest.mark.parametrize(
    "holder",
    [
        remote({"get_file": "slow.yaml"}, timeout=1),
        res("AWS::CloudFormation::Stack", TemplateURL="slow.yaml", TimeoutInMinutes=1),
    ],
)
def test_a_nested_stack_fails_when_its_own_time_is_up(stack, holder):
    with pytest.raises(OperationFailed, match="s/it: the stack s timed out after 60 seconds"):
        stack.apply(hot({"s": holder}), {"slow.yaml": hot({"it": dummy(wait_secs=-1)})})

    assert ("s/it", "CREATE_FAILED") in stack.events()


def chain(*types, **more):
    it = res("OS::Heat::ResourceChain", resources=list(types), resource_properties={"value": "v"}, **more)
    read = outputs(refs=attr("c", "refs"), first=attr("c", "resource.0", "output"))
    return hot({"c": it}, outputs=read)


def test_a_chain_makes_its_members_in_turn_and_changes_only_those_that_differ(stack):
    test, value = "OS::Heat::TestResource", "OS::Heat::Value"
    stack.apply(chain(test, test, value))
    before = stack.ids()

    assert [path for path, _ in stack.events() if "/" in path] == ["c/0", "c/0", "c/1", "c/1", "c/2", "c/2"]
    assert stack.outputs() == {"refs": [before[f"c/{n}"] for n in range(3)], "first": "v"}
    assert actions(stack.apply()) == {}
    assert actions(stack.heal("c/1")) == {"c/1": "replace"}
    assert actions(stack.apply(chain(test, value))) == {"c": "update", "c/1": "replace", "c/2": "delete"}
    assert moved(before, stack.ids()) == {"c/1", "c/2"}
    assert actions(stack.plan(chain(test, value, concurrent=True)))["c"] == "replace"


def test_a_delay_takes_its_time_in_the_steps_that_it_lists(stack, clock):
    def seconds(step):
        began = clock.now()
        step()
        return clock.now() - began

    delay = res("OS::Heat::Delay", min_wait=30, max_jitter=2, jitter_multiplier=5, actions=["CREATE", "DELETE"])

    assert seconds(lambda: stack.apply(hot({"d": delay}))) >= 30
    assert seconds(stack.destroy) >= 30
