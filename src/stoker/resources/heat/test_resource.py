"""OS::Heat::TestResource."""

import math
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from functools import partial
from typing import Any

from stoker.cloud import CloudError, Collection
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Attributes, Context, Properties, ResourceType, StepFailed
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template.constraints import Range

_SERVICES = {"nova": "compute", "neutron": "network", "cinder": "block-storage", "glance": "image"}
_POLL_SECONDS = 1
_LONGEST_SLEEP = 3600

_setting = partial(Property, update=Update.IN_PLACE)


class _ToldToFail(StepFailed):
    in_heat = "ValueError"


class TestResource(ResourceType):
    """Stores a string, and waits, fails or is replaced when told to."""

    name = "OS::Heat::TestResource"
    keeps_texts = True
    properties = {
        "value": _setting(Shape.STRING, "The string.", default="test_string"),
        "fail": _setting(Shape.BOOLEAN, "Fail each create and update.", default=False),
        "update_replace": _setting(Shape.BOOLEAN, "A new value replaces the resource.", default=False),
        "update_replace_value": Property(Shape.STRING, "A change to this replaces the resource."),
        "wait_secs": _setting(Shape.NUMBER, "How long a step takes; for ever, if negative.", default=0),
        "action_wait_secs": _setting(
            Shape.MAP,
            "The same, for each kind of step.",
            fields={step: _setting(Shape.NUMBER, f"Seconds to {step}.") for step in ("create", "update", "delete")},
        ),
        "attr_wait_secs": _setting(Shape.NUMBER, "Extra seconds to work out the output.", default=0),
        "constraint_prop_secs": _setting(
            Shape.NUMBER, "Extra seconds to vet the properties.", default=0, constraints=(Range(min=0),)
        ),
        "client_name": _setting(Shape.STRING, "A service to poll while waiting, such as nova.", default=""),
        "entity_name": _setting(Shape.STRING, "What to poll there, such as servers; the value is the id.", default=""),
    }
    attributes = {"output": Attribute("The stored string.", depends=("value",)), "show": Attribute("Always null.")}

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        client = properties["client_name"]
        if client and properties["entity_name"] and is_known(client) and client not in _SERVICES:
            message = "property 'client_name' names a service that Stoker cannot poll"
            yield Flaw(("client_name",), message, f"Choose from: {', '.join(_SERVICES)}.")

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "value" and wanted["update_replace"] is not False:
            return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def foresee(self, wanted: Properties) -> Attributes:
        return {"output": wanted["value"], "show": None}

    async def finish(self, context: Context) -> Attributes:
        await _wait(context, context.copy.properties, "create")
        return await self._conclude(context, context.copy.properties)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if "value" in changed:
            await _wait(context, wanted, "update")
        return await self._conclude(context, wanted)

    async def delete(self, context: Context) -> None:
        if context.copy.ready:  # Otherwise a create that waits for ever could never be put right.
            await _wait(context, context.copy.properties, "delete")

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        return self.foresee(context.copy.properties)

    async def _conclude(self, context: Context, wanted: Properties) -> Attributes:
        if wanted["fail"]:
            raise _ToldToFail(f"Test Resource failed {context.copy.name}")
        if delay := wanted["constraint_prop_secs"] + max(wanted["attr_wait_secs"], 0):
            await context.clock.sleep(delay)
        return self.foresee(wanted)


async def _wait(context: Context, properties: Properties, step: str) -> None:
    seconds = properties.get("action_wait_secs", {}).get(step, properties["wait_secs"])
    left = math.inf if seconds < 0 else seconds
    polls = properties["client_name"] and properties["entity_name"]
    while left > 0:
        if polls:
            await _poll(context, properties)
        pause = min(left, _POLL_SECONDS if polls else _LONGEST_SLEEP)
        await context.clock.sleep(pause)
        left -= pause


async def _poll(context: Context, properties: Properties) -> None:
    """Puts load on a service. The answer does not matter."""
    service = _SERVICES[properties["client_name"]]
    with suppress(CloudError):
        path = Collection(service, "", "entity", "entities").url(properties["entity_name"], properties["value"])
        await context.cloud.get(service, path)
