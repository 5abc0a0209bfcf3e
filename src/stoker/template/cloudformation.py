"""CloudFormation's two versions. They are HOT in other words, with mappings and with fewer functions."""

from collections.abc import Mapping

from msgspec.structs import replace

from stoker.model.values import Value
from stoker.template import versions
from stoker.template.position import Position, Report
from stoker.template.versions import Version

_WORDS = {
    "conditions": "Conditions",
    "mappings": "Mappings",
    "outputs": "Outputs",
    "parameters": "Parameters",
    "resources": "Resources",
    "condition": "Condition",
    "deletion_policy": "DeletionPolicy",
    "depends_on": "DependsOn",
    "description": "Description",
    "metadata": "Metadata",
    "properties": "Properties",
    "type": "Type",
    "update_policy": "UpdatePolicy",
    "value": "Value",
    "allowed_pattern": "AllowedPattern",
    "allowed_values": "AllowedValues",
    "default": "Default",
    "hidden": "NoEcho",
    "label": "Label",
    "boolean": "Boolean",
    "comma_delimited_list": "CommaDelimitedList",
    "json": "Json",
    "number": "Number",
    "string": "String",
    "get_attr": "Fn::GetAtt",
    "get_param": "Ref",
    "get_resource": "Ref",
    "if": "Fn::If",
    "list_join": "Fn::Join",
    "resource_facade": "Fn::ResourceFacade",
    "str_replace": "Fn::Replace",
    "str_split": "Fn::Split",
}

ONLY_AT_AWS = ("Fn::Cidr", "Fn::ImportValue", "Fn::Length", "Fn::Sub", "Fn::ToJsonString", "Fn::Transform")


class CloudFormation(Version, frozen=True):
    spelling = _WORDS
    pseudo_parameters = ("AWS::StackId", "AWS::StackName", "AWS::Region")

    def hint(self, name: str, table: str) -> str:
        if name in getattr(AWS, table):
            return f"It needs {AWS.key} {AWS.date}."
        if (name, table) == ("Condition", "condition_functions"):
            return "Write the condition's name by itself."
        if name in ONLY_AT_AWS:
            return "Heat does not have it."
        return f"Use {_WORDS[name]}." if _WORDS.get(name) in getattr(self, table) else ""

    def check_keys(self, position: Position, table: str, subject: str, report: Report) -> None:
        if table not in ("resource_keys", "output_keys"):
            super().check_keys(position, table, subject, report)
            return
        # Heat does not look at these, so templates that were written for AWS have them.
        for key, at, hint in report.strays(position, getattr(self, table), lambda key: self.hint(key, table)):
            report.warn(at, f"the key '{key}' of {subject} has no effect", hint)


def region(parameter_defaults: Mapping[str, Value]) -> Value:
    """`AWS::Region` is a key of templates' mappings, so Heat gives one of Amazon's on any cloud."""
    return parameter_defaults.get("AWS::Region") or "ap-southeast-1"


_FIRST_HOT = versions.VERSIONS["2013-05-23"].functions

HEAT = CloudFormation(
    "2012-12-12",
    key="HeatTemplateFormatVersion",
    functions={
        "Fn::FindInMap": versions.FIND_IN_MAP,
        "Fn::GetAtt": versions.FN_GET_ATT,
        **{name: function for name, function in _FIRST_HOT.items() if name[0].isupper()},
    },
    sections=("HeatTemplateFormatVersion", "Description", "Parameters", "Mappings", "Resources", "Outputs"),
    resource_keys=("Type", "Properties", "Metadata", "DependsOn", "DeletionPolicy", "UpdatePolicy", "Description"),
    output_keys=("Value", "Description"),
    parameter_keys=(
        *("Type", "Default", "NoEcho", "Description", "Label", "ConstraintDescription"),
        *("AllowedValues", "AllowedPattern", "MinLength", "MaxLength", "MinValue", "MaxValue"),
    ),
    deletion_policies=("Delete", "Retain", "Snapshot"),
)

AWS = replace(
    HEAT,
    date="2010-09-09",
    key="AWSTemplateFormatVersion",
    functions={**HEAT.functions, "Fn::If": versions.IF},
    condition_functions={
        "Ref": versions.PARAMETER_REF,
        "Fn::FindInMap": versions.FIND_IN_MAP,
        "Fn::Equals": versions.LATEST.condition_functions["equals"],
        "Fn::Not": versions.FN_NOT,
        "Fn::And": versions.AND,
        "Fn::Or": versions.OR,
    },
    sections=("AWSTemplateFormatVersion", *HEAT.sections[1:], "Conditions"),
    resource_keys=(*HEAT.resource_keys, "Condition"),
    output_keys=(*HEAT.output_keys, "Condition"),
)
