"""The small part of Zaqar's API that agents use: a post is a signal, and a pop gives the resource's metadata.

The agents take no signed URL, only a login, and any login at the real Zaqar opens every queue of its project.
"""

from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from stoker.api.guests.endpoint import GuestCall
from stoker.api.replies import bad_request, json_reply
from stoker.api.tokens import token_in
from stoker.model.guest_urls import in_queue_name
from stoker.model.refusals import Denied
from stoker.service.guests.access import Guest

_MOST_MESSAGES = 20
_TTL = 3600


async def ensure(call: GuestCall) -> Response:
    """A queue exists for as long as its resource does."""
    await _authorized(call)
    return Response(status_code=HTTPStatus.NO_CONTENT)


async def messages(call: GuestCall) -> Response:
    return await (_post if call.request.method == "POST" else _pop)(call)


async def _post(call: GuestCall) -> Response:
    guest, config = await _authorized(call)
    await call.run(call.guest_service.store_signals, guest.root, guest.copy, _bodies(await call.document()), config)
    return json_reply({"resources": []}, HTTPStatus.CREATED)


async def _pop(call: GuestCall) -> Response:
    """It takes nothing away, so an agent that loses the reply loses no deployment."""
    guest, _ = await _authorized(call)
    if "pop" not in call.request.query_params:
        raise bad_request("a guest's queue can only be posted to and popped")
    message = {"id": guest.credential.key, "ttl": _TTL, "age": 0}
    return await call.run(lambda: json_reply({"messages": [{**message, "body": call.guest_service.metadata(guest)}]}))


async def _authorized(call: GuestCall) -> tuple[Guest, str | None]:
    """With the derived config that the queue is for, if it is a deployment's."""
    guest = await call.admit(call.guest_service.by_token, token_in(call.request.headers))
    key, config = in_queue_name(call.request.path_params["queue"])
    if key != guest.credential.key:
        raise Denied("this credential is for another queue")
    return guest, config


def _bodies(document: Any) -> list[Any]:
    match document:
        case {"messages": list(messages)} if 0 < len(messages) <= _MOST_MESSAGES:
            if all(isinstance(it, dict) and "body" in it for it in messages):
                return [it["body"] for it in messages]
    raise bad_request(f"'messages' must be a list of 1 to {_MOST_MESSAGES} messages, each with a 'body'")
