"""A stack as Heat shows it."""

import json
from typing import Any

from stoker.api.v1.call import NO_ID, Call
from stoker.api.v1.words import NO_DESCRIPTION, heat_time, stack_reason
from stoker.model.values import MASK
from stoker.service.server.core.shapes import OutputInfo, StackDetail, StackInfo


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
        "tags": info.tags,
        "links": [call.link("self", info.address)],
    }


def in_full(call: Call, stack: StackDetail, *, outputs: bool) -> dict[str, Any]:
    info = stack.info
    document: dict[str, Any] = summary(call, info) | {
        "description": stack.description or NO_DESCRIPTION,
        "template_description": stack.description or NO_DESCRIPTION,
        "parameters": _parameters(stack),
        "disable_rollback": not info.rollback,
        "timeout_mins": info.timeout_minutes,
        "capabilities": [],
        "notification_topics": [],
    }
    if outputs and info.deleted is None:
        document["outputs"] = [output_value(it) for it in stack.outputs]
    return document


def output_summary(output: OutputInfo) -> dict[str, Any]:
    return {"output_key": output.name, "description": output.description or "No description given"}


def output_value(output: OutputInfo) -> dict[str, Any]:
    error = {"output_error": output.error} if output.error else {}
    return output_summary(output) | {"output_value": output.value} | error


def _parameters(stack: StackDetail) -> dict[str, str]:
    address = stack.info.address
    own = {
        "OS::stack_id": address.id or NO_ID,
        "OS::stack_name": address.name,
        "OS::project_id": address.project,
        "AWS::StackId": f"arn:openstack:heat::{address.project}:stacks/{address.name}/{address.id or NO_ID}",
        "AWS::StackName": address.name,
        "AWS::Region": stack.aws_region,
    }
    pseudo = {name: own[name] for name in stack.pseudo_parameters}
    return pseudo | {name: _text(value, stack.parameter_types.get(name)) for name, value in stack.parameters.items()}


def _text(value: Any, type_name: str | None) -> str:
    if type_name == "json" and value != MASK:
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
