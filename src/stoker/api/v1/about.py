"""What the server says of itself."""

import socket
import time
from datetime import UTC, datetime
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from stoker.api.frontend import ServerFrontend
from stoker.api.replies import json_reply
from stoker.api.v1.call import Call


async def versions(frontend: ServerFrontend, request: Request) -> Response:
    return json_reply({"versions": [_current(frontend, request)]}, HTTPStatus.MULTIPLE_CHOICES)


async def this_version(frontend: ServerFrontend, request: Request) -> Response:
    """Heat has nothing here, but openstacksdk cannot use an endpoint override without it."""
    return json_reply({"version": _current(frontend, request)})


async def build(call: Call) -> Any:
    call.require("build_info:build_info")
    revision = {"revision": f"stoker {version('stoker')}"}
    return {"api": revision, "engine": revision}


async def services(call: Call) -> Any:
    """The one process is both API and engine, and it is up if it answers."""
    call.require("service:index")
    service = {
        "id": call.frontend.id,
        "engine_id": call.frontend.id,
        "binary": "stoker",
        "topic": "engine",
        "host": socket.gethostname(),
        "hostname": socket.gethostname(),
        "status": "up",
        "report_interval": 0,
        "created_at": _exactly(call.frontend.started),
        "updated_at": _exactly(time.time()),
        "deleted_at": None,
    }
    return {"services": [service]}


def _current(frontend: ServerFrontend, request: Request) -> dict[str, Any]:
    return {"id": "v1.0", "status": "CURRENT", "links": [{"rel": "self", "href": f"{frontend.url(request)}/v1/"}]}


def _exactly(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f")
