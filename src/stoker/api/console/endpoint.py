"""Takes a call from the console's page to its handler, and refuses one from any other page."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from msgspec import to_builtins
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stoker.api.bodies import parse_body, read_body
from stoker.api.frontend import Pool, ServerFrontend, own_url
from stoker.api.replies import bad_request, forbidden, json_reply
from stoker.api.v1.values import Query, Values
from stoker.model.callers import Caller
from stoker.model.lazy import lazy
from stoker.runner.server.light_loop import run_on_own_loop
from stoker.service.server.stack import ServedStack

COOKIE = "stoker_session"

_OWN_HEADER = "x-stoker-console"
"""Stops forged requests: a form cannot send this header, and another site's script fails the CORS preflight."""


class ConsoleCall:
    def __init__(self, frontend: ServerFrontend, request: Request, body: bytearray) -> None:
        self.stack_server = frontend.stack_server
        origin, public = request.headers.get("origin") or own_url(request), frontend.public_url or ""
        self.url = public if f"{public}/".startswith(f"{origin}/") else origin
        """The server, as the browser knows it."""
        self.session = request.cookies.get(COOKIE)
        self.query = Query(request.query_params)
        self._request = request
        self._body = body

    @lazy
    def body(self) -> Values:
        if not isinstance(document := parse_body(self._body, self.stack_server.limits), dict):
            raise bad_request("the body must be a JSON object")
        return Values(document)

    async def caller(self) -> Caller:
        caller = await self.stack_server.sessions.caller(self.session)
        self._request.state.who = f"user={caller.user} project={caller.project}"
        return caller

    async def stack(self) -> ServedStack:
        return self.stack_server.open_root(await self.caller(), self._request.path_params["stack"])


Handler: TypeAlias = Callable[[ConsoleCall], Awaitable[Any]]
"""Returns a `Response`, or else the document of a 200. It runs on a worker thread, and may block."""


class Endpoint:
    def __init__(self, frontend: ServerFrontend, handler: Handler, pool: Pool) -> None:
        self._frontend = frontend
        self._handler = handler
        self._pool = pool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._require_own_page(request)
        call = ConsoleCall(
            self._frontend, request, await read_body(request, self._frontend.stack_server.limits, "max_signal_bytes")
        )
        response = await self._frontend.run(self._pool, lambda: run_on_own_loop(self._handle(call)))
        await response(scope, receive, send)

    async def _handle(self, call: ConsoleCall) -> Response:
        answer = await self._handler(call)
        return answer if isinstance(answer, Response) else json_reply(to_builtins(answer))

    def _require_own_page(self, request: Request) -> None:
        """A cookie is sent from another port of the same host too, so SameSite is not enough."""
        hosts = {urlsplit(url).netloc for url in (own_url(request), self._frontend.public_url or "")}
        if (site := request.headers.get("sec-fetch-site")) is not None:
            is_own = site == "same-origin"
        else:  # A browser sends Sec-Fetch-Site only over TLS or to loopback.
            is_own = "origin" not in request.headers or request.headers["origin"].partition("://")[2] in hosts - {""}
        if not is_own or _OWN_HEADER not in request.headers:
            raise forbidden("only the console's own page may call this")
