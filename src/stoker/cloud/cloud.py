"""The `Cloud` that types and the engine use: a `Client` with look-ups, batched reads and waiting."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from stoker.cloud.batched_reads import BatchedReads
from stoker.cloud.bulk import list_each, list_having
from stoker.cloud.client import Client, Document
from stoker.cloud.collections import FLAVORS, SERVERS, VOLUMES, Collection
from stoker.cloud.errors import CloudError, Unanswered
from stoker.cloud.lookups import Resolver
from stoker.cloud.once import Once
from stoker.cloud.polling import Poller, Transition, Until
from stoker.cloud.transport import Reply, Request
from stoker.model.lazy import lazy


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

    async def wait(
        self, collection: Collection, physical_id: str, until: Until, transition: Transition | None = None
    ) -> Document | None:
        """Polls the object until `until` accepts it, or raises. None stands for an object that is gone."""
        if collection not in self._pollers:
            self._pollers[collection] = Poller(self, self._clock, collection)
        return await self._pollers[collection].wait(physical_id, until, transition)

    async def look(self, collection: Collection, physical_id: str) -> Document | None:
        """Like `read`, but concurrent callers share one list call, where the list has whole objects."""
        if collection.service == "network" or collection.listing in (SERVERS.listing, VOLUMES.listing):
            if collection not in self._looks:
                self._looks[collection] = BatchedReads(partial(list_each, self, collection), self._clock)
            with suppress(Unanswered):  # One cell that is down may fail the whole list.
                if found := (await self._looks[collection].ask([physical_id])).get(physical_id):
                    return found
        return await self.read(collection, physical_id)

    async def having(self, collection: Collection, field: str, *values: str) -> list[Document]:
        """The objects in which a field has one of these values."""
        wanted = sorted(set(values))
        found = await self._search(collection, field, wanted) if wanted else {}
        return [each for value in wanted for each in found.get(value, ())]

    async def _search(self, collection: Collection, field: str, values: list[str]) -> Mapping[str, list[Document]]:
        """Only Neutron reads a repeated filter as "or", so only there can concurrent callers share a call."""
        if collection.service == "network":
            if (key := (collection, field)) not in self._searches:
                self._searches[key] = BatchedReads(partial(list_having, self, collection, field), self._clock)
            try:
                return await self._searches[key].ask(values)
            except CloudError as error:
                if error.status != HTTPStatus.BAD_REQUEST:  # A 400 may be caused by another caller's value.
                    raise
        return await list_having(self, collection, field, values)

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
        """The object from the reply to `create`, which saves a read. Only the first call gets it."""
        return self._replies.pop(physical_id, None)

    @lazy
    def _replies(self) -> dict[str, Document]:
        return {}

    @lazy
    def _flavors(self) -> Once[Document | None]:
        return Once()

    @lazy
    def _resolver(self) -> Resolver:
        return Resolver(self)

    @lazy
    def _pollers(self) -> dict[Collection, Poller]:
        return {}

    @lazy
    def _looks(self) -> dict[Collection, BatchedReads[Document]]:
        return {}

    @lazy
    def _searches(self) -> dict[tuple[Collection, str], BatchedReads[list[Document]]]:
        return {}
