"""What a command's use cases work with: one state, and the user's own login to one cloud."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import Cloud, OpenStackTransport, Transport
from stoker.engine.state.ledger import Ledger, open_ledger, whole_ledger
from stoker.engine.state.options import Options
from stoker.engine.state.world import World
from stoker.model.callers import Trust
from stoker.model.clock import Clock
from stoker.model.errors import InputError, Problem
from stoker.model.history import HistoryEntry
from stoker.model.ids import new_id
from stoker.model.limits import Limits
from stoker.model.records import Input, Root
from stoker.model.refusals import NotSupported
from stoker.runner.admission import Work
from stoker.runner.command import CommandRunner
from stoker.runner.dependencies import Dependencies
from stoker.runner.root_lock import RootLocks, locked_out
from stoker.service.common.find_stack import StackFinder
from stoker.service.common.planning import LoadedStack
from stoker.service.common.settings import SANDBOX
from stoker.store import LOCAL, Projects, Store

if TYPE_CHECKING:
    from stoker.service.guests.access import GuestService


T = TypeVar("T")


class OwnLogin(Struct, frozen=True):
    """A command always acts as its user."""

    connect: Callable[[], Transport]
    """Called only when the cloud is needed. It raises `InputError` if none is configured."""
    is_configured: bool = True

    def transport(self, authority: Trust | str = "") -> Transport:
        return self.connect()

    async def revoke(self, trust: Trust, token: str = "", *, may_be_passed_on: bool = True) -> None:
        """Does nothing: a command cannot delete a trust that was given to a server."""


class Run(Protocol):
    """Runs a coroutine to its end, for a use case that blocks."""

    def __call__(self, work: Coroutine[Any, Any, T], /) -> T: ...


class Workspace:
    public_url: str | None = None
    """Where guests reach the server that this is in."""

    def __init__(
        self,
        store: Store,
        lock_folder: Path | None,
        login: OwnLogin,
        clock: Clock,
        random: Random,
        limits: Limits,
        run: Run = asyncio.run,
    ) -> None:
        self.run = run
        self.store = store
        self.stacks = StackFinder(store)
        self.locks = RootLocks(store, lock_folder)
        self.login = login
        self.clock = clock
        self.limits = limits
        self._deps = Dependencies(store, self.locks, login, clock, random, limits)
        self.runner = CommandRunner(self._deps)

    def guest_service(self) -> "GuestService":
        from stoker.service.guests.access import GuestService

        return GuestService(self.store, self.clock, self.limits, self.runner.wake)

    async def new_root(self, name: str) -> Root:
        """The root is not stored until its first operation begins."""
        now, transport = self.clock.now(), self.login.transport()
        account = await transport.account() if transport.name == SANDBOX else None  # A real cloud needs a login.
        root = Root(id=new_id(self._deps.random), project=LOCAL, name=name, cloud=transport.name, account=account)
        return replace(root, created=now, updated=now)

    def listed(self) -> list[Root]:
        return self.stacks.all()

    def roots(self) -> list[Root]:
        """The stacks of the login's cloud. It is not known of a damaged one, so that is among them."""
        return [root for root in self.stacks.all() if root.cloud in (self.login.transport().name, "")]

    async def open(self, stack: str | Root, *, in_part: bool = False) -> LoadedStack:
        """For a plan, which does not wait for a running operation. With `in_part`, records are read on demand."""
        root = self.stacks.find(stack) if isinstance(stack, str) else stack
        return LoadedStack(self.store, await self.world(root), *self._load(root, in_part=in_part))

    async def records(self, stack: str) -> Ledger:
        """For a change to the state alone. That needs no cloud, but must not be made with the wrong one."""
        root = self.stacks.find(stack)
        if self.login.is_configured:
            await self.world(root)
        ledger, is_busy = self._load(root, in_part=True)
        if is_busy:
            raise locked_out(ledger.root)
        return ledger

    async def world(self, root: Root) -> World:
        """Refuses a stack of another cloud. Each world has a new cloud client, so no name look-up is stale."""
        world, transport = self._deps.world(root, ""), self.login.transport()
        if transport.name != root.cloud:
            if root.account is None or SANDBOX in (transport.name, root.cloud):
                message = f"the stack {root.name} belongs to the cloud '{root.cloud}', not '{transport.name}'"
                raise InputError(Problem(message, hint=f"Give --cloud {root.cloud}, or use another name or state."))
            await world.cloud.account()  # Another name may lead to the same project, and this refuses it if not.
        if root.account and isinstance(transport, OpenStackTransport):
            transport.refuse_other_region(root.account[1])  # A plan that changes nothing does not log in.
        return replace(world, find_config=partial(self.store.config, Projects.ALL))

    @asynccontextmanager
    async def adopting(self, ledger: Ledger, cloud: Cloud, wanted: Input, entry: HistoryEntry) -> AsyncIterator[None]:
        """Stores a new input, and what is done to the ledger meanwhile, in one commit and without a job."""
        with self.runner.editing(Work.REARRANGE, ledger, cloud, wanted, entry):
            yield

    def restricted(self, options: Options) -> Options:
        """With what the user may not do. A command leaves that to the cloud."""
        return options

    async def require_trust(self, root: Root) -> None:
        """Refuses a stack that a server cannot act on by itself. A command cannot give it a trust."""
        if root.trust is None and root.cloud != SANDBOX:
            hint = "Run this with --server in place of --state, which gives it yours."
            raise NotSupported(f"the stack {root.name} has no trust, so no server can act on it by itself", hint)

    async def after_import(self, root: Root) -> None:
        """A server gives the stack its caller's trust."""

    def require(self, rule: str) -> None:
        """Raises `Denied` if the user fails this rule of a server's policy. Whoever has the state passes them all."""

    def revoke_trusts(self, root: Root) -> None:
        """Those of a stack that is forgotten. A command cannot delete a trust that was given to a server."""

    def _load(self, root: Root, *, in_part: bool) -> tuple[Ledger, bool]:
        """The records, and whether another process may have been changing them."""
        if not root.epoch:
            return Ledger(root), False
        with self.locks.shared(root) as is_free:
            if is_free and in_part:
                return open_ledger(self.store, root), False
            return whole_ledger(self.store, root), not is_free
