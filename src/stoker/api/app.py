"""What happens around each request, whichever route takes it."""

import asyncio
import logging
import re
import time
import uuid
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stoker.api.metrics import Metrics
from stoker.api.replies import HttpError, bad_request, not_found, refusal
from stoker.model.errors import InputError
from stoker.model.history import REQUEST_ID
from stoker.model.refusals import Unavailable
from stoker.service.server.core.audit import AuditLog, begin_notes
from stoker.store import CommitUnanswered, StoreError

_BROWSER_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}
_LONGEST_LOGGED = 500
_FOR_MONITORS = ("/healthz", "/healthcheck", "/metrics")
_DOUBLED_SLASH = re.compile(r"^(/v1/[^/]+/)/")
"""A client that joins its paths to an endpoint which ends in a slash sends this, and Heat takes it."""
_log = logging.getLogger("stoker.api")


class App:
    def __init__(self, routes: ASGIApp, metrics: Metrics, audit_log: AuditLog | None = None) -> None:
        self._audit_log = audit_log
        self._routes = routes
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status, request_id = time.perf_counter(), 0, f"req-{uuid.uuid4()}"
        REQUEST_ID.set(request_id)
        notes = begin_notes()
        scope["app"] = self  # With this, Starlette raises its 404s and 405s, so that they get Heat's shape.
        scope["path"] = _DOUBLED_SLASH.sub(r"\1", scope["path"])

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = int(message["status"])
                headers = MutableHeaders(scope=message)
                headers.update({"X-OpenStack-Request-Id": request_id, "X-Content-Type-Options": "nosniff"})
                if scope["path"].startswith(("/console", "/stoker/")):
                    headers.update(_BROWSER_HEADERS)
            await send(message)

        try:
            if b"%00" in scope["raw_path"] + scope["query_string"]:
                raise bad_request("the URL holds a NUL character")
            await self._routes(scope, receive, send_marked)
        except (Exception, asyncio.CancelledError) as error:
            await _explained(error).reply()(scope, receive, send_marked)
        finally:
            self._record(scope, status, time.perf_counter() - began, notes)

    def _record(self, scope: Scope, status: int, seconds: float, notes: dict[str, str]) -> None:
        route = scope["route"].path_format if "route" in scope else "none"
        self._metrics.count_request(scope["method"], route, status, seconds)
        who = f" {scope['state']['who']}" if "who" in scope["state"] else ""
        # The query is left out, since a signed URL has its secret there.
        line = f"{scope['method']} {scope['raw_path'].decode()}"[:_LONGEST_LOGGED]
        client = scope["client"][0] if scope["client"] else "-"
        _log.info("%s %d %.1fms from=%s%s", line, status, seconds * 1000, client, who)
        if self._audit_log and route not in _FOR_MONITORS:
            asked = {"method": scope["method"], "route": route, "path": scope["raw_path"].decode(), "client": client}
            self._audit_log.write("request", request_id=REQUEST_ID.get(), **asked, **notes, status=status)


async def no_route(scope: Scope, receive: Receive, send: Send) -> None:
    raise not_found("there is no such route")


def _explained(error: BaseException) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, InputError):
        return refusal(error)
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        return HttpError(status, f"HTTP{status.phrase.replace(' ', '')}", error.detail, error.headers)
    if isinstance(error, asyncio.CancelledError):
        return refusal(Unavailable("the server stopped before it could answer", "The request may have been accepted."))
    see_log = f"The server's log has the cause under {REQUEST_ID.get()}."
    if isinstance(error, StoreError):
        _log.error("%s", error)
        doubt = ", and the request may have been accepted" if isinstance(error, CommitUnanswered) else ""
        return refusal(Unavailable(f"the state is unusable{doubt}", see_log))
    _log.error("the request failed", exc_info=error)
    return HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, "HTTPInternalServerError", f"the request failed. {see_log}")
