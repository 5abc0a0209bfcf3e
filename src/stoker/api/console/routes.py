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
from stoker.api.frontend import Pool, ServerFrontend
from stoker.report.page import stylesheet

_STACK = "/stacks/{stack}"
_CALLS: list[tuple[str, str, Handler, Pool]] = [
    ("GET", "/session", handlers.session, Pool.QUICK),
    ("POST", "/session", handlers.sign_in, Pool.PLANNING),
    ("DELETE", "/session", handlers.sign_out, Pool.QUICK),
    ("GET", "/stacks", handlers.stacks, Pool.QUICK),
    ("GET", _STACK, handlers.whole, Pool.PLANNING),
    ("GET", f"{_STACK}/news", handlers.news, Pool.QUICK),
    ("GET", f"{_STACK}/resource", handlers.resource, Pool.PLANNING),
    ("GET", f"{_STACK}/timeline", handlers.timeline, Pool.PLANNING),
    ("POST", f"{_STACK}/check", handlers.check, Pool.QUICK),
    ("POST", f"{_STACK}/mark", handlers.mark, Pool.PLANNING),
    ("POST", f"{_STACK}/plan", handlers.plan, Pool.PLANNING),
    ("POST", f"{_STACK}/heal", handlers.heal, Pool.PLANNING),
]
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def console_routes(frontend: ServerFrontend) -> list[Route]:
    texts = {it.name: it.read_text("utf-8") for it in files(__package__).joinpath("static").iterdir() if it.is_file()}
    texts["plan.css"] = stylesheet()
    packed = [Middleware(GZipMiddleware, minimum_size=50_000, compresslevel=1)]
    return [
        Route("/console", _to_the_page),
        Route("/console/", partial(_file, "index.html", texts.pop("index.html"))),
        *(Route(f"/console/{name}", partial(_file, name, text)) for name, text in texts.items()),
        *(
            Route(f"/console/api{path}", Endpoint(frontend, handler, pool), methods=[method], middleware=packed)
            for method, path, handler, pool in _CALLS
        ),
    ]


async def _to_the_page(_: Request) -> Response:
    return RedirectResponse("console/")


async def _file(name: str, text: str, _: Request) -> Response:
    return Response(text, media_type=_MEDIA_TYPES.get(PurePath(name).suffix, "text/plain"))
