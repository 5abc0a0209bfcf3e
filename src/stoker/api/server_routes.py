"""The routes of a server that are not for guests: Heat's API, the console, health and metrics."""

from starlette.requests import Request
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from stoker.api.app import no_route
from stoker.api.console.routes import console_routes
from stoker.api.frontend import ServerFrontend
from stoker.api.health import health_routes
from stoker.api.loopback import require_local
from stoker.api.metrics import Metrics
from stoker.api.native.routes import native_routes
from stoker.api.v1.routes import heat_routes


class ServerRoutes:
    def __init__(self, frontend: ServerFrontend, metrics: Metrics) -> None:
        self._frontend = frontend
        routes = [
            *heat_routes(frontend),
            *native_routes(frontend),
            *console_routes(),
            *health_routes(frontend, metrics, frontend.stack_server.check_health),
        ]
        self._router = Router(routes, redirect_slashes=False, default=no_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._frontend.stack_server.is_sandbox:
            require_local(Request(scope), self._frontend.public_url)
        await self._router(scope, receive, send)
