"""Types and constraints in the two spellings of Heat's replies: HOT's, and CloudFormation's."""

from collections.abc import Iterable
from typing import Any

from stoker.template import AllowedPattern, AllowedValues, Constraint, Format, Length, Modulo, Range

CFN_TYPES = {
    "string": "String",
    "number": "Number",
    "boolean": "Boolean",
    "comma_delimited_list": "CommaDelimitedList",
    "json": "Json",
}


def as_hot(constraint: Constraint) -> dict[str, Any]:
    match constraint:
        case Range(low, high):
            return {"range": given(min=low, max=high)}
        case Length(low, high):
            return {"length": given(min=low, max=high)}
        case Modulo(step, offset):
            return {"modulo": {"step": step, "offset": offset}}
        case AllowedValues(values):
            return {"allowed_values": values}
        case AllowedPattern(pattern):
            return {"allowed_pattern": pattern}
        case Format(name):
            return {"custom_constraint": name}
    return {}


def as_cfn(constraints: Iterable[Constraint]) -> dict[str, Any]:
    return {key: value for constraint in constraints for key, value in _cfn_keys(constraint).items()}


def _cfn_keys(constraint: Constraint) -> dict[str, Any]:
    match constraint:
        case Range(low, high):
            return given(MinValue=low, MaxValue=high)
        case Length(low, high):
            return given(MinLength=low, MaxLength=high)
        case Modulo(step, offset):
            return {"Step": step, "Offset": offset}
        case AllowedValues(values):
            return {"AllowedValues": values}
        case AllowedPattern(pattern):
            return {"AllowedPattern": pattern}
        case Format(name):
            return {"CustomConstraint": name}
    return {}


def given(**values: Any) -> dict[str, Any]:
    """Heat leaves out a key that has no value."""
    return {key: value for key, value in values.items() if value is not None}
