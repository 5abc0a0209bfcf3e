"""Serves the console's files."""

from functools import partial
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from stoker.report.page import stylesheet

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def console_routes() -> list[Route]:
    texts = {it.name: it.read_text("utf-8") for it in files(__package__).joinpath("static").iterdir() if it.is_file()}
    texts["plan.css"] = stylesheet()
    return [
        Route("/console", _to_the_page),
        Route("/console/", partial(_file, "index.html", texts.pop("index.html"))),
        *(Route(f"/console/{name}", partial(_file, name, text)) for name, text in texts.items()),
    ]


async def _to_the_page(_: Request) -> Response:
    return RedirectResponse("console/")


async def _file(name: str, text: str, _: Request) -> Response:
    return Response(text, media_type=_MEDIA_TYPES.get(PurePath(name).suffix, "text/plain"))
