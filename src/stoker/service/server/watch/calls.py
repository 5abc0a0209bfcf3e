"""Shares the watcher's calls among the cloud's services, so that one which hangs takes only some of the threads."""

from typing import Any

from msgspec import Struct

from stoker.cloud.fair_calls import CallSlots
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.transport import Account, Reply, Request, Transport


class SlotsByService(Struct, frozen=True):
    slots: CallSlots
    transport: Transport
    elsewhere: str = ""
    """All the services of another region or cloud count as one, since they go down together."""

    async def account(self) -> Account:
        async with self.slots.slot(self.elsewhere or "identity"):
            return await self.transport.account()

    async def send(self, request: Request) -> Reply:
        async with self.slots.slot(self.elsewhere or request.service):
            return await self.transport.send(request)

    def at(self, region: str, login: OtherLogin | None = None) -> Any:
        return SlotsByService(self.slots, self.transport.at(region, login), "other logins" if login else f"in {region}")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)
