"""Under a server, Zaqar's subscriptions are made with the caller's own token."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from stoker.cloud.errors import LoginFailed
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.transport import Reply, Request, Transport


class TokenForZaqar(Struct, frozen=True):
    """Zaqar makes a trust with an end for a `trust+` subscriber. Keystone cannot derive that from one with none."""

    by_token: Transport
    transport: Transport

    async def send(self, request: Request) -> Reply:
        if (request.service, request.method) == ("messaging", "POST"):
            with suppress(LoginFailed):  # The trust still does for any other subscriber.
                return await self.by_token.send(request)
        return await self.transport.send(request)

    def at(self, region: str, login: OtherLogin | None = None) -> Any:
        there = self.transport.at(region, login)
        return there if login else TokenForZaqar(self.by_token.at(region), there)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)
