"""The one action of CloudFormation's API that agents poll for their metadata."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from starlette.requests import Request
from starlette.responses import Response

from stoker.api.guests.endpoint import GuestCall
from stoker.api.guests.signatures import read_signature
from stoker.api.replies import json_reply, quoted
from stoker.model.refusals import NotSupported
from stoker.service.guests.access import Guest, GuestService

_ACTION = "DescribeStackResource"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def is_action(request: Request) -> bool:
    """Without an action, the same path tells Heat's clients the version."""
    return request.scope["path"] in ("/v1", "/v1/") and (request.method == "POST" or "Action" in request.query_params)


async def act(call: GuestCall) -> Response:
    request = call.request
    body = await call.body()  # It is read before the caller is known, since a form has the credential in it.
    parameters = {**request.query_params, **dict(await call.run(parse_qsl, body.decode(errors="replace"), True))}
    if (action := parameters.get("Action", "")) != _ACTION:
        raise NotSupported(f"the CloudFormation action {quoted(action)} is not supported: only {_ACTION} is")
    signed = await call.run(read_signature, request, parameters, body, call.frontend.public_url)
    guest = await call.admit(call.guest_service.by_signed_request, *signed)
    stack = parameters.get("StackName", "").rpartition("/")[2]  # An ARN ends in the stack's id.
    guest = await call.run(call.guest_service.described, guest, stack, parameters.get("LogicalResourceId", ""))
    return await call.run(_describe, call.guest_service, guest, as_json=parameters.get("ContentType") == "JSON")


def _describe(guest_service: GuestService, guest: Guest, *, as_json: bool) -> Response:
    metadata = guest_service.metadata(guest)
    detail = {
        "StackName": guest.stack.name,
        "LogicalResourceId": guest.copy.name,
        "PhysicalResourceId": guest.physical_id or "",
        "ResourceType": guest.copy.type,
        "Metadata": metadata if as_json else json.dumps(metadata),
    }
    result = {f"{_ACTION}Result": {"StackResourceDetail": detail}}
    if as_json:
        return json_reply({f"{_ACTION}Response": result})
    return Response(ElementTree.tostring(_element(f"{_ACTION}Response", result)), media_type="application/xml")


def _element(tag: str, content: str | Mapping[str, Any]) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, str):
        element.text = _NOT_XML.sub("\ufffd", content)
    else:
        element.extend([_element(*child) for child in content.items()])
    return element
