"""Shares the watcher's calls among the cloud's services, so that one which hangs takes only some of the threads."""

from typing import Any

from msgspec import Struct

from stoker.cloud.fair_calls import CallSlots
from stoker.cloud.transport import Account, Reply, Request, Transport


class SlotsByService(Struct, frozen=True):
    slots: CallSlots
    transport: Transport

    async def account(self) -> Account:
        async with self.slots.slot("identity"):
            return await self.transport.account()

    async def send(self, request: Request) -> Reply:
        async with self.slots.slot(request.service):
            return await self.transport.send(request)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)
