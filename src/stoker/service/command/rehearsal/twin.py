"""A twin: a copy of one stack's records and of its cloud, which an operation may change as it likes."""

import tempfile
from collections.abc import Iterator, Set
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from random import SystemRandom

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import SandboxTransport
from stoker.cloud.client import version_numbers
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.survey import SURVEYED
from stoker.cloud.transport import Account
from stoker.engine.plan.protections import protected_elsewhere
from stoker.engine.state.world import World
from stoker.model.errors import InputError, Problem
from stoker.model.guests import Config
from stoker.model.records import Root
from stoker.model.sites import HOME
from stoker.model.virtual_time import VirtualClock
from stoker.resources.registry import find_type, kind_of
from stoker.sandbox import Sandbox
from stoker.service.command.clone import surveyed
from stoker.service.command.workspace import OwnLogin, Workspace
from stoker.service.common.planning import LocalPlan
from stoker.store import Projects, Store
from stoker.store.copying import copy_root

_ONE_REGION = Problem(
    "the rehearsal of a tree that has a stack in another region or cloud is not supported",
    hint="Rehearse that stack's template by itself, with its own --region or --cloud.",
)


class _Login(Struct, frozen=True):
    """What the twin must say as the real cloud does, or the records would not fit it."""

    cloud: str
    account: Account
    versions: dict[str, str | None] = {}
    endpoints: dict[str, str | None] = {}
    """Some attributes are made from them. Nothing is sent there."""


class _Transport(SandboxTransport):
    def __init__(self, sandbox: Sandbox, clock: VirtualClock, login: _Login) -> None:
        super().__init__(sandbox, clock)
        self.name, self._login = login.cloud, login

    async def account(self) -> Account:
        return self._login.account

    def at(self, region: str, login: OtherLogin | None = None) -> SandboxTransport:
        raise InputError(_ONE_REGION)

    async def endpoint(self, service: str) -> str | None:
        return self._login.endpoints.get(service) or await super().endpoint(service)

    async def newest_version(self, service: str) -> str | None:
        own, real = await super().newest_version(service), self._login.versions.get(service)
        return min(own, real, key=version_numbers) if own and real else own


class Twin(Workspace):
    """It still asks the real state about the other stacks."""

    def __init__(
        self, real: Workspace, store: Store, folder: Path, sandbox: Sandbox, login: OwnLogin, clock: VirtualClock
    ) -> None:
        super().__init__(store, folder / "locks", login, clock, SystemRandom(), real.limits)
        self.sandbox = sandbox
        self._real, self._project = real.store, real.stacks.own

    async def world(self, root: Root) -> World:
        protected = partial(protected_elsewhere, self._real)
        return replace(await super().world(root), find_config=self._config, protected_elsewhere=protected)

    def _config(self, config_id: str) -> Config | None:
        return self.store.config(Projects.ALL, config_id) or self._real.config(self._project, config_id)


class Original:
    """What has been read of a stack and its cloud. Any number of twins can be made of it. Close it."""

    def __init__(
        self, real: Workspace, plan: LocalPlan, sandbox: Sandbox, login: _Login, clock: VirtualClock, uncopied: Set[str]
    ) -> None:
        self.plan, self.clock = plan, clock
        self.uncopied = uncopied
        """The services of which the sandbox has none of the real objects."""
        self._real, self._login, self._root = real, login, plan.operation.ledger.root
        with ExitStack() as resources:
            self._sandbox = resources.enter_context(closing(sandbox))
            _, self._records = resources.enter_context(self._copy_of(real.store))
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    @contextmanager
    def twin(self) -> Iterator[Twin]:
        with self._copy_of(self._records) as (folder, store), closing(self._sandbox.copy(self.clock.now)) as cloud:
            transport = _Transport(cloud, self.clock, self._login)
            yield Twin(self._real, store, folder, cloud, OwnLogin(lambda: transport), self.clock)

    @contextmanager
    def _copy_of(self, source: Store) -> Iterator[tuple[Path, Store]]:
        """Before a first create there are no records, and there may be no key."""
        with tempfile.TemporaryDirectory(prefix="stoker-") as name:
            key = source.database.key_file if self._root.epoch else Path(name, "key")
            with closing(Store(Path(name, "state.db"), key)) as store:
                if self._root.epoch:
                    copy_root(source, store, self._root)
                yield Path(name), store


async def read_original(workspace: Workspace, plan: LocalPlan, embedded: Sandbox | None) -> Original:
    """This is all that a rehearsal reads, besides its plan. `embedded` is the cloud itself, if that is a sandbox."""
    cloud, clock = plan.operation.world.cloud, VirtualClock(workspace.clock.now())
    if cloud.has_other_sites or any(it.site != HOME for it in plan.operation.ledger.copies.values()):
        raise InputError(_ONE_REGION)
    if embedded:
        login = _Login(cloud.name, await cloud.account())
        return Original(workspace, plan, embedded.copy(clock.now), login, clock, set())
    used = cloud.services_called | _services_of_types(plan)
    found, transport = await surveyed(cloud, also=used), workspace.login.transport()
    versions = {service: await transport.newest_version(service) for service in SURVEYED - {*found.lacking}}
    login = _Login(cloud.name, await cloud.account(), versions, {it: await cloud.endpoint(it) for it in sorted(used)})
    sandbox = Sandbox(
        now=clock.now, admin=found.is_admin, user=found.user, project=found.project, lacking=found.lacking
    )
    sandbox.load(found.objects, found.quotas)
    return Original(workspace, plan, sandbox, login, clock, found.unread)


def _services_of_types(plan: LocalPlan) -> set[str]:
    old, new = map(kind_of, plan.operation.ledger.copies.values()), (find_type(it.type) for it in plan.changes)
    return {kind.service for kind in (*old, *new) if kind and kind.service}
