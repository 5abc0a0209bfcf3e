"""OS::Cinder::VolumeAttachment."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import SERVERS, VOLUMES, Cloud, CloudError, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.cinder.attaching import Link, way_back
from stoker.resources.cinder.existing import attachments
from stoker.resources.declaring import claim
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Property, Shape

_SHARED = "multiattach"
"""Recorded beside the properties, for a volume that servers can share."""
_HANDED_OVER = "handed_over"
"""Noted once the detach is complete. From then on, whatever joins the same two is a successor's."""
_STUCK = {
    "server": "Nova will not detach a volume from a server in ERROR: have it repaired, "
    "or give up its own disks and delete it first (--delete-first)",
    "suspended": "Nova will not detach a volume from a suspended server: resume that server first",
    "volume": "Nova will not detach a volume that is in error: have an operator reset it. "
    "Replacing its server frees it too, but loses that server's own disks",
}


class VolumeAttachment(ResourceType):
    """Plugs a volume into a server."""

    name = "OS::Cinder::VolumeAttachment"
    # Heat updates these in place, by a detach and an attach. As a replacement that is the same two calls, but the
    # old copy stays on record with its own server: it can hand the volume back, and go before that server does.
    properties = {
        "instance_uuid": Property(Shape.STRING, "The server.", required=True, refers="nova.server"),
        "volume_id": Property(Shape.STRING, "The volume.", required=True, refers="cinder.volume"),
        "mountpoint": Property(Shape.STRING, "The device to ask for, such as /dev/vdb. Nova may pick another."),
    }
    attributes = {"show": Attribute("Always null.")}
    service = VOLUMES.service
    loss = Disruption.RESTART
    attachment = True
    generated = True

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        settled = {name: value for name, value in wanted.items() if value}
        if copy and copy.properties.get("volume_id") == wanted["volume_id"]:
            shared = copy.properties.get(_SHARED)
        else:
            volume = await cloud.read(VOLUMES, wanted["volume_id"]) if is_known(wanted["volume_id"]) else None
            shared = volume and volume.get("multiattach")
        return {**settled, _SHARED: True} if shared else settled

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return name == _SHARED or super().same(name, wanted, copy)

    def foresee_reference(self, wanted: Properties) -> Any:
        return wanted["volume_id"]

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return [properties[end] for end in ("instance_uuid", "volume_id") if end in properties]

    def claims(self, properties: Properties) -> Iterable[str]:
        # A shared volume can still be on each server only once.
        names = ("volume_id", "instance_uuid") if properties.get(_SHARED) else ("volume_id",)
        device = claim("device", properties.get("instance_uuid"), properties.get("mountpoint"))
        return [*claim("volume", *map(properties.get, names)), *device]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """Another server that was given the volume by hand. What the tree has asked for is a claim already."""
        volume_id = wanted["volume_id"]
        volume = await context.cloud.look(VOLUMES, volume_id) if isinstance(volume_id, str) else None
        if not volume or volume.get(_SHARED):
            return ()
        asked = {it for copy in context.claimants(f"volume:{volume_id}") for it in (copy.id, *copy.uses)}
        others = {it["server_id"] for it in volume["attachments"]} - asked - {wanted["instance_uuid"]}
        return [Obstacle("attachment", f"of volume {volume_id}", f"on server {it}") for it in sorted(others)]

    async def hand_over(self, context: Context, claim: str) -> None:
        if context.copy.data.get(_HANDED_OVER):
            return
        if stuck := await _detach(context):
            raise StepFailed(_STUCK[stuck])
        await context.remember(**{_HANDED_OVER: True})

    async def hand_back(self, context: Context, claim: str) -> None:
        await context.remember(**{_HANDED_OVER: False})
        await _link(context).attach(context.copy.properties.get("mountpoint"))

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"before": await _cinders_id(_link(context))}

    async def create(self, context: Context) -> str:
        link = _link(context)
        await link.request(context.copy.properties.get("mountpoint"))
        # Nova knows an attachment by the id of its volume.
        return link.volume

    async def find(self, context: Context) -> Sequence[str]:
        link, before = _link(context), context.copy.data.get("before")
        made = await link.exists() and (before is None or await _cinders_id(link) != before)
        return [link.volume] if made else []

    async def finish(self, context: Context) -> Attributes:
        await _link(context).until_attached()
        return self.foresee(context.copy.properties)

    async def observe(self, context: Context) -> Observation:
        volume = await context.cloud.look(VOLUMES, context.id)
        if volume is None:
            return Observation(Health.MISSING, "the volume is gone")
        if not await _stands(context, volume):
            return Observation(Health.MISSING, "the volume is not attached")
        return Observation(attributes=self.foresee(context.copy.properties))

    async def delete(self, context: Context) -> None:
        if context.copy.id is None or context.copy.data.get(_HANDED_OVER):
            return
        if stuck := await _detach(context):
            # Nova refused the detach. Only deleting the server would free the volume, and that waits for this step.
            server = _link(context).server
            server_goes = context.peer(server) and (stuck == "server" or not context.is_kept(server))
            if not server_goes:
                raise CloudError(_STUCK[stuck], 400)  # A plain refusal: the attachment is as it was.

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        return await attachments(project)


def _link(context: Context) -> Link:
    return Link(context, context.copy.properties["instance_uuid"], context.copy.properties["volume_id"])


async def _stands(context: Context, volume: Document) -> bool:
    """Whether the attachment exists. One that is off only for the length of an update counts while it can come back."""
    if context.copy.external:
        return bool(volume["attachments"])
    link = _link(context)
    comes_back = context.copy.lent or context.claimants(way_back(link.volume, link.server))
    return bool(await context.cloud.read(SERVERS, link.server)) if comes_back else await link.exists()


async def _cinders_id(link: Link) -> str | None:
    """Unlike Nova's id, it is new each time that the same two are joined."""
    record = link.within(await link.context.cloud.read(VOLUMES, link.volume))
    return record["attachment_id"] if record else None


async def _detach(context: Context) -> str | None:
    """Nova refuses while either end is in error, or the server is suspended. Returns that key of `_STUCK`, or None."""
    link = _link(context)
    try:
        await link.detach()
    except CloudError:
        for end, physical_id in ((SERVERS, link.server), (VOLUMES, link.volume)):
            found = await context.cloud.read(end, physical_id)
            if found and found["status"].lower().startswith("error"):
                return end.singular
            if found and found["status"] == "SUSPENDED":
                return "suspended"
        raise
    return None
