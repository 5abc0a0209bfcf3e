"""Software configs and deployments."""

from collections.abc import Callable
from functools import partial, wraps
from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from stoker.api.replies import bad_request, retyped
from stoker.api.v1.call import Call
from stoker.api.v1.endpoint import Handler
from stoker.api.v1.rules import given
from stoker.api.v1.values import Values
from stoker.api.v1.words import heat_time
from stoker.model.guests import Config, Deployment
from stoker.model.records import Progress
from stoker.model.refusals import NotSupported
from stoker.resources.heat.config import config_document
from stoker.service.server.core.policy import is_admin
from stoker.service.server.write.software import Software

_SUMMARY = ("id", "name", "group", "creation_time")
_LONGEST_NAME = 255


def _needs(rule: str) -> Callable[[Callable[[Call, Software], Any]], Handler]:
    return partial(_handler, rule)


def _handler(rule: str, handle: Callable[[Call, Software], Any]) -> Handler:
    @wraps(handle)
    async def handler(call: Call) -> Any:
        software = call.stack_server.software(call.caller, rule)
        refused = "RequestLimitExceeded" if call.method == "POST" else "InvalidRestrictedAction"
        with retyped("NotFound"), retyped(refused, NotSupported):
            if call.method == "GET" and "deployment" in call.path:
                await software.fetch_result(call.path["deployment"])
            answer = handle(call, software)
        if call.method != "GET" or "deployment" in call.path:
            await software.publish_to_swift()
        return answer

    return handler


@_needs("software_configs:index")
def configs(call: Call, software: Software) -> Any:
    if call.query.flag("global_tenant"):
        call.require("software_configs:global_index")
        raise bad_request("a list of the software configs of every project is not supported", "NotSupported")
    rows, marker = software.all(Config)[::-1], call.query.text("marker")
    first = next((index + 1 for index, config in enumerate(rows) if config.key == marker), 0)
    project = {"project": call.caller.project} if is_admin(call.caller) else {}
    page = map(_config, rows[first:][: call.query.number("limit")])
    return {"software_configs": [{key: it[key] for key in _SUMMARY} | project for it in page]}


@_needs("software_configs:show")
def show_config(call: Call, software: Software) -> Any:
    return {"software_config": _config(software.one(Config, call.path["config"]))}


@_needs("software_configs:create")
def create_config(call: Call, software: Software) -> Any:
    body = call.body
    config = software.create_config(
        name=_name(body, "name"),
        group=_name(body, "group") or "",
        body=body.get("config", str, dict, list),
        inputs=body.get("inputs", list),
        outputs=body.get("outputs", list),
        options=body.get("options", dict) or {},
    )
    return {"software_config": _config(config)}


@_needs("software_configs:delete")
def delete_config(call: Call, software: Software) -> Response:
    software.delete(Config, call.path["config"])
    return Response(status_code=HTTPStatus.NO_CONTENT)


@_needs("software_deployments:index")
def deployments(call: Call, software: Software) -> Any:
    found = software.all(Deployment, **given(server=call.query.text("server_id")))
    return {"software_deployments": [_deployment(it) for it in found]}


@_needs("software_deployments:metadata")
def metadata(call: Call, software: Software) -> Any:
    return {"metadata": software.configs_for_server(call.path["server"])}


@_needs("software_deployments:show")
def show_deployment(call: Call, software: Software) -> Any:
    return {"software_deployment": _deployment(software.one(Deployment, call.path["deployment"]))}


@_needs("software_deployments:create")
def create_deployment(call: Call, software: Software) -> Any:
    fields = {"action": "", "progress": Progress.IN_PROGRESS} | _fields(call.body)
    if not (server := _name(call.body, "server_id")) or "config" not in fields:
        raise bad_request("a deployment needs a server_id and a config_id")
    return {"software_deployment": _deployment(software.create_deployment(server=server, **fields))}


@_needs("software_deployments:update")
def update_deployment(call: Call, software: Software) -> Any:
    updated = software.update_deployment(call.path["deployment"], **_fields(call.body))
    return {"software_deployment": _deployment(updated)}


@_needs("software_deployments:delete")
def delete_deployment(call: Call, software: Software) -> Response:
    software.delete(Deployment, call.path["deployment"])
    return Response(status_code=HTTPStatus.NO_CONTENT)


def _name(body: Values, key: str) -> str | None:
    if (name := body.text(key)) and len(name) > _LONGEST_NAME:
        raise bad_request(f"{key} must have at most {_LONGEST_NAME} characters")
    return name


def _fields(body: Values) -> dict[str, Any]:
    """As in Heat, an empty field counts as not given."""
    status = body.text("status") and body.choice("status", list(Progress))
    fields = {
        "config": _name(body, "config_id"),
        "action": _name(body, "action"),
        "progress": status and Progress(status),
        "reason": body.text("status_reason"),
        "input_values": body.get("input_values", dict),
        "output_values": body.get("output_values", dict),
    }
    return {name: value for name, value in fields.items() if value}


def _config(config: Config) -> dict[str, Any]:
    return config_document(config) | {"group": config.group or None}


def _deployment(deployment: Deployment) -> dict[str, Any]:
    return {
        "id": deployment.key,
        "server_id": deployment.server,
        "config_id": deployment.config,
        "input_values": deployment.input_values,
        "output_values": deployment.output_values,
        "action": deployment.action or None,
        "status": deployment.progress,
        "status_reason": deployment.reason,
        "creation_time": heat_time(deployment.created),
        **given(updated_time=heat_time(deployment.updated)),
    }
