"""OS::Cinder::QoSAssociation."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from stoker.cloud import VOLUME_TYPES, NotFound, Request
from stoker.model.ids import new_id
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.cinder.qos_specs import QOS_SPECS
from stoker.resources.cinder.volume_schema import TYPE_IS_COMPLETE
from stoker.resources.declaring import changeable, claim
from stoker.resources.schema import Attribute, Property, Shape

_TOUCHED = "volume_types"
"""Recorded before an update: every volume type to which this copy may have attached the specs."""


class QoSAssociation(ResourceType):
    """Puts QoS specs on volume types."""

    name = "OS::Cinder::QoSAssociation"
    properties = {
        "qos_specs": Property(Shape.STRING, "The specs.", required=True, refers="cinder.qos_specs"),
        "volume_types": changeable(
            Shape.LIST, "The types.", required=True, item=Property(Shape.STRING, refers="cinder.vtype")
        ),
    }
    attributes = {"show": Attribute("Always null.")}
    service = QOS_SPECS.service
    attachment = True
    admin = True

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name == "volume_types" and is_known(wanted[name]):
            return set(wanted[name]) == set(copy.properties[name])
        return super().same(name, wanted, copy)

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [(TYPE_IS_COMPLETE, each) for each in _types(wanted)]

    def claims(self, properties: Properties) -> Iterable[str]:
        return [held for each in _types(properties) for held in claim("volume type's QoS", each)]

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"id": new_id(context.random)}

    async def create(self, context: Context) -> str:
        return str(context.copy.data["id"])

    async def find(self, context: Context) -> Sequence[str]:
        # An id need not be on record before `finish` begins to write.
        return [context.copy.data["id"]]

    async def finish(self, context: Context) -> Attributes:
        return await self.update(context, context.copy.properties, {"volume_types"})

    async def observe(self, context: Context) -> Observation:
        if context.copy.external:
            raise StepFailed("a QoS association cannot be external: Cinder gives it no id")
        wanted, held = set(context.copy.properties["volume_types"]), await _associated(context)
        if wanted <= held:
            return Observation(attributes=self.foresee({}))
        # A type that is being made again takes its specs with it, and an update puts them on its successor.
        if wanted.isdisjoint(held) and all([await context.cloud.read(VOLUME_TYPES, it) for it in sorted(wanted)]):
            return Observation(Health.MISSING, "none of the volume types has the QoS specs")
        detail = f"the QoS specs were taken off {', '.join(sorted(wanted - held))}"
        return Observation(Health.DRIFTED, detail, self.foresee({}), {"volume_types": sorted(wanted & held)})

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        new, held = set(wanted["volume_types"]), await _associated(context)
        await context.remember(**{_TOUCHED: sorted(_ours(context.copy) | new)})
        await _act(context, "disassociate", (_ours(context.copy) & held) - new)
        await _act(context, "associate", new - held)
        await context.remember(**{_TOUCHED: sorted(new)})
        return self.foresee(wanted)

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            shared = {claim.partition(":")[2] for claim in context.copy.lent}
            await _act(context, "disassociate", (_ours(context.copy) - shared) & await _associated(context))


def _types(properties: Properties) -> list[Value]:
    """As far as they are known."""
    listed = properties.get("volume_types")
    return listed if isinstance(listed, list) else []


def _ours(copy: Copy) -> set[str]:
    return set(copy.data.get(_TOUCHED, copy.properties["volume_types"]))


async def _associated(context: Context) -> set[str]:
    with suppress(NotFound):
        url = QOS_SPECS.url(context.copy.properties["qos_specs"], "associations")
        return {each["id"] for each in (await context.cloud.get(QOS_SPECS.service, url))["qos_associations"]}
    return set()


async def _act(context: Context, action: str, volume_types: Set[str]) -> None:
    url = QOS_SPECS.url(context.copy.properties["qos_specs"], action)
    for volume_type in sorted(volume_types):
        await context.cloud.send(Request(QOS_SPECS.service, "GET", url, {"vol_type_id": volume_type}, writes=True))
