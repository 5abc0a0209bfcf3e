"""Groups of instances, and the launch configurations that they are made from."""

import pytest

from stoker import InputError, OperationFailed
from tests.support import actions, attr, change, dummy, hot, moved, outputs, param, ref, res, server

ZONES = {"AvailabilityZones": ["nova"], "LaunchConfigurationName": ref("config")}
DATA = {"data": {"type": "string", "default": "#!/bin/first-word", "hidden": True}}
STAND_IN = {
    "files": {
        "unit.yaml": hot(
            {"it": dummy(value=param("UserData"), fail=param("fail"))},
            parameters={
                **{name: {"type": "string"} for name in ("ImageId", "InstanceType", "UserData")},
                "Tags": {"type": "comma_delimited_list"},
                "fail": {"type": "boolean", "default": False},
            },
        )
    },
    "environment": {"resource_registry": {"AWS::EC2::Instance": "unit.yaml"}},
}


def config(**more):
    given = {"ImageId": "cirros", "InstanceType": "m1.tiny", "UserData": param("data"), **more}
    return res("AWS::AutoScaling::LaunchConfiguration", **given)


def fleet(size, policy=None, launch=None, **more):
    group = res("OS::Heat::InstanceGroup", Size=size, **ZONES | more)
    group |= {"update_policy": {"RollingUpdate": policy}} if policy else {}
    return hot({"config": launch or config(), "g": group}, parameters=DATA)


def scalable(**more):
    given = {"AvailabilityZones": ["nova"], "MinSize": 1, "MaxSize": 3, **more}
    return res("AWS::AutoScaling::AutoScalingGroup", **given)


def members(stack):
    return {path for path in stack.ids() if path.count("/") == 1}


def of_members(plan):
    return sorted(action for path, action in actions(plan).items() if path.count("/") == 1)


@pytest.mark.lab
def test_members_keep_their_launch_configuration_and_heal_one_by_one(stack, cloud):
    def top(size, flavor):
        tags = [{"Key": "role", "Value": "web"}]
        group = scalable(**ZONES, DesiredCapacity=size, Cooldown=5, Tags=tags, VPCZoneIdentifier=[subnet])
        listed = outputs(addresses=attr("g", "InstanceList"))
        return hot({"config": config(InstanceType=flavor), "g": group}, parameters=DATA, outputs=listed)

    subnet = cloud.get("network", cloud.id_of("network", "private"))["subnets"][0]
    first = stack.apply(top(1, "m1.tiny"))
    [old], before = members(stack), stack.ids()
    made = cloud.get("server", before[old])

    assert stack.outputs()["addresses"] == made["addresses"]["private"][0]["addr"]
    assert made["metadata"].items() >= {"role": "web", "metering.AutoScalingGroupName": before["g"]}.items()
    assert actions(stack.apply()) == {}

    plan = stack.apply(top(2, "m1.small"))
    [new] = members(stack) - {old}
    assert actions(plan) == {"config": "replace", "g": "update", new: "create"}
    assert "keep their old launch configuration" in str(plan.warnings)
    assert len(stack.outputs()["addresses"].split(",")) == 2

    before = stack.ids()
    cloud.delete("server", before[old])
    assert stack.check() == {old: "missing"}
    healed = stack.heal()
    assert moved(before, after := stack.ids()) == {old}
    assert [cloud.get("server", after[it])["flavor"]["original_name"] for it in (old, new)] == ["m1.tiny", "m1.small"]
    assert "first-word" not in str([first.changes, plan.changes, healed.changes])

    stack.heal(old)
    assert cloud.get("server", stack.ids()[old])["flavor"]["original_name"] == "m1.small"
    assert actions(stack.apply()) == {}


def test_a_roll_keeps_the_members_that_it_adds_and_drops_the_oldest(stack):
    top = fleet(4, {"MaxBatchSize": 2, "MinInstancesInService": 3, "PauseTime": "PT1S"})
    stack.apply(top, **STAND_IN)
    before, old = stack.ids(), members(stack)

    plan = stack.apply(top, parameters={"data": "second"}, **STAND_IN)

    [gone], [new] = old - members(stack), members(stack) - old
    assert of_members(plan) == ["create", "delete", "update", "update", "update"]
    assert [len(batch) for batch in change(plan, "g").roll.batches] == [1, 2, 1]
    assert change(plan, gone).reasons == ("a new member takes its place <- the rolling update of g",)
    assert moved(before, stack.ids()) == {"config", gone, f"{gone}/it", new, f"{new}/it"}
    assert actions(stack.apply()) == {}


def test_a_failed_roll_goes_back_to_the_same_members_or_goes_on_with_no_more(stack):
    top = fleet(2, {"MinInstancesInService": 2})
    failing = STAND_IN | {"environment": STAND_IN["environment"] | {"parameter_defaults": {"fail": True}}}
    stack.apply(top, **STAND_IN)
    before = stack.ids()

    with pytest.raises(OperationFailed):
        stack.apply(top, parameters={"data": "second"}, rollback=True, **failing)
    assert stack.ids() == before

    with pytest.raises(OperationFailed):
        stack.apply(top, parameters={"data": "second"}, **failing)
    both = members(stack)
    stack.apply(top, parameters={"data": "second"}, **STAND_IN)
    assert len(both) == 3
    assert len(members(stack)) == 2
    assert members(stack) < both


def test_new_metadata_is_a_new_configuration_and_new_zones_a_new_group(stack):
    stack.apply(fleet(1, {"MaxBatchSize": 1}), **STAND_IN)

    noted = fleet(1, {"MaxBatchSize": 1}, config() | {"metadata": {"a": 1}})
    assert actions(stack.plan(noted, **STAND_IN)) == {"config": "replace", **dict.fromkeys(members(stack), "update")}
    assert actions(stack.plan(fleet(1, AvailabilityZones=["other"]), **STAND_IN))["g"] == "replace"


def test_a_server_can_be_the_model_and_is_read_only_once(stack, cloud):
    modelled = res("AWS::AutoScaling::LaunchConfiguration", InstanceId=ref("model"), InstanceType="m1.tiny")
    subnet = cloud.get("network", cloud.id_of("network", "private"))["subnets"][:1]
    groups = {
        "direct": scalable(InstanceId=ref("model"), VPCZoneIdentifier=subnet),
        "g": scalable(**ZONES, VPCZoneIdentifier=subnet),
    }
    stack.apply(hot({"model": server(flavor="m1.small"), "config": modelled, **groups}))

    flavors = [cloud.get("server", stack.ids()[it])["flavor"]["original_name"] for it in sorted(members(stack))]
    assert flavors == ["m1.small", "m1.tiny"]
    assert actions(stack.apply(hot({"model": server(), "config": modelled, **groups}))) == {"model": "update"}


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (fleet(1, LaunchConfigurationName="config"), "is no launch configuration"),
        (fleet(1, launch=dummy()), "is no launch configuration"),
        (fleet(1, LoadBalancerNames=["lb"]), "LoadBalancerNames is not supported"),
        (fleet(1, {"PauseTime": "PT2H"}), "PauseTime must be a duration"),
        (fleet(10**9), "max_resources"),
        (fleet(1, launch=config(ImageId=None)), "needs both"),
        (fleet(1, launch=config(BlockDeviceMappings=[{"DeviceName": "vdb"}])), "needs an 'Ebs'"),
        (hot({"g": scalable()}), "either 'LaunchConfigurationName' or 'InstanceId'"),
        (hot({"g": scalable(InstanceId="x", MinSize=4)}), "MinSize is greater than MaxSize"),
    ],
)
def test_a_group_that_makes_no_sense_is_refused(stack, template, message):
    with pytest.raises(InputError, match=f"(?i){message}"):
        stack.plan(template, **STAND_IN)
