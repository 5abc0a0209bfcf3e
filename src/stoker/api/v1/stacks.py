"""One stack: its create, update and delete, its actions, and what it was made from."""

from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from stoker.api.replies import bad_request, json_reply, not_found, notice, quoted
from stoker.api.v1 import exports, submissions
from stoker.api.v1.call import Call
from stoker.api.v1.stack_documents import in_full, output_summary, output_value
from stoker.model.records import Verb
from stoker.service.server.core.shapes import StackDetail

_VERBS = {"suspend": Verb.SUSPEND, "resume": Verb.RESUME}
_ROLLS_BACK = {"cancel_update": True, "cancel_without_rollback": False}


async def create(call: Call) -> Response:
    address = await call.stack_server.create(call.caller, submissions.stack_name(call), submissions.for_new_stack(call))
    document = {"stack": {"id": address.id, "links": [call.link("self", address)]}}
    return json_reply(document, HTTPStatus.CREATED, {"Location": call.url(address)})


async def show(call: Call) -> Any:
    resolve = call.query.flag("resolve_outputs") is not False
    return {"stack": in_full(call, await call.stack.detail(outputs=resolve), outputs=resolve)}


async def update(call: Call) -> Response:
    await call.stack.update(submissions.for_update(call))
    return notice(HTTPStatus.ACCEPTED, "The update has begun.")


async def delete(call: Call) -> Response:
    await call.stack.delete()
    return Response(status_code=HTTPStatus.NO_CONTENT)


async def act(call: Call) -> None:
    actions = ("check", *_VERBS, *_ROLLS_BACK)
    call.body.refuse_all_but(actions, "action")
    if len(call.document) != 1:
        raise bad_request(f"the body must name one action: {', '.join(actions)}")
    (action,) = call.document
    if action == "check":
        await call.stack.check()
    elif action in _VERBS:
        await call.stack.act(_VERBS[action])
    else:
        await call.stack.cancel(rollback=_ROLLS_BACK[action])


async def abandon(call: Call) -> Any:
    return exports.of_stack(await call.stack.abandon())


async def export(call: Call) -> Any:
    return exports.of_stack(call.stack.export())


async def template(call: Call) -> Any:
    call.require("stacks:template")
    return call.stack.definition.document()


async def environment(call: Call) -> Any:
    call.require("stacks:environment")
    return call.stack.definition.environment()


async def files(call: Call) -> Any:
    call.require("stacks:files")
    return call.stack.definition.files()


async def outputs(call: Call) -> Any:
    stack = _not_deleted(await call.stack.outputs(outputs=False))
    return {"outputs": [output_summary(stack, name) for name in stack.template.outputs]}


async def output(call: Call) -> Any:
    stack, name = _not_deleted(await call.stack.output(outputs=True)), call.path["output"]
    if name not in stack.template.outputs:
        raise not_found(f"the stack has no output {quoted(name)}", "NotFound")
    return {"output": output_value(stack, name)}


def _not_deleted(stack: StackDetail) -> StackDetail:
    if stack.info.deleted is not None:
        raise not_found(f"the stack {quoted(stack.info.address.name)} has been deleted", "EntityNotFound")
    return stack
