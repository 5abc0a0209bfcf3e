"""What a guest does with its one resource, by a signed URL or with its token."""

from typing import NoReturn
from urllib.parse import quote

from starlette.responses import Response

from stoker.api.guests.endpoint import Visit
from stoker.api.replies import json_reply, redirect
from stoker.model.refusals import Denied
from stoker.service.guests.access import Guest


async def signal_by_url(visit: Visit) -> Response:
    path, query = visit.request.scope["path"].removeprefix("/v1/"), visit.request.query_params
    guest = await visit.admit(visit.guest_service.by_signed_url, path, query)
    await visit.run(visit.guest_service.signal, guest, await visit.document(), config=query.get("Config"))
    return json_reply(None)


async def signal(visit: Visit) -> Response:
    guest = await _at_its_own(visit)
    await visit.run(visit.guest_service.signal, guest, await visit.document())
    return json_reply(None)


async def metadata(visit: Visit) -> Response:
    guest = await _at_its_own(visit)
    return await visit.run(lambda: json_reply({"metadata": visit.guest_service.metadata(guest)}))


async def look_up(visit: Visit) -> Response:
    """python-heatclient asks this first, when it has only the stack's name or id."""
    stack = (await _at_its_own(visit)).stack
    return redirect(visit.base + quote(f"/v1/{stack.project}/stacks/{stack.name}/{stack.id}"))


async def refuse(visit: Visit) -> NoReturn:
    await _by_token(visit)
    raise Denied("a guest's token is good only for the signal and the metadata of its own resource")


async def _by_token(visit: Visit) -> Guest:
    return await visit.admit(visit.guest_service.by_token, visit.request.headers["x-auth-token"])


async def _at_its_own(visit: Visit) -> Guest:
    guest, path = await _by_token(visit), visit.request.path_params
    guest.require(project=path["project"], stack=path["name"], stack_id=path.get("id"), resource=path.get("resource"))
    return guest
