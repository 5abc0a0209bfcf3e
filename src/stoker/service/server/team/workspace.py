"""What the command's use cases work with in a server: one caller's project, token and roles."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from stoker.cloud import Cloud, CloudError
from stoker.engine.state.dialect import ServedDialect
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.engine.state.world import World
from stoker.model.callers import Caller
from stoker.model.history import HistoryEntry
from stoker.model.records import Input, Root
from stoker.model.refusals import NotSupported
from stoker.runner.admission import Work
from stoker.runner.server.light_loop import run_on_own_loop
from stoker.service.command.workspace import OwnLogin, Workspace
from stoker.service.common.find_stack import StackFinder
from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.audit import note_stack
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.policy import (
    Authority,
    authority_to_act,
    authority_to_plan,
    delegate,
    revoke_new_trust,
    visible_to,
)
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import missing_stack
from stoker.service.server.team.runner import CallerRunner
from stoker.service.server.write.trusts import give_trust
from stoker.store import CommitUnanswered


class CallerWorkspace(Workspace):
    """For one API call. A name means a stack of the caller's project, and an administrator gives others' by id."""

    runner: CallerRunner

    def __init__(
        self, context: ServerContext, caller: Caller, is_served: Callable[[Root], bool], *, brings_input: bool
    ) -> None:
        deps, identity = replace(context.deps, dialect=ServedDialect()), context.identity
        login = OwnLogin(lambda: identity.transport(caller.token), is_configured=False)
        super().__init__(deps.store, deps.locks.folder, login, deps.clock, deps.random, deps.limits, run_on_own_loop)
        self.context, self.caller = context, caller
        self.stacks = StackFinder(deps.store, caller.project, visible_to(caller), is_served)
        self.runner = CallerRunner(deps, context, caller)
        self.public_url = context.settings.public_url
        self._deps = deps
        self._brings_input = brings_input

    async def new_root(self, name: str) -> Root:
        self.require("stacks:create")
        root, account = await super().new_root(name), await self.login.transport().account()
        return replace(root, project=self.caller.project, owner=self.caller.user_name, account=account)

    def listed(self) -> list[Root]:
        return [it for it in super().listed() if self.context.settings.hidden_tags.isdisjoint(it.terms.tags)]

    def roots(self) -> list[Root]:
        return [root for root in self.listed() if root.project == self.caller.project]

    def named_stack(self, name_or_id: str, nested: str | None = None) -> NamedStack:
        """A root as the use cases of Heat's API take it, or the nested stack of this id. An id finds a deleted root."""
        root = self.stacks.holding(name_or_id)
        root = root if root and root.id == name_or_id else self.stacks.find(name_or_id)
        note_stack(root)
        view = self.context.trees.one_stack(root, nested or root.id)
        if not (outline := view.outline(nested or root.id)):
            raise missing_stack(name_or_id)
        return NamedStack(self.context, self.caller, view, outline)

    async def world(self, root: Root) -> World:
        authority = await authority_to_plan(self.context.identity, self.caller, root, brings_input=self._brings_input)
        return self._deps.world(root, authority)

    @asynccontextmanager
    async def authorised(self, root: Root, wanted: Input | None) -> AsyncIterator[Authority]:
        """Chooses the stack's trust for what the block stores. Whichever trust is then left over is deleted."""
        identity, is_new = self.context.identity, wanted is not None and self.store.id_of(wanted) != root.input
        authority = await (
            authority_to_act(identity, self.caller, root, brings_input=is_new)
            if root.epoch
            else delegate(identity, self.caller)
        )
        try:
            yield authority
        except CommitUnanswered:
            raise  # It may be stored, and need its trust.
        except BaseException:
            await revoke_new_trust(identity, authority)
            raise
        if root.trust and (authority.new_trust or authority.token):
            with suppress(CloudError):  # It is tried again when the stack goes.
                await identity.revoke(root.trust)

    @asynccontextmanager
    async def adopting(self, ledger: Ledger, cloud: Cloud, wanted: Input, entry: HistoryEntry) -> AsyncIterator[None]:
        """A later job may run this input, which it must not do with roles that its sender lacks."""
        root = ledger.root
        async with self.authorised(root, wanted) as authority, super().adopting(ledger, cloud, wanted, entry):
            yield
            if authority.new_trust or authority.token:
                former = *root.former_trusts, *filter(None, [root.trust])
                ledger.amend_root(trust=authority.new_trust, former_trusts=former)

    def restricted(self, options: Options) -> Options:
        return self.context.policy.restricted(options, self.caller)

    async def require_trust(self, root: Root) -> None:
        """Gives the stack the caller's, unless it has one that works."""
        if root.cloud == SANDBOX:
            return
        async with self.authorised(root, None) as authority:
            if authority.token:
                message = f"the stack {root.name} has no trust that works, and this login cannot give it one"
                hint = "Log in as a member, with a password. An application credential can give no trust."
                raise NotSupported(message, hint)
            if authority.new_trust:
                ledger = await self.records(root.id)
                with self.runner.editing(Work.REARRANGE, ledger):
                    former = *ledger.root.former_trusts, *filter(None, [ledger.root.trust])
                    ledger.amend_root(trust=authority.new_trust, former_trusts=former)

    async def after_import(self, root: Root) -> None:
        with suppress(CloudError):  # It is tried again at the owner's next request.
            await give_trust(self.context, self.caller, root)

    def require(self, rule: str) -> None:
        self.context.policy.require(self.caller, rule)

    def revoke_trusts(self, root: Root) -> None:
        for trust in (*root.former_trusts, *filter(None, [root.trust])):
            with suppress(CloudError):  # Its user can still delete it.
                self.run(self.context.identity.revoke(trust))
