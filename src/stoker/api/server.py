"""Listens on a port, and serves the application until it is told to stop."""

import socket
import ssl
from collections.abc import Callable
from contextlib import closing
from ipaddress import ip_address

import uvicorn
from starlette.routing import Router

from stoker.api.app import App, no_route
from stoker.api.frontend import Frontend, ServerFrontend
from stoker.api.guests.routes import guest_routes
from stoker.api.health import health_routes
from stoker.api.loopback import is_loopback
from stoker.api.metrics import Metrics
from stoker.api.server_routes import ServerRoutes
from stoker.model.errors import InputError, Problem
from stoker.service.guests.access import GuestService
from stoker.service.server.server import StackServer

_GRACE_SECONDS = 20
_IDLE_SECONDS = 75
"""uvicorn's default of 5 seconds is also how often clients poll, so a poll would race with its connection's close."""


def listen(name: str, port: int, *, loopback_only: bool, option: str = "--listen") -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)[0]
        if loopback_only and not is_loopback(str(address[0])):
            message = f"the sandbox checks no token, so it listens only on loopback, and {name} is not that"
            raise InputError(Problem(message, hint=f"Give --listen 127.0.0.1:{port}."))
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(Problem(f"cannot listen on {name}:{port}: {cause}", hint=f"Give another {option}.")) from error
    # Connections inherit this. Without it, the body of each reply waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, tls: ssl.SSLContext | None = None) -> str:
    name, port, *_ = listener.getsockname()
    return f"{'https' if tls else 'http'}://{f'[{name}]' if ':' in name else name}:{port}"


def guests_url(listener: socket.socket, public_url: str | None, tls: ssl.SSLContext | None = None) -> str | None:
    """None if it listens on 0.0.0.0 or [::] with no public URL, since a guest cannot call those."""
    return public_url or (None if ip_address(listener.getsockname()[0]).is_unspecified else url_of(listener, tls))


def for_stacks(
    stack_server: StackServer,
    metrics: Metrics,
    listener: socket.socket,
    public_url: str | None,
    tls: ssl.SSLContext | None = None,
) -> "Server":
    """The HTTP server of `stoker serve`. Start `stack_server` first."""
    frontend = ServerFrontend(stack_server, public_url)
    return Server(
        frontend,
        App(
            guest_routes(frontend, stack_server.guest_service, ServerRoutes(frontend, metrics)),
            metrics,
            stack_server.audit_log,
        ),
        listener,
        tls,
    )


def for_worker(stack_server: StackServer, metrics: Metrics, listener: socket.socket) -> "Server":
    """The HTTP server of `stoker worker`, which has its health and metrics alone."""
    frontend = ServerFrontend(stack_server, None)
    routes = health_routes(frontend, metrics, stack_server.check_worker_health)
    return Server(frontend, App(Router(routes, redirect_slashes=False, default=no_route), metrics), listener)


def for_guests(guest_service: GuestService, listener: socket.socket, public_url: str) -> "Server":
    """The HTTP server of a command, which has the guests' routes alone."""
    frontend = Frontend(public_url)
    return Server(frontend, App(guest_routes(frontend, guest_service, no_route), Metrics()), listener)


class Server:
    def __init__(
        self, frontend: Frontend, app: App, listener: socket.socket, tls: ssl.SSLContext | None = None
    ) -> None:
        self._listener = listener
        self._frontend = frontend
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        self._uvicorn = _Uvicorn(config)

    def run(self, on_ready: Callable[[], None] = lambda: None, on_stop: Callable[[], None] = lambda: None) -> None:
        """Returns after `stop`, once the requests that had begun are answered."""
        self._uvicorn.on_ready, self._uvicorn.on_stop = on_ready, on_stop
        with closing(self._frontend):
            self._uvicorn.run([self._listener])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


class _Uvicorn(uvicorn.Server):
    on_ready: Callable[[], None]
    on_stop: Callable[[], None]

    async def main_loop(self) -> None:
        """uvicorn runs this for as long as it accepts connections."""
        self.on_ready()
        await super().main_loop()
        self.on_stop()
