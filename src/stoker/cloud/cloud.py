"""The `Cloud` that types and the engine use: a `Client` with look-ups, batched reads and waiting."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from stoker.cloud.batched_reads import BatchedReads
from stoker.cloud.bulk import list_each, list_having
from stoker.cloud.client import Client, Document
from stoker.cloud.collections import FLAVORS, SERVERS, VOLUMES, Collection
from stoker.cloud.errors import CloudError, LoginFailed, NoRegion, Unanswered
from stoker.cloud.lookups import Resolver
from stoker.cloud.once import Once
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.polling import Poller, Transition, Until
from stoker.cloud.transport import Account, Reply, Request
from stoker.model.ids import looks_like_uuid
from stoker.model.lazy import lazy
from stoker.model.sites import HOME, SecretLogin, Site


class Cloud(Client):
    """One for each command or operation, since it remembers what it has looked up. It stays in one event loop."""

    def at(self, site: Site) -> "Cloud":
        """The client for a part of the tree. Each has its own look-ups, limits and pauses."""
        if site == HOME:
            return self
        if site not in self._sites:
            self._sites[site] = _Elsewhere(self, site)
        return self._sites[site]

    async def project_of(self, site: Site) -> str:
        """The project that the site's login leads to now."""
        return (await _Elsewhere(self, site, is_new=True).account())[0]

    @property
    def has_other_sites(self) -> bool:
        return bool(self._sites)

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
    def _sites(self) -> dict[Site, "Cloud"]:
        return {}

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


class _Elsewhere(Cloud):
    """Another region, or another login. A login that fails there is an error of that site alone."""

    def __init__(self, home: Cloud, site: Site, *, is_new: bool = False) -> None:
        super().__init__(home._transport, home._clock, before_write=lambda: home.before_write and home.before_write())
        self._home, self._site, self._is_new = home, site, is_new
        self._writes = home._writes
        self._login = Once(LoginFailed)

    def at(self, site: Site) -> Cloud:
        return self._home.at(site)

    async def _log_in(self) -> Account:
        if not self._site.is_known:
            raise LoginFailed("its region is not known yet")
        login, (project, region) = self._site.login, self._site.account(await self._home.account())
        try:
            self._transport = self._home._transport.at(region, await self._read(login) if login else None)
            found, _ = await self._account_with_retries()
            if found != project and not self._is_new:
                raise LoginFailed(f"it now leads to the project {found}, but the stack's objects are in {project}")
        except CloudError as error:
            if login is None or isinstance(error, NoRegion):
                raise
            # Never `NotFound`: the loss of the secret must not pass for that of the object which was asked for.
            kind = Unanswered if isinstance(error, Unanswered) else LoginFailed
            raise kind(f"cannot log in with the secret {login.secret}: {error}") from None
        self.known_account = found, region
        return self.known_account

    async def _read(self, login: SecretLogin) -> OtherLogin:
        if not looks_like_uuid(login.secret):
            raise LoginFailed("that is not a secret's id")
        request = Request(
            "key-manager", "GET", f"/secrets/{login.secret}/payload", headers={"Accept": "application/octet-stream"}
        )
        return OtherLogin.parse(str((await self.at(self._site.of_secret).send(request)).body), login)
