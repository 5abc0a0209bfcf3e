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
_SERVERS_OWN = (
    Route("POST", "/operations", f"{_TEAM}.operations:apply", "stacks:preview_update"),
    Route("GET", _OPERATION, f"{_TEAM}.operations:follow", "events:index", is_quick=True),
    Route("POST", f"{_OPERATION}/interrupt", f"{_TEAM}.operations:interrupt", "actions:cancel_without_rollback", True),
    Route("POST", "/saved-plans", f"{_TEAM}.operations:save", "stacks:preview_update", brings_input=True),
)


@cache
def contracts() -> list[Contract]:
    return [Contract(route) for route in (*ROUTES, *_SERVERS_OWN)]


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
