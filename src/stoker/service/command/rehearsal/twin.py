"""A twin: a copy of one stack's records and of its cloud, which an operation may change as it likes."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from random import SystemRandom

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import Cloud, SandboxTransport, Transport
from stoker.cloud.services import SERVICES
from stoker.cloud.survey import SURVEYED
from stoker.cloud.transport import Account
from stoker.engine.plan.protections import protected_elsewhere
from stoker.engine.state.world import World
from stoker.model.guests import Config
from stoker.model.records import Root
from stoker.model.virtual_time import VirtualClock
from stoker.sandbox import Sandbox
from stoker.service.command.clone import surveyed
from stoker.service.command.workspace import OwnLogin, Workspace
from stoker.store import Projects, Store
from stoker.store.copying import copy_root


class _Login(Struct, frozen=True):
    """What the twin must say as the real cloud does, or the records would not fit it."""

    cloud: str
    account: Account
    versions: dict[str, str | None]


class _Transport(SandboxTransport):
    def __init__(self, sandbox: Sandbox, clock: VirtualClock, login: _Login) -> None:
        super().__init__(sandbox, clock)
        self.name, self._login = login.cloud, login

    async def account(self) -> Account:
        return self._login.account

    async def newest_version(self, service: str) -> str | None:
        own, real = await super().newest_version(service), self._login.versions.get(service)
        return min(own, real, key=lambda it: tuple(map(int, it.split(".")))) if own and real else own


class Twin(Workspace):
    """It still asks the real state about the other stacks."""

    def __init__(
        self, real: Workspace, store: Store, folder: Path, sandbox: Sandbox, login: OwnLogin, clock: VirtualClock
    ) -> None:
        super().__init__(store, folder / "locks", login, clock, SystemRandom(), real.limits)
        self.sandbox = sandbox
        self._real = real.store

    async def world(self, root: Root) -> World:
        protected = partial(protected_elsewhere, self._real)
        return replace(await super().world(root), find_config=self._config, protected_elsewhere=protected)

    def _config(self, config_id: str) -> Config | None:
        return self.store.config(Projects.ALL, config_id) or self._real.config(Projects.ALL, config_id)


class Original(Struct, frozen=True):
    """What has been read of a stack and its cloud. Any number of twins can be made of it."""

    workspace: Workspace
    root: Root | None
    """None before the stack's first create."""
    sandbox: Sandbox
    login: _Login
    clock: VirtualClock
    uncopied: Collection[str]
    """The services of which the sandbox has none of the real objects."""

    def close(self) -> None:
        self.sandbox.close()

    @contextmanager
    def twin(self) -> Iterator[Twin]:
        real = self.workspace
        with tempfile.TemporaryDirectory(prefix="stoker-") as name, closing(self.sandbox.copy(self.clock.now)) as cloud:
            folder, transport = Path(name), _Transport(cloud, self.clock, self.login)
            key = real.store.database.key_file if self.root else folder / "key"
            with closing(Store(folder / "state.db", key)) as store:
                if self.root:
                    copy_root(real.store, store, self.root)
                yield Twin(real, store, folder, cloud, OwnLogin(lambda: transport), self.clock)


async def read_original(workspace: Workspace, root: Root | None, embedded: Sandbox | None) -> Original:
    """`embedded` is the cloud itself, if that is a sandbox."""
    transport, clock = workspace.login.transport(), VirtualClock(workspace.clock.now())
    cloud = (await workspace.world(root)).cloud if root else Cloud(transport, workspace.clock)
    if embedded:
        login = _Login(cloud.name, await cloud.account(), {})
        return Original(workspace, root, embedded.copy(clock.now), login, clock, ())
    found = await surveyed(cloud)
    sandbox = Sandbox(
        now=clock.now, admin=found.is_admin, user=found.user, project=found.project, lacking=found.lacking
    )
    sandbox.load(found.objects, found.quotas)
    login = _Login(cloud.name, await cloud.account(), await _versions(transport, SURVEYED - {*found.lacking}))
    return Original(workspace, root, sandbox, login, clock, SERVICES.keys() - SURVEYED)


async def _versions(transport: Transport, services: Collection[str]) -> dict[str, str | None]:
    return {service: await transport.newest_version(service) for service in services}
