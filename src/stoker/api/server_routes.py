"""The routes of a server that are not for guests: Heat's API, the console, and what its operator watches."""

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from stoker.api.app import no_route
from stoker.api.console.routes import console_routes
from stoker.api.loopback import require_local
from stoker.api.metrics import Metrics
from stoker.api.replies import json_reply
from stoker.api.thread_pools import HostDoor, Lane
from stoker.api.v1.routes import heat_routes


class HostRoutes:
    def __init__(self, door: HostDoor, metrics: Metrics) -> None:
        self._door = door
        self._metrics = metrics
        routes = [
            *heat_routes(door),
            *console_routes(door),
            Route("/healthz", self._health),
            Route("/healthcheck", self._health),  # Where a load balancer in front of Heat asks.
            Route("/metrics", self._scrape),
        ]
        self._router = Router(routes, redirect_slashes=False, default=no_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._door.host.is_sandbox:
            require_local(Request(scope), self._door.public_url)
        await self._router(scope, receive, send)

    async def _health(self, _: Request) -> Response:
        await self._door.run(Lane.HEALTH, self._door.host.check_health)
        return json_reply({"status": "ok"})

    async def _scrape(self, _: Request) -> Response:
        text = await self._door.run(Lane.HEALTH, lambda: self._metrics.text(self._door.host.running))
        return Response(text, media_type=CONTENT_TYPE_LATEST)
