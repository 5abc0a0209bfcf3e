"""Redirects a name, an id or an ARN to the stack's full address. Clients read the Location to learn it."""

import re
from urllib.parse import unquote

from starlette.responses import Response

from stoker.api.replies import not_found, redirect
from stoker.api.v1.call import Call

_AFTER_ARN = re.compile(r"openstack:heat:[^:]*:[^:]*:stacks/(?P<name>[^/]+)/(?P<id>[^/]+)(?P<rest>.*)")


async def by_name(call: Call) -> Response:
    call.require("stacks:lookup")
    stack = call.stack_server.open(call.caller, call.path["name"])
    return _found(call, call.url(stack.address, *call.route.partition("{name}")[2].split("/")[1:]))


async def by_arn(call: Call) -> Response:
    call.require("stacks:lookup")
    if not (arn := _AFTER_ARN.fullmatch(call.path["arn"])):
        raise not_found("this is not the ARN of a stack", "EntityNotFound")
    stack = call.stack_server.open(call.caller, unquote(arn["id"]), name=unquote(arn["name"]))
    return _found(call, call.url(stack.address, *map(unquote, arn["rest"].split("/")[1:])))


def _found(call: Call, url: str) -> Response:
    return redirect(call.with_query(url))
