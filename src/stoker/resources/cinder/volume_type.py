"""OS::Cinder::VolumeType."""

from collections.abc import Iterable, Sequence, Set

from stoker.cloud import VOLUME_TYPES, VOLUMES, Cloud, Document
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import changeable, is_set
from stoker.resources.empty_values import PUBLIC
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Flaw, Shape
from stoker.resources.specs import PROJECT, CatalogEntry
from stoker.resources.tokens import Carrier

_ACCESS = {"add": "addProjectAccess", "remove": "removeProjectAccess", "key": "project"}


class VolumeType(CatalogEntry):
    """A kind of storage that volumes can ask for."""

    name = "OS::Cinder::VolumeType"
    collection = VOLUME_TYPES
    lookup = "cinder.vtype"
    properties = {
        "name": changeable(Shape.STRING, "Its name.", required=True),
        "description": changeable(Shape.STRING, "What it is for."),
        "metadata": changeable(Shape.MAP, "Its extra specs. They cannot change while it has volumes."),
        "is_public": changeable(Shape.BOOLEAN, "Whether every project may use it.", default=True, if_empty=PUBLIC),
        "projects": changeable(Shape.LIST, "Who may use it, if it is not public.", default=[], item=PROJECT),
    }
    renamed = {"metadata": "extra_specs"}
    apart = {"extra_specs", "projects"}
    cleared = {"description": ""}
    carrier = Carrier.DESCRIPTION
    in_full = {"is_public": "None"}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if is_set(properties, "projects") and properties["is_public"] is True:
            yield Flaw(("projects",), "a public volume type cannot have 'projects'", "Set is_public to false.")

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        if not (context.copy.id and "metadata" in changed):
            return ()
        is_as_wanted = (await self.read(context))["extra_specs"] == wanted.get("metadata", {})
        return () if is_as_wanted else await volumes_of(context.cloud, context.id)

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return await volumes_of(context.cloud, context.id)

    def creation(self, copy: Copy) -> Document:
        fields = super().creation(copy)
        fields["os-volume-type-access:is_public"] = fields.pop("is_public")
        return fields

    async def with_access(self, cloud: Cloud, live: Document, *, may_read: bool) -> Document:
        if live["is_public"] or not may_read:  # Only an administrator may read the list.
            return {**live, "projects": []}
        listed = await cloud.get(VOLUME_TYPES.service, VOLUME_TYPES.url(live["id"], "os-volume-type-access"))
        return {**live, "projects": [each["project_id"] for each in listed["volume_type_access"]]}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "metadata" in changed:
            await self.set_extra_specs(context, "extra_specs", live["extra_specs"], wanted.get("metadata", {}))
        # Cinder keeps the list of a type that goes public, and brings it back if that is undone.
        await self.set_members(context, live["projects"], wanted["projects"], **_ACCESS)
        return await self.complete(context, await self.read(context))


async def volumes_of(cloud: Cloud, volume_type: Value) -> list[Obstacle]:
    """Those of the project's volumes that have it. Cinder shows a volume's type by its name or by its id."""
    if not (isinstance(volume_type, str) and (live := await cloud.read(VOLUME_TYPES, volume_type))):
        return []
    volumes = await cloud.list(VOLUMES.service, VOLUMES.listing, VOLUMES.plural)
    having = (it for it in volumes if it["volume_type"] in (volume_type, live["name"]))
    return [Obstacle("volume", it["id"], f"of the type {live['name']}") for it in having]


async def is_multiattach(cloud: Cloud, volume_type: Value, peers: Peers) -> bool:
    if peer := peers(volume_type):
        specs = peer[1].get("metadata")
    else:
        specs = isinstance(volume_type, str) and (await cloud.read(VOLUME_TYPES, volume_type) or {}).get("extra_specs")
    return isinstance(specs, dict) and specs.get("multiattach") == "<is> True"


def doomed_encryption(context: Context, volume_type: Value) -> list[Obstacle]:
    """It must go before a volume gets the type. That volume would be encrypted, and keep it from going."""
    doomed = context.doomed_users(volume_type) if isinstance(volume_type, str) else ()
    encryptions = (it for it in doomed if it.kind == "OS::Cinder::EncryptedVolumeType")
    return [Obstacle("encryption", f"of type {volume_type}", token=it.key, refuses=False) for it in encryptions]
