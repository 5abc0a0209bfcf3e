"""Finds a type by its name. A type's module is imported only when a template uses it."""

from functools import cache
from importlib import import_module

from stoker.resources.base import ResourceType

ENTRY_POINTS = "stoker.resources"

# A class has the last part of its type's name, unless another follows its module's.
_MODULES = {
    "AWS::CloudFormation::WaitCondition": "guests.wait_condition:CfnWaitCondition",
    "AWS::CloudFormation::WaitConditionHandle": "guests.handle:CfnWaitConditionHandle",
    "OS::Cinder::Volume": "cinder.volume",
    "OS::Cinder::VolumeAttachment": "cinder.volume_attachment",
    "OS::Heat::AutoScalingGroup": "heat.scaling_group",
    "OS::Heat::CloudConfig": "heat.config",
    "OS::Heat::DeployedServer": "guests.deployed_server",
    "OS::Heat::MultipartMime": "heat.multipart_mime",
    "OS::Heat::None": "heat.none:None_",
    "OS::Heat::RandomString": "heat.random_string",
    "OS::Heat::ResourceGroup": "heat.resource_group",
    "OS::Heat::ScalingPolicy": "guests.scaling_policy",
    "OS::Heat::SoftwareComponent": "heat.config",
    "OS::Heat::SoftwareConfig": "heat.config",
    "OS::Heat::SoftwareDeployment": "guests.deployment",
    "OS::Heat::SoftwareDeploymentGroup": "guests.deployment_group",
    "OS::Heat::SoftwareDeployments": "guests.deployment_group:SoftwareDeploymentGroup",
    "OS::Heat::StructuredConfig": "heat.config",
    "OS::Heat::StructuredDeployment": "guests.deployment",
    "OS::Heat::StructuredDeploymentGroup": "guests.deployment_group",
    "OS::Heat::StructuredDeployments": "guests.deployment_group:StructuredDeploymentGroup",
    "OS::Heat::TestResource": "heat.test_resource",
    "OS::Heat::UpdateWaitConditionHandle": "guests.handle",
    "OS::Heat::Value": "heat.value",
    "OS::Heat::WaitCondition": "guests.wait_condition",
    "OS::Heat::WaitConditionHandle": "guests.handle",
    "OS::Neutron::FloatingIP": "neutron.floating_ip",
    "OS::Neutron::FloatingIPAssociation": "neutron.floating_ip",
    "OS::Neutron::Net": "neutron.net",
    "OS::Neutron::Port": "neutron.port",
    "OS::Neutron::Router": "neutron.router",
    "OS::Neutron::RouterInterface": "neutron.router_interface",
    "OS::Neutron::SecurityGroup": "neutron.security_group",
    "OS::Neutron::SecurityGroupRule": "neutron.security_group_rule",
    "OS::Neutron::Subnet": "neutron.subnet",
    "OS::Nova::KeyPair": "nova.key_pair",
    "OS::Nova::Server": "nova.server",
    "OS::Nova::ServerGroup": "nova.server_group",
}


@cache
def find_type(name: str) -> ResourceType | None:
    if name in _MODULES:
        module, _, title = _MODULES[name].partition(":")
        declared = getattr(import_module(f"stoker.resources.{module}"), title or name.rpartition("::")[2])
    elif target := _plug_ins().get(name):
        from pkgutil import resolve_name

        declared = resolve_name(target)
    else:
        return None
    kind: ResourceType = declared()
    return kind


def type_names() -> list[str]:
    return sorted({*_MODULES, *_plug_ins()})


def suggest_type(name: str) -> str:
    """Compares last parts, as nearly all names begin alike."""
    import difflib

    by_tail = {known.rpartition("::")[2].lower(): known for known in type_names()}
    if near := difflib.get_close_matches(name.rpartition("::")[2].lower(), by_tail, n=1, cutoff=0.7):
        return f"Did you mean '{by_tail[near[0]]}'?"
    return "`stoker types` lists the types; an environment's resource_registry can map others."


@cache
def _plug_ins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
