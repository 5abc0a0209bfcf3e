"""All routes of Stoker's own API: the command's use cases, and those that only a server has."""

from collections import defaultdict
from functools import cache

from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route as HttpRoute

from stoker.api.frontend import ServerFrontend
from stoker.api.native.contract import Contract
from stoker.api.native.endpoint import Endpoint
from stoker.api.native.openapi import openapi
from stoker.api.replies import json_reply
from stoker.service.command.remote.routes import PREFIX, ROUTES, Route

_TEAM = "stoker.service.server.team"
_OPERATION = "/stacks/{stack}/operations/{operation}"
_NO_LOGIN = ""
"""In place of a rule. Such a use case gets the `Browser`, and no workspace."""
_SERVERS_OWN = (
    Route("POST", "/operations", f"{_TEAM}.operations:apply", "stacks:preview_update"),
    Route("GET", _OPERATION, f"{_TEAM}.operations:follow", "events:index", is_quick=True),
    Route("POST", f"{_OPERATION}/interrupt", f"{_TEAM}.operations:interrupt", "actions:cancel_without_rollback", True),
    Route("POST", "/saved-plans", f"{_TEAM}.operations:save", "stacks:preview_update", brings_input=True),
    Route("POST", "/stacks/{stack}/check/start", f"{_TEAM}.health:start_check", "actions:check", is_quick=True),
    Route("POST", "/stacks/{stack}/mark", f"{_TEAM}.health:mark", "resource:mark_unhealthy"),
    Route("GET", "/summaries", f"{_TEAM}.views:summaries", "stacks:index", is_quick=True),
    Route("GET", "/stacks/{stack}/tree", f"{_TEAM}.views:tree", "resource:index"),
    Route("GET", "/stacks/{stack}/news", f"{_TEAM}.views:news", "events:index", is_quick=True),
    Route("GET", "/stacks/{stack}/resource", f"{_TEAM}.views:resource", "resource:show"),
    Route("GET", "/stacks/{stack}/timeline", f"{_TEAM}.views:timeline", "events:index"),
    Route("GET", "/session", f"{_TEAM}.views:session", "stacks:index", is_quick=True),
    Route("POST", "/session", "stoker.api.native.sessions:sign_in", _NO_LOGIN),
    Route("DELETE", "/session", "stoker.api.native.sessions:sign_out", _NO_LOGIN, is_quick=True),
)
"""One with the method and the path of a command's route takes its place."""


@cache
def contracts() -> list[Contract]:
    routes = {(route.method, route.path): route for route in (*ROUTES, *_SERVERS_OWN)}
    return [Contract(route) for route in routes.values()]


def native_routes(frontend: ServerFrontend) -> list[HttpRoute]:
    by_path: dict[str, dict[str, Contract]] = defaultdict(dict)
    for contract in contracts():
        by_path[contract.route.path][contract.route.method] = contract
    packed = [Middleware(GZipMiddleware, minimum_size=50_000, compresslevel=1)]
    return [
        HttpRoute(f"{PREFIX}/openapi.json", _describe),
        *(
            HttpRoute(PREFIX + path, Endpoint(frontend, methods), methods=list(methods), middleware=packed)
            for path, methods in by_path.items()
        ),
    ]


def _describe(_: Request) -> Response:
    return json_reply(_document())


@cache
def _document() -> object:
    return openapi(contracts())
