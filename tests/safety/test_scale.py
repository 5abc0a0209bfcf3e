"""`scale` sets a group's size, and touches nothing else."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, attr, dummy, group, hot, moved, outputs, port, ref, res

NONE = "OS::Heat::None"


def scaling(size, member):
    return res("OS::Heat::AutoScalingGroup", min_size=1, max_size=5, desired_capacity=size, resource=member)


@pytest.fixture
def scale(stack, stoker):
    def scale(size, *remove, path="g"):
        stoker.apply(plan := stoker.plan_scale(stack.name, path, size, remove=remove))
        return actions(plan)

    return scale


def members(stack, path="g"):
    return [it for it in stack.ids() if it.rpartition("/")[0] == path]


@pytest.mark.lab
@pytest.mark.parametrize("kind", [group, scaling])
def test_the_named_member_goes_and_the_size_holds_until_the_templates_changes(stack, scale, kind):
    def template(size):
        resources = {"g": kind(size, port()), "always": port(replacement_policy="REPLACE_ALWAYS")}
        return hot(resources, outputs=outputs(refs=attr("g", "refs")))

    stack.apply(template(3))
    before, (first, second, third) = stack.ids(), members(stack)
    stack.mark(third)

    assert scale(2, before[second]) == {second: "delete"}
    assert sorted(stack.outputs()["refs"]) == sorted([before[first], before[third]])
    assert list(scale(4).values()) == ["create", "create"]
    assert second not in members(stack)
    assert moved(before, stack.ids()).isdisjoint([first, third, "always", "g"])
    stack.mark(third, clear=True)
    assert actions(stack.apply(template(3))) == {"always": "replace"}
    stack.apply(template(1))
    assert len(members(stack)) == 1


@pytest.mark.parametrize("kind", [group, scaling])
def test_a_member_that_is_removed_at_the_same_size_gives_way_to_a_new_one(stack, scale, kind):
    stack.apply(hot({"g": kind(2, port())}))
    first, second = members(stack)

    assert sorted(scale(2, first.removeprefix("g/")).values()) == ["create", "delete"]
    assert first not in members(stack)
    assert second in members(stack)
    assert actions(stack.plan()) == {}


def test_what_reads_a_nested_group_follows(stack, scale):
    files = {"tier.yaml": hot({"g": group(1, dummy())}, outputs=outputs(all={"list_join": [",", attr("g", "refs")]}))}
    stack.apply(hot({"tier": res("tier.yaml"), "reader": dummy(value=attr("tier", "all")), "other": dummy()}), files)

    assert scale(2, path="tier/g") == {"tier/g/1": "create", "reader": "update"}
    assert actions(stack.plan()) == {}
    assert {it.status for it in stack.show().resources} <= {"CREATE_COMPLETE", "UPDATE_COMPLETE"}


def test_an_instance_group_is_scaled_too(stack, scale):
    launch = res("AWS::AutoScaling::LaunchConfiguration", ImageId="cirros", InstanceType="m1.tiny")
    instances = res(
        "OS::Heat::InstanceGroup", AvailabilityZones=["nova"], LaunchConfigurationName=ref("launch"), Size=2
    )
    stack.apply(
        hot({"launch": launch, "g": instances}), environment={"resource_registry": {"AWS::EC2::Instance": NONE}}
    )
    first, second = members(stack)

    assert scale(1, second) == {second: "delete"}
    assert (members(stack), actions(stack.plan())) == ([first], {})


def test_one_that_failed_goes_on_when_it_is_run_again(stack, scale, sandbox):
    stack.apply(hot({"g": scaling(1, port())}))
    sandbox.inject(Fault(service="network", method="POST", path="/ports", status=400, times=1))

    with pytest.raises(OperationFailed):
        scale(3)
    scale(3)

    assert (len(members(stack)), stack.show().status, actions(stack.plan())) == (3, "UPDATE_COMPLETE", {})


@pytest.mark.parametrize(
    ("path", "size", "remove", "cause"),
    [
        ("g", 6, [], "its max_size is 5"),
        ("g", 0, [], "its min_size is 1"),
        ("g", 1, ["other"], "g has no member 'other'"),
        ("other", 1, [], "other is no group"),
    ],
)
def test_what_cannot_be_is_refused(stack, scale, path, size, remove, cause):
    stack.apply(hot({"g": scaling(2, dummy()), "other": dummy()}))

    with pytest.raises(InputError, match=cause):
        scale(size, *remove, path=path)


def test_it_has_no_rollback(stack, stoker):
    stack.apply(hot({"g": group(1, dummy())}))

    with pytest.raises(InputError, match="no rollback"):
        stoker.apply(stoker.plan_scale(stack.name, "g", 2), rollback=True)
