"""What a guest does with its one resource, by a signed URL or with its token."""

from typing import NoReturn
from urllib.parse import quote

from starlette.responses import Response

from stoker.api.guests.endpoint import GuestCall
from stoker.api.guests.signatures import read_signature
from stoker.api.replies import json_reply, redirect
from stoker.api.tokens import token_in
from stoker.model.refusals import Denied
from stoker.service.guests.access import Guest


async def signal_by_url(call: GuestCall) -> Response:
    path, query = call.request.scope["path"].removeprefix("/v1/"), call.request.query_params
    as_in_heat = read_signature(call.request, query, bytearray(), call.frontend.public_url).expected
    guest = await call.admit(call.guest_service.by_signed_url, path, query, as_in_heat)
    await call.run(call.guest_service.signal, guest, await call.document(), config=query.get("Config"))
    return json_reply(None)


async def signal(call: GuestCall) -> Response:
    guest = await _authorized(call)
    await call.run(call.guest_service.signal, guest, await call.document())
    return json_reply(None)


async def metadata(call: GuestCall) -> Response:
    guest = await _authorized(call)
    return await call.run(lambda: json_reply({"metadata": call.guest_service.metadata(guest)}))


async def look_up(call: GuestCall) -> Response:
    """python-heatclient asks this first, when it has only the stack's name or id."""
    stack = (await _authorized(call)).stack
    return redirect(call.base + quote(f"/v1/{stack.project}/stacks/{stack.name}/{stack.id}"))


async def refuse(call: GuestCall) -> NoReturn:
    await _by_token(call)
    raise Denied("a guest's token is good only for the signal and the metadata of its own resource")


async def _by_token(call: GuestCall) -> Guest:
    return await call.admit(call.guest_service.by_token, token_in(call.request.headers))


async def _authorized(call: GuestCall) -> Guest:
    guest, path = await _by_token(call), call.request.path_params
    guest.require(project=path["project"], stack=path["name"], stack_id=path.get("id"), resource=path.get("resource"))
    return guest
