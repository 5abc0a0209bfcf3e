"""The transport to the embedded cloud."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING

from stoker.cloud.errors import LoginFailed, Unanswered, no_region
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.services import NoService
from stoker.cloud.transport import Account, Reply, Request
from stoker.model.clock import Clock
from stoker.model.errors import InputError, Problem

if TYPE_CHECKING:
    from stoker.sandbox import Sandbox


class SandboxTransport:
    """Given a callable, it opens the sandbox on the first call, and closes it again."""

    name = "sandbox"

    def __init__(self, sandbox: "Sandbox | Callable[[], Sandbox]", clock: Clock, project: str | None = None) -> None:
        self._project = project
        self._region = ""
        self._source = sandbox
        self._opened: Sandbox | None = None
        self._opening = Lock()
        self._clock = clock

    @property
    def sandbox(self) -> "Sandbox":
        with _own_errors():
            return self._open()

    @property
    def is_admin(self) -> bool:
        return self.sandbox.admin

    async def account(self) -> Account:
        from stoker.sandbox import DEFAULT_PROJECT, REGION

        return self._project or DEFAULT_PROJECT, self._region or REGION

    async def user(self) -> str:
        project, _ = await self.account()
        with _own_errors():
            return self._open().user or project

    async def endpoint(self, service: str) -> str | None:
        project, _ = await self.account()
        with _own_errors():
            return self._open().endpoint(service, project)

    async def newest_version(self, service: str) -> str | None:
        from stoker.sandbox import newest_version

        return newest_version(service)

    async def send(self, request: Request) -> Reply:
        """The sandbox's own work is part of its latency, as a service's is."""
        project, _ = await self.account()
        with _own_errors():
            latency = self._open().latency
        due = self._clock.now() + latency
        try:
            return self._answer(request, project)
        finally:
            if latency:
                await self._clock.sleep(max(0, due - self._clock.now()))

    def _answer(self, request: Request, project: str) -> Reply:
        from stoker.sandbox import ReplyLost

        params = (request.params or {}).items()
        with _own_errors():
            sandbox = self._open()
            if not sandbox.endpoint(request.service, project):
                raise NoService(request.service)
            try:
                response = sandbox.request(
                    request.service,
                    request.method,
                    request.path,
                    params={name: value if isinstance(value, list) else str(value) for name, value in params},
                    body=request.body,
                    version=request.version,
                    headers={"Accept": "application/json", **request.headers},
                    project=project,
                )
            except ReplyLost as error:
                raise Unanswered(f"the {request.service} service did not answer") from error
        return Reply(response.status, response.body, response.headers)

    def at(self, region: str, login: OtherLogin | None = None) -> "SandboxTransport":
        """The sandbox checks no password, and calls no other cloud. A login leads to its `project_id` here."""
        from stoker.sandbox import REGIONS

        if region not in REGIONS:
            raise no_region(region, REGIONS)
        if login and not login.auth.get("project_id"):
            raise LoginFailed("on the sandbox, its auth needs a project_id")
        project = login.auth["project_id"] if login else self._project
        with _own_errors():
            there = SandboxTransport(self._open().in_region(region), self._clock, project)
        there._region = region
        return there

    def close(self) -> None:
        if self._opened:
            self._opened.close()
            self._opened = None

    def _open(self) -> "Sandbox":
        if not callable(self._source):
            return self._source
        with self._opening:
            if self._opened is None:
                self._opened = self._source()
            return self._opened


@contextmanager
def _own_errors() -> Iterator[None]:
    from stoker.sandbox import SandboxError

    try:
        yield
    except SandboxError as error:
        raise InputError(Problem(str(error))) from error
