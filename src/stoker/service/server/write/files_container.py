"""Reads a request's files from the caller's Swift container. From then on they are part of the stored input."""

import hashlib

from msgspec.structs import replace

from stoker.cloud import Cloud, CloudError, NotFound
from stoker.inputs.submission import Submission
from stoker.model.callers import Caller
from stoker.model.errors import InputError, Location, Problem
from stoker.model.limits import Limits
from stoker.model.refusals import Denied, Missing
from stoker.model.waiting import all_of
from stoker.resources.swift import calls
from stoker.service.server.core.context import ServerContext

_MOST_OBJECTS = 10_000
_AT_ONCE = 8
_FORBIDDEN, _NO_SUCH_RANGE = 403, 416


async def with_container_files(context: ServerContext, caller: Caller, given: Submission) -> Submission:
    """As in Heat, every object is a file, unless the request has a file of that name."""
    if not (container := given.files_container):
        return given
    if fault := calls.name_fault(container):
        raise InputError(Problem(f"files_container cannot be the name of a container: {fault}"))
    cloud = Cloud(context.identity.transport(caller.token), context.deps.clock)
    with context.request_scope():
        if await cloud.endpoint(calls.SERVICE) is None:
            raise InputError(Problem("files_container needs Swift, which the cloud lacks", hint="Send 'files'."))
        try:
            files = await _Reader(cloud, context.deps.limits, container, given).read()
        except NotFound:
            raise Missing(f"files_container: your project has no Swift container {container!r}") from None
        except CloudError as error:
            if error.status != _FORBIDDEN:
                raise
            raise Denied(f"files_container: Swift does not let you read the container {container!r}") from None
    return replace(given, files={**files, **given.files}, files_container=None)


class _Reader:
    def __init__(self, cloud: Cloud, limits: Limits, container: str, given: Submission) -> None:
        self._cloud, self._limits, self._container, self._sent = cloud, limits, container, given.files
        self._sizes = {name: len(text) for name, text in given.files.items()}
        self._total = sum(self._sizes.values())

    async def read(self) -> dict[str, str]:
        names, files = await self._names(), {}
        remaining = iter(names)

        async def read_some() -> None:
            for name in remaining:
                if (text := await self._text(name)) is not None:
                    files[name] = text

        await all_of(read_some() for _ in range(_AT_ONCE))
        return {name: files[name] for name in names if name in files}

    async def _names(self) -> list[str]:
        """What is too large is refused here, before any download."""
        names, count = [], 0
        async for page in calls.pages(self._cloud, self._container):
            if (count := count + len(page)) > _MOST_OBJECTS:
                message = f"files_container {self._container!r} has more than {_MOST_OBJECTS:,} objects"
                raise InputError(Problem(message, hint="Give the stack's files a container of their own."))
            for row in page:
                name = row["name"]
                if name not in self._sent and not name.endswith("/"):  # That is the marker of a folder.
                    if fault := calls.name_fault(name, of_object=True):
                        raise InputError(Problem(f"the object cannot be read: {fault}", self._place(name)))
                    self._count(name, row["bytes"])
                    names.append(name)
        return names

    async def _text(self, name: str) -> str | None:
        """None if it was deleted since the listing. That shows no size for a link, or for an object in segments."""
        try:
            reply = await calls.download(self._cloud, self._container, name, most=self._limits.max_file_bytes + 1)
        except CloudError as error:
            if error.status != _NO_SUCH_RANGE:
                raise
            return ""
        if reply is None:
            return None
        text: str = reply.body or ""
        self._count(name, len(content := text.encode()))
        if "\ufffd" in text and hashlib.md5(content, usedforsecurity=False).hexdigest() != calls.etag(reply.headers):
            hint = "Every object in files_container is read. Save it as UTF-8, or take it out."
            raise InputError(Problem("the object is not UTF-8 text", self._place(name), hint))
        return text

    def _count(self, name: str, size: int) -> None:
        if size > self._limits.max_file_bytes:
            raise InputError(self._limits.exceeded("max_file_bytes", "the object", self._place(name)))
        self._total += size - self._sizes.get(name, 0)
        self._sizes[name] = size
        if self._total > self._limits.max_request_bytes:
            subject = f"the size of all files together, with those of files_container {self._container!r},"
            raise InputError(self._limits.exceeded("max_request_bytes", subject))

    def _place(self, name: str) -> Location:
        return Location(f"{self._container}/{name}")
