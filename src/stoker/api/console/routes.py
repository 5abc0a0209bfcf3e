"""The table of the console's routes."""

from functools import partial
from importlib.resources import files
from pathlib import PurePath

from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from stoker.api.console import handlers
from stoker.api.console.endpoint import Endpoint, Handler
from stoker.api.thread_pools import HostDoor, Lane
from stoker.report.page import stylesheet

_STACK = "/stacks/{stack}"
_CALLS: list[tuple[str, str, Handler, Lane]] = [
    ("GET", "/session", handlers.session, Lane.QUICK),
    ("POST", "/session", handlers.sign_in, Lane.PLANNING),
    ("DELETE", "/session", handlers.sign_out, Lane.QUICK),
    ("GET", "/stacks", handlers.stacks, Lane.QUICK),
    ("GET", _STACK, handlers.whole, Lane.PLANNING),
    ("GET", f"{_STACK}/news", handlers.news, Lane.QUICK),
    ("GET", f"{_STACK}/resource", handlers.resource, Lane.PLANNING),
    ("GET", f"{_STACK}/timeline", handlers.timeline, Lane.PLANNING),
    ("POST", f"{_STACK}/check", handlers.check, Lane.QUICK),
    ("POST", f"{_STACK}/mark", handlers.mark, Lane.PLANNING),
    ("POST", f"{_STACK}/plan", handlers.plan, Lane.PLANNING),
    ("POST", f"{_STACK}/heal", handlers.heal, Lane.PLANNING),
]
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def console_routes(door: HostDoor) -> list[Route]:
    texts = {it.name: it.read_text("utf-8") for it in files(__package__).joinpath("static").iterdir() if it.is_file()}
    texts["plan.css"] = stylesheet()
    packed = [Middleware(GZipMiddleware, minimum_size=50_000, compresslevel=1)]
    return [
        Route("/console", _to_the_page),
        Route("/console/", partial(_file, "index.html", texts.pop("index.html"))),
        *(Route(f"/console/{name}", partial(_file, name, text)) for name, text in texts.items()),
        *(
            Route(f"/console/api{path}", Endpoint(door, handler, lane), methods=[method], middleware=packed)
            for method, path, handler, lane in _CALLS
        ),
    ]


async def _to_the_page(_: Request) -> Response:
    return RedirectResponse("console/")


async def _file(name: str, text: str, _: Request) -> Response:
    return Response(text, media_type=_MEDIA_TYPES.get(PurePath(name).suffix, "text/plain"))
