"""The routes of a server that are not for guests: Heat's API, the console, health and metrics."""

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from stoker.api.app import no_route
from stoker.api.console.routes import console_routes
from stoker.api.frontend import Pool, ServerFrontend
from stoker.api.loopback import require_local
from stoker.api.metrics import Metrics
from stoker.api.replies import json_reply
from stoker.api.v1.routes import heat_routes


class ServerRoutes:
    def __init__(self, frontend: ServerFrontend, metrics: Metrics) -> None:
        self._frontend = frontend
        self._metrics = metrics
        routes = [
            *heat_routes(frontend),
            *console_routes(frontend),
            Route("/healthz", self._health),
            Route("/healthcheck", self._health),  # Where a load balancer in front of Heat asks.
            Route("/metrics", self._scrape),
        ]
        self._router = Router(routes, redirect_slashes=False, default=no_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._frontend.stack_server.is_sandbox:
            require_local(Request(scope), self._frontend.public_url)
        await self._router(scope, receive, send)

    async def _health(self, _: Request) -> Response:
        await self._frontend.run(Pool.HEALTH, self._frontend.stack_server.check_health)
        return json_reply({"status": "ok"})

    async def _scrape(self, _: Request) -> Response:
        text = await self._frontend.run(Pool.HEALTH, lambda: self._metrics.text(self._frontend.stack_server.running))
        return Response(text, media_type=CONTENT_TYPE_LATEST)
