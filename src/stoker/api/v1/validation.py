"""Validates a template, and describes its parameters. A dashboard builds its form from the reply."""

from typing import Any

from stoker.api.replies import bad_request, quoted
from stoker.api.v1 import submissions
from stoker.api.v1.call import Call
from stoker.api.v1.rules import CFN_TYPES, as_cfn, given
from stoker.api.v1.words import NO_DESCRIPTION
from stoker.model.values import reveal
from stoker.service.server.core.shapes import Validated
from stoker.template import Parameter
from stoker.template.files import is_template_name

_SERVICE_IS_ABSENT = "99001"
"""The one error that Heat can be told to ignore. Validation here never asks which services a cloud has."""


async def validate(call: Call) -> Any:
    nested = bool(call.query.flag("show_nested"))
    for code in (call.query.text("ignore_errors") or _SERVICE_IS_ABSENT).split(","):
        if code != _SERVICE_IS_ABSENT:
            raise bad_request(
                f"ignore_errors has the unknown code {quoted(code)}. The only one is {_SERVICE_IS_ABSENT}."
            )
    root = await call.stack_server.validate(call.caller, submissions.for_validation(call))
    return _stack(root, nested=nested) | {"Environment": _environment(root)}


def _environment(root: Validated) -> dict[str, Any]:
    """Heat registers each file that the template uses as a type, under its own name."""
    files = {it.type: it.type for it in root.nested.values() if is_template_name(it.type)}
    sections = {key: it for key, it in root.environment.items() if key != "encrypted_param_names"}
    return sections | {"resource_registry": files | sections["resource_registry"]}


def _stack(stack: Validated, *, nested: bool) -> dict[str, Any]:
    template = stack.template
    inside = {name: _stack(child, nested=True) for name, child in stack.nested.items()} if nested else {}
    return given(
        Type=stack.type or None,
        Description=template.description or NO_DESCRIPTION,
        Parameters={name: _parameter(it, stack) for name, it in template.parameters.items()},
        ParameterGroups=template.groups or None,
        NestedParameters=inside or None,
    )


def _parameter(parameter: Parameter, stack: Validated) -> dict[str, Any]:
    """A default that the template itself gives is shown even if it is hidden, as it is in the template's text."""
    default = stack.defaults.get(parameter.name)
    return given(
        Type=CFN_TYPES[parameter.type],
        Label=parameter.label,
        Description=parameter.description,
        NoEcho="true" if parameter.hidden else "false",
        Default=reveal(parameter.default if default is None else default),
        Value=stack.given.get(parameter.name) or None,
        Tags=parameter.tags or None,
        CustomConstraint=parameter.lookups[-1] if parameter.lookups else None,
        ConstraintDescription=parameter.constraint_description or None,
    ) | as_cfn(parameter.constraints)
