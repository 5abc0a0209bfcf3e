"""The door itself: calls, look-ups and waiting."""

from functools import cached_property

from stoker.cloud.client import Client, Document
from stoker.cloud.collections import FLAVORS, Collection
from stoker.cloud.lookups import Resolver
from stoker.cloud.once import Once
from stoker.cloud.polling import Poller, Until
from stoker.cloud.transport import Reply, Request


class Cloud(Client):
    """One for each command or operation, since it remembers what it has looked up. It stays in one event loop."""

    async def resolve(self, kind: str, name: str) -> str:
        """The id of the object of a kind in `LOOKUPS` that has this name or id. Raises `UnknownName`."""
        return await self._resolver.resolve(kind, name)

    async def send(self, request: Request) -> Reply:
        try:
            return await super().send(request)
        finally:
            if not request.is_read:
                self._resolver.note_write(request.service, request.path)

    async def wait(self, collection: Collection, physical_id: str, until: Until) -> Document | None:
        """Polls the object until `until` accepts it, or raises. None stands for an object that is gone."""
        if collection not in self._pollers:
            self._pollers[collection] = Poller(self, self._clock, collection)
        return await self._pollers[collection].wait(physical_id, until)

    async def flavor(self, flavor_id: str) -> Document | None:
        """Its size never changes, so it is read once."""
        return await self._flavors.get(flavor_id, lambda: self.read(FLAVORS, flavor_id))

    async def create(self, collection: Collection, fields: Document) -> str:
        """Makes an object, and returns its id."""
        reply = await self.post(
            collection.service, collection.path, collection.wrap(fields), version=collection.version
        )
        made = collection.unwrap(reply)
        physical_id = str(made[collection.id])
        self._replies[physical_id] = made
        return physical_id

    def just_created(self, physical_id: str) -> Document | None:
        """The object as `create` was shown it, which saves a read. It is given out once."""
        return self._replies.pop(physical_id, None)

    @cached_property
    def _replies(self) -> dict[str, Document]:
        return {}

    @cached_property
    def _flavors(self) -> Once[Document | None]:
        return Once()

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self)

    @cached_property
    def _pollers(self) -> dict[Collection, Poller]:
        return {}
