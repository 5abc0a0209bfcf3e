"""A template that wraps one type: a parameter for each property, and an output for each attribute."""

from typing import Any

from stoker.api.v1.rules import CFN_TYPES, as_cfn, as_hot, given
from stoker.resources.base import ResourceType
from stoker.resources.schema import Property, Shape

_OWN_ID = "OS::stack_id"
"""With this output, a reference to the wrapper gives the id of what it wraps."""

_PARAMETER_TYPES = {
    Shape.STRING: "string",
    Shape.INTEGER: "number",
    Shape.NUMBER: "number",
    Shape.BOOLEAN: "boolean",
    Shape.LIST: "comma_delimited_list",
    Shape.MAP: "json",
    Shape.ANY: "json",
}


def hot_template(type_name: str, kind: ResourceType) -> dict[str, Any]:
    name = type_name.rpartition("::")[2]
    return {
        "heat_template_version": "2016-10-14",
        "description": f"A template around {type_name}",
        "parameters": {key: _hot_parameter(it) for key, it in kind.properties.items()},
        "resources": {name: {"type": type_name, "properties": {key: {"get_param": key} for key in kind.properties}}},
        "outputs": {
            key: {"description": it.description, "value": {"get_attr": [name, key]}}
            for key, it in kind.attributes.items()
        }
        | {_OWN_ID: {"value": {"get_resource": name}}},
    }


def cfn_template(type_name: str, kind: ResourceType) -> dict[str, Any]:
    name = type_name.rpartition("::")[2]
    properties = {
        key: {"Fn::Split": [",", {"Ref": key}]} if it.shape is Shape.LIST else {"Ref": key}
        for key, it in kind.properties.items()
    }
    return {
        "HeatTemplateFormatVersion": "2012-12-12",
        "Description": f"A template around {type_name}",
        "Parameters": {key: _cfn_parameter(it) for key, it in kind.properties.items()},
        "Resources": {name: {"Type": type_name, "Properties": properties}},
        "Outputs": {
            key: {"Description": it.description, "Value": {"Fn::GetAtt": [name, key]}}
            for key, it in kind.attributes.items()
        }
        | {_OWN_ID: {"Value": {"Ref": name}}},
    }


def _hot_parameter(declared: Property) -> dict[str, Any]:
    # A list parameter holds only strings, so a list of maps needs JSON.
    of_maps = declared.item is not None and declared.item.shape is Shape.MAP
    return given(
        type="json" if of_maps else _PARAMETER_TYPES[declared.shape],
        description=declared.description,
        default=declared.default,
        hidden=declared.secret or None,
        constraints=[as_hot(it) for it in declared.constraints] or None,
    )


def _cfn_parameter(declared: Property) -> dict[str, Any]:
    type_name = CFN_TYPES[_PARAMETER_TYPES[declared.shape]]
    rules = as_cfn(declared.constraints)
    rules.pop("CustomConstraint", None)  # Only validate's reply has this key.
    return given(Type=type_name, Description=declared.description, Default=declared.default) | rules
