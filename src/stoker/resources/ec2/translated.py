"""The base of EC2 types that translate their properties for a native OpenStack type."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, ClassVar

from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType
from stoker.resources.roles import Obstacle, Part
from stoker.resources.schema import Update, is_note

_SETTLED = "(settled)"
"""What the native type has added to its properties."""


class Translated(ResourceType):
    """Its record has the EC2 properties. The native type does the work, and sees each record translated."""

    native: ClassVar[ResourceType]
    becomes: ClassVar[Mapping[str, str]]
    """The native property that each of its own goes into. One that has none is without effect."""

    def __init_subclass__(cls) -> None:
        of_losses = "loss", "replace_if_broken", "can_be_kept", "has_address"
        for flag in ("service", "lookup", "attachment", "pinned", "snapshots", *of_losses):
            if flag not in vars(cls):
                setattr(cls, flag, getattr(cls.native, flag))

    def convert(self, properties: Properties) -> Properties:
        """The native properties that take more than a new name."""
        return {}

    def derive(self, attributes: Attributes) -> Attributes:
        """Its own attributes, from the native ones."""
        return {}

    def translate(self, properties: Properties) -> Properties:
        defaults = {name: it.default for name, it in self.native.properties.items() if it.default is not None}
        renamed = {self.becomes[name]: value for name, value in properties.items() if name in self.becomes}
        return {**defaults, **renamed, **self.convert(properties), **properties.get(_SETTLED, {})}

    def view(self, copy: Copy) -> Copy:
        return copy if copy.external else replace(copy, properties=self.translate(copy.properties))

    def _within(self, context: Context) -> Context:
        return _Viewed(context, self.view)

    def _shown(self, attributes: Attributes, properties: Properties) -> Attributes:
        """The native ones stay on record, for the native type."""
        return attributes and {**attributes, **self.derive(attributes), **self.foresee(properties)}

    # What a plan asks

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        native = self.translate(wanted)
        settled = await self.native.settle(cloud, native, copy and self.view(copy), peers)
        added = {name: value for name, value in settled.items() if name not in native}
        return {**wanted, _SETTLED: added} if added else wanted

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        self.native.vet(self.translate(wanted), metadata, copy and self.view(copy), peers)

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name not in self.becomes:
            return is_note(name) or super().same(name, wanted, copy)
        return self.native.same(self.becomes[name], self.translate(wanted), self.view(copy))

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if self.properties[name].update is not Update.IN_PLACE:
            return super().rule(name, wanted, copy)
        return self.native.rule(self.becomes[name], self.translate(wanted), self.view(copy))

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        return self.native.uses(self.translate(properties), metadata, peers)

    def foresee_reference(self, wanted: Properties) -> Value:
        return self.native.foresee_reference(self.translate(wanted))

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        return await self.native.usage(cloud, self.translate(properties))

    async def frees(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        return await self.native.frees(cloud, self.translate(properties))

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return self.native.provides(self.translate(wanted), peers)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return self.native.awaits(self.translate(wanted), peers)

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return self.native.locks(self.translate(properties), physical_id)

    # Claims and losses

    def claims(self, properties: Properties) -> Iterable[str]:
        return self.native.claims(self.translate(properties))

    def holdings(self, copy: Copy) -> Iterable[str]:
        return self.native.holdings(self.view(copy))

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return self.native.can_hand_over(self.view(copy), claim, health)

    def holding_properties(self, claim: str) -> tuple[str, ...]:
        holding = self.native.holding_properties(claim)
        return tuple(next((name for name in self.becomes if self.becomes[name] == it), it) for it in holding)

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        native = self.translate(wanted)
        written = {self.becomes.get(name, name) for name in changed} if context.copy.id else set(native)
        within = self._within(context) if context.copy.id else context
        return await self.native.blocks_write(within, native, written, peers)

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return await self.native.blocks_delete(self._within(context))

    def host_pool(self, properties: Properties) -> Value:
        return self.native.host_pool(self.translate(properties))

    def takes_along(self, copy: Copy) -> Sequence[Part]:
        return self.native.takes_along(self.view(copy))

    def deletes_volumes(self, copy: Copy) -> bool:
        return self.native.deletes_volumes(self.view(copy))

    async def find_parts(self, context: Context) -> Sequence[Part]:
        return await self.native.find_parts(self._within(context))

    async def vet_delete(self, context: Context) -> None:
        await self.native.vet_delete(self._within(context))

    async def hand_over(self, context: Context, claim: str) -> None:
        await self.native.hand_over(self._within(context), claim)

    async def hand_back(self, context: Context, claim: str) -> None:
        await self.native.hand_back(self._within(context), claim)

    # Steps

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return await self.native.prepare(self._within(context))

    async def create(self, context: Context) -> str:
        return await self.native.create(self._within(context))

    def carries_token(self, copy: Copy) -> bool:
        return self.native.carries_token(self.view(copy))

    async def find(self, context: Context) -> Sequence[str]:
        return await self.native.find(self._within(context))

    async def finish(self, context: Context) -> Attributes:
        return self._shown(await self.native.finish(self._within(context)), context.copy.properties)

    async def observe(self, context: Context) -> Observation:
        seen = await self.native.observe(self._within(context))
        drift, stuck = (
            {name: found for key, found in native.items() for name in self._sources(key, context.copy)}
            for native in (seen.drift, seen.stuck)
        )
        return replace(seen, attributes=self._shown(seen.attributes, context.copy.properties), drift=drift, stuck=stuck)

    def _sources(self, native: str, copy: Copy) -> list[str]:
        names = [name for name, target in self.becomes.items() if target == native]
        return [name for name in names if name in copy.properties] or names[:1] or [native]

    async def fetch(self, context: Context, attribute: str) -> Any:
        return await self.native.fetch(self._within(context), attribute)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        native = {self.becomes.get(name, name) for name in changed}
        return self._shown(await self.native.update(self._within(context), self.translate(wanted), native), wanted)

    async def delete(self, context: Context) -> None:
        await self.native.delete(self._within(context))

    async def delete_remains(self, context: Context) -> None:
        await self.native.delete_remains(self._within(context))

    async def suspend(self, context: Context) -> None:
        await self.native.suspend(self._within(context))

    async def stop(self, context: Context) -> None:
        await self.native.stop(self._within(context))

    async def resume(self, context: Context) -> None:
        await self.native.resume(self._within(context))

    async def snapshot(self, context: Context, token: str) -> Mapping[str, Any]:
        return await self.native.snapshot(self._within(context), token)

    async def restore(self, context: Context, saved: Mapping[str, Any]) -> None:
        await self.native.restore(self._within(context), saved)

    async def discard(self, cloud: Cloud, token: str) -> None:
        await self.native.discard(cloud, token)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        return self._shown(await self.native.adopt(self._within(context), notes), context.copy.properties)


class _Viewed:
    """A context whose copy is seen through a translation."""

    def __init__(self, context: Context, view: Callable[[Copy], Copy]) -> None:
        self._context = context
        self._view = view

    @property
    def copy(self) -> Copy:
        return self._view(self._context.copy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)
