"""The types through which a stack configures its guests, and hears back from them."""

TYPES = {
    "AWS::CloudFormation::WaitCondition": "wait_condition:CfnWaitCondition",
    "AWS::CloudFormation::WaitConditionHandle": "handle:CfnWaitConditionHandle",
    "OS::Heat::DeployedServer": "deployed_server",
    "OS::Heat::ScalingPolicy": "scaling_policy",
    "OS::Heat::SoftwareDeployment": "deployment",
    "OS::Heat::SoftwareDeploymentGroup": "deployment_group",
    "OS::Heat::SoftwareDeployments": "deployment_group:SoftwareDeploymentGroup",
    "OS::Heat::StructuredDeployment": "deployment",
    "OS::Heat::StructuredDeploymentGroup": "deployment_group",
    "OS::Heat::StructuredDeployments": "deployment_group:StructuredDeploymentGroup",
    "OS::Heat::SwiftSignal": "swift_signal",
    "OS::Heat::SwiftSignalHandle": "swift_signal",
    "OS::Heat::UpdateWaitConditionHandle": "handle",
    "OS::Heat::WaitCondition": "wait_condition",
    "OS::Heat::WaitConditionHandle": "handle",
}
