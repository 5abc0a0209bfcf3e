"""OS::Cinder::EncryptedVolumeType."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from stoker.cloud import VOLUME_TYPES, Document, NotFound
from stoker.model.records import Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.cinder.volume_schema import TYPE_IS_COMPLETE
from stoker.resources.cinder.volume_type import volumes_of
from stoker.resources.declaring import SHOW, changeable, claim, one_of
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Property, Shape

_FIELDS = ("provider", "control_location", "cipher", "key_size")


class EncryptedVolumeType(ResourceType):
    """Has the volumes of a type encrypted. Its id is the type's."""

    name = "OS::Cinder::EncryptedVolumeType"
    properties = {
        "volume_type": Property(Shape.STRING, "The type.", required=True, refers="cinder.vtype"),
        "provider": changeable(Shape.STRING, "The format, such as luks.", required=True),
        "control_location": changeable(
            Shape.STRING,
            "Who encrypts: Nova, or the storage.",
            default="front-end",
            constraints=one_of("front-end", "back-end"),
        ),
        "cipher": changeable(Shape.STRING, "The algorithm.", constraints=one_of("aes-xts-plain64", "aes-cbc-essiv")),
        "key_size": changeable(Shape.INTEGER, "In bits."),
    }
    attributes = {"show": SHOW}
    service = VOLUME_TYPES.service
    lookup = "cinder.vtype"
    attachment = True
    admin = True

    def foresee_reference(self, wanted: Properties) -> Value:
        return wanted["volume_type"]

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        yield TYPE_IS_COMPLETE, wanted.get("volume_type")

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim("encryption", properties.get("volume_type"))

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """Cinder changes the encryption only of a type that no volume has."""
        return await volumes_of(context.cloud, wanted["volume_type"]) if changed & self.properties.keys() else ()

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return await volumes_of(context.cloud, context.id)

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"before": (await _read(context)).get("encryption_id")}

    async def create(self, context: Context) -> str:
        wanted = context.copy.properties
        await context.cloud.post(VOLUME_TYPES.service, _url(context), _body(wanted))
        return str(wanted["volume_type"])

    async def find(self, context: Context) -> Sequence[str]:
        live = await _read(context)
        is_new = live and live["encryption_id"] != context.copy.data.get("before")
        return [live["volume_type_id"]] if is_new and not _drift(context.copy.properties, live) else []

    async def finish(self, context: Context) -> Attributes:
        if not (live := await _read(context)):
            raise StepFailed("the volume type is no longer encrypted")
        return {"show": live}

    async def observe(self, context: Context) -> Observation:
        if not (live := await _read(context)):
            return Observation(Health.MISSING, "the volume type is gone, or is not encrypted")
        if drift := _drift(context.copy.properties, live):
            return Observation(
                Health.DRIFTED, f"the encryption has drifted in {', '.join(drift)}", {"show": live}, drift
            )
        return Observation(attributes={"show": live})

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        await context.cloud.put(VOLUME_TYPES.service, _url(context, "provider"), _body(wanted))
        return await self.finish(context)

    async def delete(self, context: Context) -> None:
        if context.copy.id and await _read(context):
            await context.cloud.delete(VOLUME_TYPES.service, _url(context, "provider"))


def _url(context: Context, *more: str) -> str:
    """Cinder wants one more step for an update or a delete, and does not read it."""
    return VOLUME_TYPES.url(context.copy.id or context.copy.properties["volume_type"], "encryption", *more)


def _body(wanted: Properties) -> Document:
    return {"encryption": {name: wanted.get(name) for name in _FIELDS}}


def _drift(wanted: Properties, live: Document) -> dict[str, Any]:
    return {name: live[name] for name in _FIELDS if name in wanted and wanted[name] != live[name]}


async def _read(context: Context) -> Document:
    """Empty if there is none."""
    with suppress(NotFound):
        return dict(await context.cloud.get(VOLUME_TYPES.service, _url(context)))
    return {}
