"""What a resource type is given to deal with the software inside servers."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from stoker.engine.state import deployment_index
from stoker.engine.state.errors import WaitAbandoned
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.waiters import Waiters
from stoker.engine.state.world import World
from stoker.model.errors import listed
from stoker.model.guest_urls import Access, new_credential
from stoker.model.guests import Config, Credential, Deployment, Signal
from stoker.model.records import Copy, Progress, Root, Verb
from stoker.resources.base import StepFailed
from stoker.resources.guest_protocol import Polled
from stoker.resources.registry import kind_of


class CopyGuests:
    def __init__(self, world: World, ledger: Ledger, copy: Copy, verb: Verb, events: Events, waiters: Waiters) -> None:
        self._world = world
        self._ledger = ledger
        self._copy = copy
        self._verb = verb
        self._events = events
        self._waiters = waiters

    @property
    def is_reachable(self) -> bool:
        return self._world.public_url is not None

    @property
    def stack_path(self) -> str:
        return f"{self._ledger.stack(self._copy.stack).name}/{self._copy.stack}"

    async def credential(self) -> Credential:
        if (credential := self._ledger.credential_of(self._copy)) is None:
            self._ledger.put(credential := new_credential(self._world.random, self._copy.key))
            await self._ledger.journal.commit()
        return credential

    async def access(self) -> Access:
        ledger, copy, url = self._ledger, self._copy, self._world.public_url
        if url is None:
            raise StepFailed("guests have no address to call back: give --public-url")
        credential = await self.credential()
        project, region = ledger.root.account or (ledger.root.project, "")
        place = {"stack_name": ledger.stack(copy.stack).name, "stack": copy.stack, "resource": copy.name}
        return Access(url=url, project=project, region=region, credential=credential, **place)

    def config(self, config_id: str) -> Config | None:
        copy = self._ledger.with_id(config_id)
        is_own = copy is not None and copy.ready and not copy.external
        own = kind_of(copy).as_config(copy) if copy and is_own else self._ledger.configs.get(config_id)
        return own or self._world.find_config(config_id)

    def deployment(self) -> Deployment | None:
        return self._ledger.deployments.get(self._copy.id or "")

    async def deploy(self, config: Config, deployment: Deployment) -> None:
        self._drop_derived()
        self._ledger.put(config)
        self._ledger.put(deployment)
        await self._ledger.journal.commit()

    async def take_answer(self, answered: Deployment) -> None:
        self._ledger.put(replace(answered, updated=self._world.clock.now()))
        said = f"Signal: deployment {answered.key} {'failed' if answered.progress is Progress.FAILED else 'succeeded'}"
        self._events.of_copy(self._copy, Verb.SIGNAL, Progress.COMPLETE, said)
        await self._ledger.journal.commit()

    async def withdraw(self) -> None:
        self._drop_derived()
        await self._ledger.journal.commit()

    async def enlist(self) -> None:
        pointer = deployment_index.pointer_to(self._ledger.copies[self._copy.key])
        if pointer.key not in self._ledger.configs:
            self._ledger.put(pointer)
        await self._ledger.journal.commit()

    def polled(self, server: str) -> Polled | None:
        own, account = self._ledger.root, self._world.cloud.known_account

        def is_own(root: Root) -> bool:
            return root.id == own.id or (account is not None and tuple(root.account or ()) == tuple(account))

        return deployment_index.polled(self._ledger.journal.store, server, is_own)

    def signals(self, handle: Copy) -> Sequence[Signal]:
        spent = self._ledger.copies[handle.key].data.get("spent", 0)
        return [it for it in self._ledger.signals_of(handle) if not (it.failed and it.serial <= spent)]

    def spend_failures(self, handle: Copy, **notes: Any) -> None:
        newest = max((signal.serial for signal in self._ledger.signals_of(handle)), default=0)
        self._ledger.amend(handle.key, data={**self._ledger.copies[handle.key].data, "spent": newest, **notes})

    def reporters(self, handle: Copy, since: float) -> str:
        users = sorted(self._ledger.users_of(handle), key=lambda copy: -copy.serial)
        newest = dict.fromkeys(copy.path for copy in [it for it in users if it.created >= since] or users)
        return listed([*newest] or [handle.path])

    def announce(self, waiting_for: str, deadline: float | None = None) -> None:
        ends = [time for time in (deadline, self._world.deadline) if time is not None]
        until = f", until {datetime.fromtimestamp(min(ends), UTC):%Y-%m-%d %H:%M:%S} UTC" if ends else ""
        copy = self._ledger.copies[self._copy.key]
        self._events.of_copy(copy, self._verb, Progress.IN_PROGRESS, f"waiting for {waiting_for}{until}")

    async def wait(self, on: Copy, deadline: float | None = None) -> None:
        if self._world.play_guest:
            self._world.play_guest(self._ledger, self._copy, on)
        await self._waiters.wait(on.key, None if deadline is None else deadline - self._world.clock.now())
        if self._waiters.abandoned:
            raise WaitAbandoned

    def _drop_derived(self) -> None:
        earlier = self.deployment()
        if earlier and (derived := self._ledger.configs.get(earlier.config)) and derived.copy == self._copy.key:
            self._ledger.clear(Config, derived.key)
