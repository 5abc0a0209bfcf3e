"""Picks out the requests of guests, and routes them."""

from collections.abc import Mapping
from functools import partial
from typing import TypeAlias

from starlette.requests import Request
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from stoker.api.frontend import Frontend
from stoker.api.guests import cfn, identity, queues, resources
from stoker.api.guests.endpoint import Endpoint, Handler
from stoker.api.tokens import token_in
from stoker.service.guests.access import GuestService, is_guest_token

Table: TypeAlias = Mapping[str, tuple[Handler, list[str]]]

_RESOURCE = "/v1/{project}/stacks/{name}/{id}/resources/{resource}"
_QUEUES = [f"/messaging/{version}/queues/{{queue}}" for version in ("v1.1", "v2")]

_BY_PATH: Table = {
    "/v1/signal/arn:{arn:path}": (resources.signal_by_url, ["POST", "PUT"]),
    "/v1/waitcondition/arn:{arn:path}": (resources.signal_by_url, ["POST", "PUT"]),
    "/identity": (identity.versions, ["GET"]),
    "/identity/": (identity.versions, ["GET"]),
    "/identity/v3": (identity.this_version, ["GET"]),
    "/identity/v3/": (identity.this_version, ["GET"]),
    "/identity/v3/auth/tokens": (identity.log_in, ["POST"]),
}
_BY_ACTION: Table = dict.fromkeys(("/v1", "/v1/"), (cfn.act, ["GET", "POST"]))
_BY_TOKEN: Table = {
    f"{_RESOURCE}/signal": (resources.signal, ["POST"]),
    f"{_RESOURCE}/metadata": (resources.metadata, ["GET"]),
    "/v1/{project}/stacks/{name}": (resources.look_up, ["GET"]),
    **{queue: (queues.ensure, ["PUT"]) for queue in _QUEUES},
    **{f"{queue}/messages": (queues.messages, ["POST", "DELETE"]) for queue in _QUEUES},
}


def guest_routes(frontend: Frontend, guest_service: GuestService, others: ASGIApp) -> ASGIApp:
    """`others` gets every request that is not a guest's, and so never sees a guest's token."""
    endpoint = partial(Endpoint, frontend, guest_service)

    def routes(table: Table) -> list[Route]:
        return [Route(path, endpoint(handler), methods=methods) for path, (handler, methods) in table.items()]

    by_action = Router(routes(_BY_ACTION), redirect_slashes=False)
    # It comes last and takes every method, so that a wrong method is refused like a wrong path.
    refuse = Route("/{other:path}", endpoint(resources.refuse))
    by_token = Router([*routes(_BY_TOKEN), refuse], redirect_slashes=False, default=refuse.app)

    async def by_credential(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        has_token = is_guest_token(token_in(request.headers))
        await (by_action if cfn.is_action(request) else by_token if has_token else others)(scope, receive, send)

    return Router(routes(_BY_PATH), redirect_slashes=False, default=by_credential)
