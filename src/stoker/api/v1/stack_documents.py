"""A stack as Heat shows it."""

import json
from typing import Any

from stoker.api.v1.call import NO_ID, Call
from stoker.api.v1.words import NO_DESCRIPTION, heat_time
from stoker.engine.state.event_words import stack_reason
from stoker.model.values import MASK
from stoker.service.server.core.shapes import StackDetail, StackInfo
from stoker.template.cloudformation import region


def summary(call: Call, info: StackInfo) -> dict[str, Any]:
    return {
        "id": info.address.id or NO_ID,
        "stack_name": info.address.name,
        "stack_status": str(info.status),
        "stack_status_reason": stack_reason(info.status),
        "creation_time": heat_time(info.created),
        "updated_time": heat_time(info.updated),
        "deletion_time": heat_time(info.deleted),
        "stack_owner": info.owner,
        "parent": info.parent,
        "stack_user_project_id": None,
        "tags": info.terms.tags,
        "links": [call.link("self", info.address)],
    }


def in_full(call: Call, stack: StackDetail, *, outputs: bool) -> dict[str, Any]:
    info = stack.info
    document: dict[str, Any] = summary(call, info) | {
        "description": stack.template.description or NO_DESCRIPTION,
        "template_description": stack.template.description or NO_DESCRIPTION,
        "parameters": _parameters(stack),
        "disable_rollback": not info.terms.rollback,
        "timeout_mins": info.terms.timeout_minutes,
        "capabilities": [],
        "notification_topics": [],
    }
    if outputs and info.deleted is None:
        document["outputs"] = [output_value(stack, name) for name in stack.template.outputs]
    return document


def output_summary(stack: StackDetail, name: str) -> dict[str, Any]:
    return {"output_key": name, "description": stack.template.outputs[name].description or "No description given"}


def output_value(stack: StackDetail, name: str) -> dict[str, Any]:
    value, error = (stack.outputs.values.get(name), stack.outputs.errors.get(name)) if stack.outputs else (None, None)
    return output_summary(stack, name) | {"output_value": value} | ({"output_error": error} if error else {})


def _parameters(stack: StackDetail) -> dict[str, str]:
    address = stack.info.address
    own = {
        "OS::stack_id": address.id or NO_ID,
        "OS::stack_name": address.name,
        "OS::project_id": address.project,
        "AWS::StackId": f"arn:openstack:heat::{address.project}:stacks/{address.name}/{address.id or NO_ID}",
        "AWS::StackName": address.name,
        "AWS::Region": region(stack.bundle.environment.parameter_defaults),
    }
    pseudo = {name: own[name] for name in stack.template.language.pseudo_parameters}
    types = {name: parameter.type for name, parameter in stack.template.parameters.items()}
    return pseudo | {name: _text(value, types.get(name)) for name, value in stack.parameters.items()}


def _text(value: Any, type_name: str | None) -> str:
    if type_name == "json" and value != MASK:
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
