"""A JSON Schema for HOT, made from the types' declarations, with which an editor completes and checks templates.

It is no stricter than `validate`. So it takes what Heat coerces, and what YAML 1.2 reads otherwise than Heat's 1.1.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from stoker.reference.types import summarise
from stoker.resources.base import ResourceType
from stoker.resources.holder import HolderType
from stoker.resources.registry import usable_types
from stoker.resources.schema import Property, Shape
from stoker.template import AllowedValues, Constraint, Length, Range
from stoker.template.coercion import TYPES
from stoker.template.expressions import Function, Keys
from stoker.template.versions import LATEST, VERSIONS

Schema: TypeAlias = dict[str, Any]

_INDEX = "%index%"
_TRUTHS = "^(?:[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"
_NUMERAL = rf"^\s*[-+]?[0-9.]|{_INDEX}"
_SHAPES: dict[Shape, Schema] = {
    Shape.STRING: {"type": ["string", "integer", "boolean", "null"]},
    Shape.INTEGER: {"type": ["number", "string", "boolean", "null"], "pattern": _NUMERAL},
    Shape.NUMBER: {"type": ["number", "string", "boolean", "null"], "pattern": _NUMERAL},
    Shape.BOOLEAN: {"type": ["boolean", "string", "null"], "pattern": _TRUTHS},
    Shape.LIST: {"type": ["array", "null"]},
    Shape.MAP: {"type": ["object", "null"]},
    Shape.ANY: {},
}
_SAID = {
    "parameters": "What the template is given.",
    "resources": "What the stack is made of, by name.",
    "outputs": "What the stack gives back.",
    "conditions": "Named conditions, which switch resources and outputs on or off.",
    "parameter_groups": "How a form would group the parameters.",
    "depends_on": "The resources that it waits for, besides those that it reads.",
    "deletion_policy": "What becomes of its object when the resource goes.",
    "update_policy": "For a group: how its members change in batches.",
    "external_id": "An object that exists already, which Stoker never changes or deletes.",
    "condition": "It exists only if this holds.",
    "hidden": "The value is a secret, and is masked wherever it would be shown.",
    "immutable": "An update may not change the value.",
}


def hot_schema() -> Schema:
    types = usable_types()
    sections = {
        "heat_template_version": {"enum": list(VERSIONS)[::-1]},
        "parameters": _each(_parameter()),
        "resources": _each(_resource()),
        "outputs": _each(_keys(LATEST.output_keys, {"value": _ref("value")}, required=["value"])),
        "conditions": _each(_ref("value")),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Heat Orchestration Template",
        **_keys(LATEST.sections, sections, required=["heat_template_version"]),
        "definitions": {
            **_functions(),
            "typed": _typed(types),
            **{_anchor(name): _fields(kind.properties, _member_of(kind)) for name, kind in types.items()},
        },
    }


def _parameter() -> Schema:
    bounds: Schema = {"properties": {"min": {}, "max": {}}}
    constraint = _keys((*LATEST.constraints, "description"), {"range": bounds, "length": bounds})
    known: Schema = {"type": {"enum": list(TYPES)}, "constraints": {"type": ["array", "null"], "items": constraint}}
    return _keys(LATEST.parameter_keys, known, required=["type"])


def _resource() -> Schema:
    known = {
        "properties": {"type": "object"},
        "metadata": _ref("value"),
        "depends_on": {"type": ["string", "array"], "items": {"type": "string"}},
        "deletion_policy": _or_call({"enum": list(LATEST.deletion_policies)}),
    }
    return {**_keys(LATEST.resource_keys, known, required=["type"]), "allOf": [_ref("typed")]}


def _typed(types: Mapping[str, ResourceType]) -> Schema:
    """Any other type may be a file's name, or be mapped by an environment."""
    names = [{"const": name, "description": summarise(kind)} for name, kind in types.items() if not kind.hidden]
    cases = [
        {
            "if": {"properties": {"type": {"const": name}, "external_id": False}, "required": ["type"]},
            "then": {"properties": {"properties": _or_call(_ref(_anchor(name)))}},
        }
        for name, kind in types.items()
        if not kind.free_form
    ]
    return {"properties": {"type": {"anyOf": [*names, {"type": ["string", "object"]}]}}, "allOf": cases}


def _member_of(kind: ResourceType) -> str | None:
    return kind.member if isinstance(kind, HolderType) else None


def _fields(declared: Mapping[str, Property], member: str | None = None) -> Schema:
    properties = {}
    for name, it in declared.items():
        properties[name] = _property(it, is_member=name == member)
        for old in it.formerly:
            properties[old] = {**properties[name], "deprecationMessage": f"Write {name}.", "doNotSuggest": True}
    required = [name for name, it in declared.items() if it.required and it.default is None and not it.formerly]
    return {**_SHAPES[Shape.MAP], "properties": properties, "additionalProperties": False, "required": required}


def _property(declared: Property, *, is_member: bool = False) -> Schema:
    plain = dict(_SHAPES[declared.shape])
    if declared.fields is not None:
        plain = _fields(declared.fields) | (
            {"allOf": [_ref("typed")]} if is_member and "type" in declared.fields else {}
        )
    elif declared.item is not None:
        plain["items"] = _property(declared.item)
    elif declared.shape in (Shape.LIST, Shape.MAP, Shape.ANY):
        plain["allOf"] = [_ref("value")]
    for constraint in declared.constraints:
        plain |= _limits(constraint, declared.shape)
    default = {} if declared.default is None else {"default": declared.default}
    return {"description": declared.description, **default, **_or_call(plain)}


def _limits(constraint: Constraint, shape: Shape) -> Iterator[tuple[str, Any]]:
    if isinstance(constraint, AllowedValues) and shape is Shape.STRING:
        numbers = (int(it) for it in constraint.values if str(it).isdecimal())
        yield "enum", [*constraint.values, *numbers, None]
    elif isinstance(constraint, Range | Length):
        keys = ("minimum", "maximum") if isinstance(constraint, Range) else ("minItems", "maxItems")
        yield from ((key, it) for key, it in zip(keys, (constraint.min, constraint.max), strict=True) if it is not None)


def _functions() -> Schema:
    """`call` is one of them; `value` is anything, in which they are offered."""
    known = {name: it for version in VERSIONS.values() for name, it in version.functions.items()}
    described = {name: _function(name, it) for name, it in {**LATEST.condition_functions, **known}.items()}
    value = _ref("value")
    return {
        "call": {
            "type": "object",
            "properties": {name: described[name] for name in known},
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        },
        "value": {"properties": described, "additionalProperties": value, "items": value},
    }


def _function(name: str, function: Function) -> Schema:
    keys = function.form.required + function.form.optional if isinstance(function.form, Keys) else ()
    arguments = {"properties": dict.fromkeys(keys, _ref("value"))} if keys else {"allOf": [_ref("value")]}
    is_current = name in LATEST.functions or name in LATEST.condition_functions
    return {"description": f"{name}: {function.usage}", **arguments, **({} if is_current else {"doNotSuggest": True})}


def _keys(names: tuple[str, ...], known: Mapping[str, Schema], required: list[str] | None = None) -> Schema:
    said = {name: {"description": _SAID[name]} if name in _SAID else {} for name in names}
    properties = {name: said[name] | known.get(name, {}) for name in names}
    return {"type": "object", "properties": properties, "additionalProperties": False, "required": required or []}


def _each(schema: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": schema}


def _or_call(schema: Schema) -> Schema:
    return {"anyOf": [schema, _ref("call")]}


def _anchor(type_name: str) -> str:
    return type_name.replace("::", ".")


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
