"""What a type says of an object that exists already, so that `stoker generate` can write a resource for it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from http import HTTPStatus
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import Cloud, CloudError, Collection, Document
from stoker.cloud.once import Once
from stoker.model.waiting import all_of
from stoker.resources.tokens import without_tokens

_NOT_FOR_THIS_USER = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class Reference(Struct, frozen=True):
    """Another object's id, in a property that is not declared with `refers`."""

    id: str
    service: str = ""
    """That of the object, if its id is a name, which an object of another service may have too."""


class Existing(Struct, frozen=True):
    id: str
    properties: Mapping[str, Any]
    """With ids for references. Defaults, empty values and keys that are not declared are dropped later."""
    name: str = ""
    """What its resource is named after."""
    part_of: str = ""
    """The id of the object that it comes along with, as a subnet does with its network."""
    needs: tuple[str, ...] = ()
    """The ids of objects that it cannot work without, though no property names them."""
    copied_from: str = ""
    """The id of an object that a property names, though it can work without that."""
    users: tuple[str, ...] = ()
    """The ids of what uses it, as far as no properties show that. They may be of projects, or of their objects."""
    contains: Mapping[str, Sequence[str | int]] = {}
    """The ids of the objects that its resource makes too, each with the attribute and keys that give it, if any."""
    omissions: tuple[str, ...] = ()
    """What the object has and the properties do not say, each as a warning."""

    def amended(self, **properties: Any) -> "Existing":
        """None takes a property out."""
        return replace(self, properties={**self.properties, **properties})

    def omitting(self, *omissions: str) -> "Existing":
        return replace(self, omissions=(*self.omissions, *omissions))

    def used_by(self, *users: str) -> "Existing":
        return replace(self, users=(*self.users, *users))


class ProjectReader:
    """Reads a project's objects, with one list call for each collection."""

    def __init__(self, cloud: Cloud, project_id: str, in_stacks: Set[str]) -> None:
        self.cloud = cloud
        self.id = project_id
        self.in_stacks = in_stacks
        """The ids of the objects that stacks have, which a property must not list as its own."""
        self.sought: Sequence[str] = ()
        """The ids that the user has given, and that are of none of the project's own objects."""
        self._lists: Once[dict[str, Document]] = Once()
        self._indexes: Once[Mapping[str, list[Document]]] = Once()
        self._reads: Once[Document | None] = Once()

    async def visible(self, of: Collection) -> dict[str, Document]:
        """By id. It is empty if the cloud has no such list, or its policy hides it."""

        async def read() -> dict[str, Document]:
            try:
                listed = await self.cloud.list(of.service, of.listing, of.plural, version=of.version)
            except CloudError as error:
                if error.status not in _NOT_FOR_THIS_USER[1:]:
                    raise
                listed = []
            return {str(it[of.id]): without_tokens(it) for it in listed}

        return await self._lists.get((of.service, of.path), read)

    async def own(self, of: Collection) -> list[Document]:
        """An administrator is shown those of other projects too."""
        listed = (await self.visible(of)).values()
        return [it for it in listed if it.get("project_id", it.get("tenant_id", self.id)) == self.id]

    async def having(self, of: Collection, field: str, value: str) -> list[Document]:
        async def index() -> Mapping[str, list[Document]]:
            by_value = defaultdict(list)
            for each in (await self.visible(of)).values():
                by_value[each.get(field, "")].append(each)
            return by_value

        return (await self._indexes.get((of.service, of.path, field), index)).get(value, [])

    async def read(self, of: Collection, physical_id: str) -> Document | None:
        """None if this user can see no such object."""

        async def read() -> Document | None:
            try:
                found: Document | None = without_tokens(await self.cloud.read(of, physical_id))
            except CloudError as error:
                if error.status not in _NOT_FOR_THIS_USER:
                    raise
                return None
            return found if found and str(found.get(of.id)) == physical_id else None

        return await self._reads.get((of.service, of.path, physical_id), read)

    async def has_zones(self, service: str) -> bool:
        """Whether Nova or Cinder has several, so that an object's zone is worth saying."""
        zones = Collection(service, "/os-availability-zone", "", "availabilityZoneInfo", id="zoneName")
        return len(await self.visible(zones)) > 1

    async def sought_in(self, of: Collection) -> list[Document]:
        return [it for it in await all_of(self.read(of, sought) for sought in self.sought) if it]
