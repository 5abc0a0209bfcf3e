"""The resource types."""

import re
from collections.abc import Mapping
from typing import Any

from stoker.api.replies import bad_request
from stoker.api.v1.call import Call
from stoker.api.v1.rules import as_hot, given
from stoker.api.v1.type_templates import cfn_template, hot_template
from stoker.model.errors import InputError
from stoker.reference.types import declaration, summarise
from stoker.resources.availability import forbidden_type
from stoker.resources.base import ResourceType
from stoker.resources.schema import Property, Update

_SUPPORTED = "SUPPORTED"
_SUPPORT = (_SUPPORTED, "DEPRECATED", "UNSUPPORTED", "HIDDEN", "UNKNOWN")
_MOST_BRANCHINGS = 4
_LONGEST_PATTERN = 200


async def types(call: Call) -> Any:
    available, query = await call.stack_server.types(call.caller), call.query
    pattern, described = _pattern(query.text("name") or ""), query.flag("with_description")
    # Every type that is listed is supported, and none names the release of Heat that brought it.
    if query.choice("support_status", _SUPPORT, "Invalid") not in (None, _SUPPORTED) or query.text("version"):
        return {"resource_types": []}
    found = {name: kind for name, kind in available.items() if pattern.match(name) and not kind.hidden}
    rows = [{"resource_type": name, "description": summarise(kind)} for name, kind in found.items()]
    return {"resource_types": rows if described else list(found)}


async def schema(call: Call) -> Any:
    call.require("stacks:resource_schema")
    kind = _type(call)
    return given(
        resource_type=call.path["type"],
        properties=_properties(kind.properties),
        attributes={name: {"description": it.description} for name, it in kind.attributes.items()},
        support_status={"status": _SUPPORTED, "message": None, "version": None, "previous_status": None},
        description=summarise(kind) if call.query.flag("with_description") else None,
    )


async def template(call: Call) -> Any:
    call.require("stacks:generate_template")
    write = hot_template if call.query.choice("template_type", ("cfn", "hot")) == "hot" else cfn_template
    return write(call.path["type"], _type(call))


def _type(call: Call) -> ResourceType:
    kind = declaration(call.path["type"])
    if kind.name in (call.stack_server.policy.forbidden_types(call.caller) or ()):
        raise InputError(forbidden_type(kind))
    return kind


def _pattern(text: str) -> re.Pattern[str]:
    """Refuses a regular expression that could take long on a name, since a match cannot be interrupted."""
    branchings = sum(map(text.count, "(*+?{"))
    if len(text) > _LONGEST_PATTERN or branchings > _MOST_BRANCHINGS or re.search(r"\(\?|\)[*+{]", text):
        limits = f"at most {_MOST_BRANCHINGS} groups and repeats, no repeated group, and no '(?'"
        raise bad_request(f"name must be a short regular expression with {limits}")
    try:
        return re.compile(text)
    except (re.error, OverflowError) as error:
        raise bad_request(f"name is not a regular expression: {error}") from None


def _properties(declared: Mapping[str, Property]) -> dict[str, Any]:
    return {name: _property(it) for name, it in declared.items()}


def _property(declared: Property) -> dict[str, Any]:
    constraints = [as_hot(it) for it in declared.constraints]
    if declared.refers:
        constraints.append({"custom_constraint": declared.refers})
    return given(
        type=declared.shape,
        description=declared.description or None,
        default=declared.default,
        required=declared.required,
        constraints=constraints or None,
        schema=_properties({"*": declared.item} if declared.item else declared.fields or {}) or None,
        update_allowed=declared.update is Update.IN_PLACE,
        immutable=declared.update is Update.REFUSE,
    )
