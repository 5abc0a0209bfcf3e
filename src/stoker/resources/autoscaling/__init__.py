"""Groups of instances, as CloudFormation describes them."""

TYPES = {
    "AWS::AutoScaling::AutoScalingGroup": "groups",
    "AWS::AutoScaling::LaunchConfiguration": "launch_configuration",
    "AWS::AutoScaling::ScalingPolicy": "policy",
    "OS::Heat::InstanceGroup": "groups",
}
