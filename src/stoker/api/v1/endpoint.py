"""Takes a request to its handler: the token first, then the project, the method and the body."""

from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeAlias

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stoker.api.bodies import read_body
from stoker.api.frontend import Pool, ServerFrontend
from stoker.api.replies import HttpError, forbidden, json_reply, not_found
from stoker.api.tokens import token_in
from stoker.api.v1.call import Call
from stoker.model.callers import Caller
from stoker.runner.server.light_loop import run_on_own_loop
from stoker.service.server.core.policy import is_admin

Handler: TypeAlias = Callable[[Call], Awaitable[Any]]
"""Returns a `Response`, or else the document of a 200. It runs on a worker thread, and may block."""

_WITH_BODY = ("POST", "PUT", "PATCH")


class Endpoint:
    """One path. With no handlers it answers 404, but only once the caller's token has been checked."""

    def __init__(
        self,
        frontend: ServerFrontend,
        handlers: Mapping[str, Handler],
        planning: frozenset[Handler],
        body_limits: Mapping[Handler, str],
    ) -> None:
        self._frontend = frontend
        self._handlers = handlers
        self._planning = planning
        self._body_limits = body_limits
        self._allow = {"Allow": ",".join(handlers)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._respond(Request(scope, receive))
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        run = self._frontend.run
        if request.method == "OPTIONS" and self._handlers:
            return Response(status_code=HTTPStatus.NO_CONTENT, headers=self._allow)
        if request.method in ("GET", "HEAD"):
            # Polls are most of the traffic, so they make one trip to a thread and not two.
            return await run(Pool.QUICK, lambda: run_on_own_loop(self._admit_and_handle(request)))
        caller = await run(Pool.QUICK, lambda: run_on_own_loop(self._admit(request)))
        handler, limits = self._handlers[request.method], self._frontend.stack_server.limits
        limit = self._body_limits.get(handler, "max_request_bytes")
        body = await read_body(request, limits, limit) if request.method in _WITH_BODY else bytearray()
        pool = Pool.PLANNING if handler in self._planning else Pool.QUICK
        return await run(pool, lambda: run_on_own_loop(self._handle(request, caller, body)))

    async def _admit_and_handle(self, request: Request) -> Response:
        return await self._handle(request, await self._admit(request), bytearray())

    async def _admit(self, request: Request) -> Caller:
        stack_server = self._frontend.stack_server
        caller = await stack_server.authenticate(token_in(request.headers))
        request.state.who = f"user={caller.user} project={caller.project}"
        if not self._handlers:
            raise not_found("there is no such route")
        if request.path_params["project"] != caller.project and not (stack_server.is_sandbox or is_admin(caller)):
            raise forbidden("the project in the URL is not the token's")
        if request.method not in self._handlers:
            message = f"this route takes only {', '.join(self._handlers)}"
            raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, "HTTPMethodNotAllowed", message, self._allow)
        return caller

    async def _handle(self, request: Request, caller: Caller, body: bytearray) -> Response:
        answer = await self._handlers[request.method](Call(self._frontend, request, caller, body))
        return answer if isinstance(answer, Response) else json_reply(answer)
