"""Takes a guest's request to its handler."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias, TypeVar

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stoker.api.bodies import parse_body, read_body
from stoker.api.frontend import Frontend, Pool
from stoker.service.guests.access import Guest, GuestService
from stoker.service.server.core.audit import note

T = TypeVar("T")


class GuestCall(Struct, frozen=True):
    """One request of a guest, as a handler sees it. Handlers run on the server's event loop."""

    frontend: Frontend
    guest_service: GuestService
    request: Request

    async def run(self, work: Callable[..., T], *arguments: Any, **options: Any) -> T:
        return await self.frontend.run(Pool.GUESTS, lambda: work(*arguments, **options))

    async def admit(self, check: Callable[..., Guest], *proof: Any) -> Guest:
        guest = await self.run(check, *proof)
        self.request.state.who = f"guest={guest.credential.key} project={guest.stack.project}"
        note(guest=guest.credential.key, project=guest.stack.project, stack=guest.stack.name, stack_id=guest.stack.id)
        return guest

    async def body(self) -> bytearray:
        return await read_body(self.request, self.guest_service.limits, "max_signal_bytes")

    async def document(self) -> Any:
        return await self.run(parse_body, await self.body(), self.guest_service.limits)

    @property
    def base(self) -> str:
        return self.frontend.url(self.request)


Handler: TypeAlias = Callable[[GuestCall], Awaitable[Response]]


class Endpoint(Struct, frozen=True):
    frontend: Frontend
    guest_service: GuestService
    handler: Handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.handler(GuestCall(self.frontend, self.guest_service, Request(scope, receive)))
        await response(scope, receive, send)
