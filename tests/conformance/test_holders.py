from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

LAUNCH = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
GIVEN, GROUPS = "engine/test_given_templates.py", "engine/test_instance_groups.py"
OF_GROUPS = ("AvailabilityZones", "LaunchConfigurationName", "LoadBalancerNames", "Tags")


class TestHolders(Conformance):
    cases = [
        Case(
            "OS::Heat::Delay",
            {},
            {"min_wait": 0.01, "max_jitter": 1, "jitter_multiplier": 0.01, "actions": ["CREATE", "DELETE"]},
            update={"min_wait": 0, "max_jitter": 2, "jitter_multiplier": 0, "actions": ["SUSPEND", "RESUME"]},
            null=("show",),
        ),
        Case(
            "AWS::AutoScaling::LaunchConfiguration",
            LAUNCH,
            {
                "KeyName": ref("key"),
                "UserData": "#!/bin/true",
                "SecurityGroups": ["default"],
                "NovaSchedulerHints": [{"Key": "a", "Value": "b"}],
            },
            replace={"InstanceType": "m1.small"},
            needs={"key": res("OS::Nova::KeyPair", name=named("key"))},
            null=("show",),
            permanent=True,
            external=False,
        ),
    ]
    elsewhere = {
        "AWS::AutoScaling::AutoScalingGroup": (
            (*OF_GROUPS, "InstanceId", "MinSize", "MaxSize", "DesiredCapacity", "Cooldown", "VPCZoneIdentifier"),
            GROUPS,
        ),
        "AWS::AutoScaling::LaunchConfiguration": (("InstanceId", "BlockDeviceMappings"), GROUPS),
        "AWS::AutoScaling::ScalingPolicy": (
            ("AutoScalingGroupName", "AdjustmentType", "ScalingAdjustment", "Cooldown", "MinAdjustmentStep"),
            "api/test_instance_groups.py",
        ),
        "AWS::CloudFormation::Stack": (("TemplateURL", "Parameters", "TimeoutInMinutes"), GIVEN),
        "OS::Heat::InstanceGroup": ((*OF_GROUPS, "Size"), GROUPS),
        "OS::Heat::ResourceChain": (("resources", "concurrent", "resource_properties"), GIVEN),
        "OS::Heat::Stack": (("template", "parameters", "timeout", "context"), GIVEN),
    }
