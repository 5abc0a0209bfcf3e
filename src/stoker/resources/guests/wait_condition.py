"""The wait conditions: each holds a stack until its handle has had enough signals."""

import json
import math
from collections.abc import Mapping, Sequence, Set
from typing import Any, ClassVar

from stoker.model.guest_urls import without_credentials
from stoker.model.guests import Signal
from stoker.model.records import Copy
from stoker.model.values import Value, is_known
from stoker.resources.base import DEADLINE, Attributes, Context, Properties, ResourceType, StepFailed
from stoker.resources.guests.handle import Handle
from stoker.resources.guests.handle_signals import HandleSignals
from stoker.resources.guests.reporting import handles_named_in
from stoker.resources.registry import find_type
from stoker.resources.roles import FRESH_SIGNALS
from stoker.resources.schema import Attribute, Property, Shape, Update
from stoker.template.constraints import Range

_LONGEST_REASON = 1000


def _declared(handle: str, timeout: str, count: str) -> dict[str, Property]:
    in_place: dict[str, Any] = {"update": Update.IN_PLACE}
    return {
        handle: Property(Shape.STRING, "A reference to its handle.", required=True),
        timeout: Property(Shape.NUMBER, "Seconds to wait.", required=True, constraints=(Range(1, 43200),), **in_place),
        count: Property(Shape.INTEGER, "How many signals.", default=1, constraints=(Range(1, None),), **in_place),
    }


class Condition(ResourceType):
    keys: ClassVar[tuple[str, str, str]]
    """What it calls its handle, its time-out and its count."""

    def waits_through(self, properties: Properties, verb: str) -> Value:
        handle = properties[self.keys[0]] if verb in ("CREATE", "UPDATE") else None
        return next(iter(handles_named_in(handle)), None) if isinstance(handle, str) else handle

    def asks_again(self, wanted: Properties, copy: Copy, changed: Set[str]) -> bool:
        count = self.keys[2]
        return FRESH_SIGNALS in changed or not is_known(wanted[count]) or wanted[count] > copy.properties[count]

    def awaited_signals(self, properties: Properties) -> tuple[str, int] | None:
        handle, _, count = self.keys
        found = handles_named_in(properties.get(handle, ""))
        return (found[0], properties[count]) if found else None

    async def finish(self, context: Context) -> Attributes:
        return await self._wait(context, context.copy.properties)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        return (
            await self._wait(context, wanted)
            if self.asks_again(wanted, context.copy, changed)
            else context.copy.attributes
        )

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        return self._attributes({})

    async def _wait(self, context: Context, properties: Properties) -> Attributes:
        fresh = context.copy.data.get(FRESH_SIGNALS)
        if context.copy.data.get(DEADLINE) is None:
            await context.remember(**{DEADLINE: context.clock.now() + properties[self.keys[1]]})
        signals = await self._count(context, properties, **fresh or {"since": 0, "count": 0})
        await context.remember(**{DEADLINE: None, FRESH_SIGNALS: None})
        if not fresh:
            return self._attributes({signal.id: signal.data for signal in signals})
        earlier = json.loads(context.copy.attributes[next(iter(self.attributes))])
        return self._attributes(_healed(earlier, signals, fresh["since"]))

    async def _count(self, context: Context, properties: Properties, since: float, count: int) -> Sequence[Signal]:
        """Waits until there are enough signals in total, and `count` of them came after `since`."""
        _, timeout, in_all = (properties[key] for key in self.keys)
        kind, handle = self._handle(context, properties)
        guests, deadline = context.guests, context.copy.data[DEADLINE]
        received, announced = HandleSignals(context, kind, handle), math.inf
        await received.require_room_for(in_all)
        while True:
            signals = [signal for signal in await received.signals() if not signal.failed or signal.time >= since]
            if failures := [without_credentials(signal.reason) for signal in signals if signal.failed]:
                received.spend_failures()  # Otherwise no retry could ever succeed.
                raise StepFailed(f"the guest reported a failure: {'; '.join(failures)[:_LONGEST_REASON]}")
            got = sum(signal.time >= since for signal in signals)
            if (lacking := max(count - got, in_all - len(signals))) <= 0:
                return signals
            if context.clock.now() >= deadline:
                senders = guests.reporters(handle, since)
                raise StepFailed(f"timed out after {timeout:g} s: {got} of {got + lacking} received from {senders}")
            if lacking <= announced * 0.9:  # Announce again only when a tenth fewer are lacking.
                announced, plural = lacking, "s" * (got + lacking > 1)
                guests.announce(
                    f"{lacking} of {got + lacking} signal{plural} from {guests.reporters(handle, since)}", deadline
                )
            await received.wait(deadline)

    def _handle(self, context: Context, properties: Properties) -> tuple[Handle, Copy]:
        awaited = self.awaited_signals(properties)
        handle = context.peer(awaited[0]) if awaited else None
        if handle is None or not isinstance(kind := find_type(handle.kind), Handle):
            raise StepFailed(f"its {self.keys[0]} is not a wait condition handle of this stack")
        return kind, handle

    def _attributes(self, data: Mapping[str, Any]) -> Attributes:
        return {name: None if name == "show" else json.dumps(data, sort_keys=True) for name in self.attributes}


class WaitCondition(Condition):
    """Completes when its handle has had so many signals, and fails on a failure or a time-out."""

    name = "OS::Heat::WaitCondition"
    keys = ("handle", "timeout", "count")
    properties = _declared(*keys)
    attributes = {
        "data": Attribute("The signals' data by their ids, as JSON text.", depends=("count", FRESH_SIGNALS)),
        "show": Attribute("Always null."),
    }


class CfnWaitCondition(Condition):
    """The same, in CloudFormation's spelling."""

    name = "AWS::CloudFormation::WaitCondition"
    keys = ("Handle", "Timeout", "Count")
    properties = _declared(*keys)
    attributes = {
        "Data": Attribute("The signals' data by their ids, as JSON text.", depends=("Count", FRESH_SIGNALS)),
        "show": Attribute("Always null."),
    }


def _healed(earlier: dict[str, Any], signals: Sequence[Signal], since: float) -> dict[str, Any]:
    """The data after a heal. A new signal with no id of its own replaces an old one, so equal data is no change."""
    data, places = dict(earlier), [it.id for it in signals if it.numbered and it.id in earlier]
    for signal in (signal for signal in signals if signal.time >= since):
        if not signal.numbered:
            data[signal.id] = signal.data
        elif signal.data not in map(data.get, places):
            data[places.pop(0) if places else signal.id] = signal.data
    return data
