"""The routes for a load balancer and for Prometheus, which a server and a worker both have."""

from collections.abc import Callable

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from stoker.api.frontend import Pool, ServerFrontend
from stoker.api.metrics import Metrics
from stoker.api.replies import json_reply


def health_routes(frontend: ServerFrontend, metrics: Metrics, check: Callable[[], None]) -> list[Route]:
    async def health(_: Request) -> Response:
        await frontend.run(Pool.HEALTH, check)
        return json_reply({"status": "ok"})

    async def scrape(_: Request) -> Response:
        text = await frontend.run(Pool.HEALTH, lambda: metrics.text(frontend.stack_server.running))
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return [
        Route("/healthz", health),
        Route("/healthcheck", health),  # Where a load balancer in front of Heat asks.
        Route("/metrics", scrape),
    ]
