"""The `OS::Heat::` types."""

TYPES = {
    "AWS::CloudFormation::Stack": "stack:CfnStack",
    "OS::Heat::AutoScalingGroup": "scaling_group",
    "OS::Heat::CloudConfig": "config",
    "OS::Heat::Delay": "delay",
    "OS::Heat::MultipartMime": "multipart_mime",
    "OS::Heat::None": "none:None_",
    "OS::Heat::RandomString": "random_string",
    "OS::Heat::ResourceChain": "resource_chain",
    "OS::Heat::ResourceGroup": "resource_group",
    "OS::Heat::SoftwareComponent": "config",
    "OS::Heat::SoftwareConfig": "config",
    "OS::Heat::Stack": "stack",
    "OS::Heat::StructuredConfig": "config",
    "OS::Heat::TestResource": "test_resource",
    "OS::Heat::Value": "value",
}
