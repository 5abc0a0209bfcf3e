"""Calls to a cloud: the login, limits on concurrency, retries and paging."""

import asyncio
import builtins
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from functools import partial
from http import HTTPStatus
from itertools import count
from typing import Any, TypeAlias
from urllib.parse import parse_qs, urlsplit

from msgspec import Struct, field
from msgspec.structs import replace

from stoker.cloud.absence import NotReached, is_in_own_words, names_the_object, probe_paths
from stoker.cloud.batched_reads import BatchedReads
from stoker.cloud.collections import Collection
from stoker.cloud.errors import CloudError, NotFound, Throttled, Unanswered, login_refused, other_region, refusal
from stoker.cloud.once import Once
from stoker.cloud.services import service_of
from stoker.cloud.transport import IN_FLIGHT, Account, Params, Reply, Request, Transport
from stoker.cloud.writes import WritesInFlight, sending
from stoker.model.clock import Clock
from stoker.model.errors import InputError, Problem

Document: TypeAlias = dict[str, Any]
"""One object, as its service shows it."""

_READ_RETRIES = 4
_THROTTLED_RETRIES = 12
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_LONGEST_RETRY_AFTER = 3600.0
_REFUSED_BY_A_SERVICE = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.METHOD_NOT_ALLOWED)


class _Throttle(Struct):
    """Limits the concurrent calls to one service, and pauses them when the service asks for that."""

    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(IN_FLIGHT))
    paused_until: float = 0


class Client:
    def __init__(
        self,
        transport: Transport,
        clock: Clock,
        *,
        account: Account | None = None,
        before_write: Callable[[], None] | None = None,
    ) -> None:
        self.known_account = account
        self.before_write = before_write
        """Called just before each write is sent. It raises to stop the write."""
        self._transport = transport
        self._clock = clock
        self._throttles: defaultdict[str, _Throttle] = defaultdict(_Throttle)
        self._login: Once[Account] = Once(InputError)
        self._endpoints: Once[str | None] = Once()
        self._versions: Once[str | None] = Once()
        self._extensions: Once[set[str]] = Once(CloudError)
        self._writes = WritesInFlight()
        self._probes: dict[str, BatchedReads[bool]] = {}
        self._deleted: set[tuple[str, str]] = set()

    @property
    def name(self) -> str:
        return self._transport.name

    @property
    def services_called(self) -> set[str]:
        return set(self._throttles)

    async def account(self) -> Account:
        return await self._login.get(None, self._log_in)

    async def user(self) -> str:
        """The id of the user whom the calls are made as."""
        await self.account()
        return await self._transport.user()

    async def endpoint(self, service: str) -> str | None:
        """The service's address in the catalog, or None if the cloud lacks it."""
        await self.account()
        return await self._endpoints.get(service, lambda: self._transport.endpoint(service))

    async def supports(self, service: str, version: str) -> bool:
        await self.account()
        newest = await self._versions.get(service, lambda: self._transport.newest_version(service))
        return newest is not None and version_numbers(version) <= version_numbers(newest)

    async def offers(self, service: str, extension: str) -> bool:
        """A service that will not list its extensions is taken to have them all."""

        async def aliases() -> set[str]:
            return {each["alias"] for each in await self.list(service, "/extensions", "extensions")}

        try:
            return extension in await self._extensions.get(service, aliases)
        except CloudError:
            return True

    async def quiesce(self) -> None:
        """Returns once no write is in flight. Later writes wait, unsent, until they are cancelled. Reads go on."""
        await self._writes.drain()

    async def get(self, service: str, path: str, *, params: Params | None = None, version: str | None = None) -> Any:
        return await self._call(Request(service, "GET", path, params, version=version))

    async def post(self, service: str, path: str, body: Any, *, version: str | None = None) -> Any:
        return await self._call(Request(service, "POST", path, body=body, version=version))

    async def put(self, service: str, path: str, body: Any, *, version: str | None = None) -> Any:
        return await self._call(Request(service, "PUT", path, body=body, version=version))

    async def patch(self, service: str, path: str, body: Any, *, version: str | None = None) -> Any:
        return await self._call(Request(service, "PATCH", path, body=body, version=version))

    async def delete(self, service: str, path: str, *, params: Params | None = None, version: str | None = None) -> Any:
        return await self._call(Request(service, "DELETE", path, params, version=version))

    async def read(self, collection: Collection, physical_id: str) -> Document | None:
        """The object, or None if it does not exist."""
        try:
            body = await self.get(collection.service, collection.url(physical_id), version=collection.version)
        except NotFound:
            return None
        # A name such as `detail` leads to a list.
        document: Document | None = body.get(collection.singular) if collection.singular else body
        return document

    async def list(
        self, service: str, path: str, key: str, *, params: Params | None = None, version: str | None = None
    ) -> builtins.list[Document]:
        for attempt in count():
            found: list[Document] = []
            try:
                async for page in self.pages(service, path, key, params=params, version=version):
                    found += page
                break
            except CloudError as error:
                # A page is asked for by the last object of the one before, which may have been deleted since.
                if not found or error.status not in (400, 404) or attempt == _READ_RETRIES:
                    raise
        return found

    async def pages(
        self, service: str, path: str, key: str, *, params: Params | None = None, version: str | None = None
    ) -> AsyncGenerator[builtins.list[Document], None]:
        seen = set()
        while True:
            body = await self.get(service, path, params=params, version=version)
            page = (body[key] if key else body) or []
            yield page
            position = _next_position(body) if key else None
            if not position or not page or position in seen:
                return
            seen.add(position)
            params = {**(params or {}), position[0]: position[1]}

    async def _log_in(self) -> Account:
        try:
            account = await self._account_with_retries()
        except CloudError as error:
            raise login_refused(self.name, error) from error
        if self.known_account and tuple(self.known_account) != account:
            if self.known_account[0] == account[0]:
                raise other_region(self.known_account[1], account[1])
            message = (
                f"the stack belongs to {_describe(self.known_account)}, "
                f"but cloud '{self.name}' logs in to {_describe(account)}"
            )
            hint = "Use the cloud and project that the stack was made in. OS_* variables override clouds.yaml."
            raise InputError(Problem(message, hint=hint))
        self.known_account = account
        return account

    async def _account_with_retries(self) -> Account:
        """Only a Keystone that answers is asked again. No answer at all is more often a wrong address."""
        for attempt in range(_READ_RETRIES):
            try:
                return await self._transport.account()
            except Unanswered as error:
                if error.status is None:
                    raise
            await self._clock.sleep(_FIRST_PAUSE * 2**attempt)
        return await self._transport.account()

    async def _call(self, request: Request) -> Any:
        return (await self.send(request)).body

    async def send(self, request: Request) -> Reply:
        """Any call, with its headers. Like the others, it raises a `CloudError` for a refusal.

        Callers forget an object on `NotFound`, so a 404 is believed only from a service that is shown to be answering.
        """
        place, is_repeated = (request.service, request.path), False
        while True:
            try:
                reply = await self._send_with_retries(request)
            except NotFound as error:
                is_named = names_the_object(request, error)
                if is_named and place in self._deleted:  # The service has just accepted its delete.
                    raise
                if not await self._is_answering(request):
                    raise NotReached(request.service, error) from error
                # An outage may have ended between the 404 and the probe. So a 404 that does not name the object is
                # believed only if a second request gets one too.
                if is_named or (is_repeated and is_in_own_words(request, error)):
                    raise
                if is_repeated:
                    raise NotReached(request.service, error) from error
                is_repeated = True
            else:
                if request.method == "DELETE":
                    self._deleted.add(place)
                return reply

    async def _is_answering(self, request: Request) -> bool:
        """Whether the service is up. Concurrent callers share one probe."""
        if request.service not in self._probes:
            self._probes[request.service] = BatchedReads(partial(self._probe, request.service), self._clock)
        for path in probe_paths(request):
            if (await self._probes[request.service].ask([path]))[path]:
                return True
        return False

    async def _probe(self, service: str, paths: Sequence[str]) -> dict[str, bool]:
        answers = {}
        for path in paths:
            try:
                await self._send_with_retries(Request(service, "GET", path, {"limit": 1}))
                answers[path] = True
            except CloudError as error:
                if error.status not in (*_REFUSED_BY_A_SERVICE, HTTPStatus.NOT_FOUND):
                    raise
                answers[path] = error.status in _REFUSED_BY_A_SERVICE
        return answers

    async def _send_with_retries(self, request: Request) -> Reply:
        await self.account()
        if always := service_of(request.service).headers:
            request = replace(request, headers={**always, **request.headers})
        throttle = self._throttles[request.service]
        attempt = unanswered = 0
        while True:
            pause = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)
            try:
                return await self._attempt(request, throttle, pause)
            except CloudError as error:
                # A throttled call was not begun, so even a write can go again.
                throttled = isinstance(error, Throttled) and attempt < _THROTTLED_RETRIES
                lost_read = isinstance(error, Unanswered) and request.is_read and unanswered < _READ_RETRIES
                unanswered += lost_read
                if not (throttled or lost_read):
                    raise
                if not _pauses_the_service(error):
                    await self._clock.sleep(pause)
            attempt += 1

    async def _attempt(self, request: Request, throttle: _Throttle, pause: float) -> Reply:
        async with throttle.slots:
            served = 0.0
            while throttle.paused_until > max(served, self._clock.now()):
                served = throttle.paused_until
                await self._clock.sleep(served - self._clock.now())
            if request.is_read:
                return await self._send(request, throttle, pause)
            if self._writes.is_accepting:
                if self.before_write:
                    self.before_write()
                with self._writes.counting(), sending(request.method):
                    return await self._send(request, throttle, pause)
        # After `quiesce` a write waits here until it is cancelled. It holds no throttle slot, as reads need those.
        return await asyncio.Future()

    async def _send(self, request: Request, throttle: _Throttle, pause: float) -> Reply:
        reply = await self._transport.send(request)
        if reply.status < HTTPStatus.MULTIPLE_CHOICES:
            return reply
        service = service_of(request.service)
        error = refusal(reply.status, reply.body, service.title)
        if service.is_throttling(reply):
            error = Throttled(str(error), error.status, error.kind)
        if _pauses_the_service(error):
            now = self._clock.now()
            throttle.paused_until = max(throttle.paused_until, now + (_retry_after(reply, now) or pause))
        raise error


def _pauses_the_service(error: CloudError) -> bool:
    return isinstance(error, Throttled) or error.status == HTTPStatus.SERVICE_UNAVAILABLE


def _retry_after(reply: Reply, now: float) -> float:
    """The seconds that the reply asks for, as a number or as a date; 0 if it does not say."""
    from email.utils import parsedate_to_datetime

    text = reply.header("retry-after") or "0"
    try:
        seconds = parsedate_to_datetime(text).timestamp() - now if ":" in text else float(text)
    except ValueError:
        return 0
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else 0


def _next_position(body: Document) -> tuple[str, str] | None:
    """Only the marker or the offset is taken from a link: behind a proxy, its address is often wrong."""
    links: Any = next((it for key, it in body.items() if it and (key == "links" or key.endswith("_links"))), {})
    by_relation = links if isinstance(links, dict) else {link["rel"]: link["href"] for link in links}
    query = parse_qs(urlsplit(by_relation.get("next") or body.get("next") or "").query)
    return next(((name, query[name][0]) for name in ("marker", "offset") if name in query), None)


def version_numbers(version: str) -> tuple[int, ...]:
    """Microversions compare by these, so that 2.9 is older than 2.10."""
    return tuple(map(int, version.split(".")))


def _describe(account: Account) -> str:
    project, region = account
    return f"project {project} in {region}" if region else f"project {project}"
