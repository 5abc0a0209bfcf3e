"""The handle and the wait condition whose signals go to Swift."""

import shlex
from collections.abc import Mapping, Set
from typing import Any

from msgspec.structs import replace

from stoker.model.records import Copy, Health
from stoker.model.values import Value, conceal
from stoker.resources.base import Attributes, Context, Observation, Properties, StepFailed
from stoker.resources.declaring import between
from stoker.resources.guests.handle import Handle, WaitConditionHandle, container_of, open_container
from stoker.resources.guests.wait_condition import WaitCondition
from stoker.resources.schema import Attribute, Update
from stoker.resources.swift import calls

_FIXED = {name: replace(declared, update=Update.REPLACE) for name, declared in WaitCondition.properties.items()}


class SwiftSignalHandle(Handle):
    """Takes signals in a Swift object, at the temp URL that is its reference."""

    name = "OS::Heat::SwiftSignalHandle"
    service = calls.SERVICE
    keys = WaitConditionHandle.keys
    attributes = {
        "token": Attribute("Empty: the URL is enough."),
        "endpoint": Attribute("Where to PUT a signal.", secret=True, fresh=True),
        "curl_cli": Attribute("A command that signals. Add --data-binary.", secret=True, fresh=True),
        "show": Attribute("Always null."),
    }

    def borrows(self, properties: Properties) -> str | None:
        return self.service

    def reference(self, copy: Copy) -> Value:
        return conceal(copy.attributes.get("endpoint"))

    def with_defaults(self, body: Mapping[str, Any], number: int) -> Mapping[str, Any]:
        return WaitConditionHandle().with_defaults(body, number)

    def is_unknown(self, key: str) -> bool:
        return False

    async def create(self, context: Context) -> str:
        return context.copy.physical_name

    async def finish(self, context: Context) -> Attributes:
        url = await self.upload_url(context)
        return {"token": "", "endpoint": url, "curl_cli": f"curl -i -X PUT {shlex.quote(url)}", "show": None}

    async def observe(self, context: Context) -> Observation:
        """Its URL is good again once the container is back, so nothing that holds the URL need change."""
        if context.copy.external:
            raise StepFailed("a handle cannot be external: only its own stack has its URL")
        if await calls.head(context.cloud, container_of(context.copy)) is None:
            return Observation(Health.DRIFTED, "its container is gone", context.copy.attributes, {"container": None})
        return await super().observe(context)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        await open_container(context.cloud, context.copy)
        return context.copy.attributes


class SwiftSignal(WaitCondition):
    """Completes when its SwiftSignalHandle has had so many signals, and fails on a failure or a time-out."""

    name = "OS::Heat::SwiftSignal"
    service = calls.SERVICE
    properties = _FIXED | {"count": replace(_FIXED["count"], constraints=between(1, 1000))}
