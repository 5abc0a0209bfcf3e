"""The use cases, as one synchronous object."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from contextvars import copy_context
from functools import cached_property, partial
from pathlib import Path
from random import Random, SystemRandom
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec.structs import replace

from stoker.cloud import AskPassword, Cloud, OpenStackTransport, SandboxTransport, Transport
from stoker.engine.plan.planner import plan
from stoker.engine.plan.protections import protected_elsewhere
from stoker.engine.state import moves
from stoker.engine.state.events import Events, repeats_a_holder
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import protect
from stoker.engine.state.options import Heal, Options, Update, Validate
from stoker.engine.state.world import World
from stoker.from_heat import importing
from stoker.from_heat.reader import read_stack
from stoker.inputs.expression_pool import ExpressionPool
from stoker.inputs.files import Source, gather, given_values
from stoker.inputs.unmasking import current_values, has_mask, unmasked
from stoker.model.changes import Disruption
from stoker.model.clock import Clock, SystemClock
from stoker.model.errors import InputError, Problem
from stoker.model.ids import new_id
from stoker.model.records import Event, Finding, Input, Mark, Root, Verb
from stoker.reference.types import TypeView, describe_types
from stoker.runner.command import LocalRunner
from stoker.runner.operation import digest
from stoker.service.command import saved_plans, scale
from stoker.service.command.adopt import adopt
from stoker.service.command.forget import Forgotten, forget, unprotect_damaged
from stoker.service.command.watch import Verdict, Watch, Watcher
from stoker.service.common import find_stack, settings
from stoker.service.common.planning import (
    Plan,
    disruption,
    make_plan,
    refuse_to_heal_a_wreck,
    stored_input,
    stored_inputs,
)
from stoker.service.common.views import StackSummary, StackView
from stoker.store import LOCAL, Projects, Purged, Store, purge
from stoker.template import Bundle
from stoker.template.clients import with_kept_values

if TYPE_CHECKING:
    from stoker.sandbox import Sandbox
    from stoker.service.guests.access import GuestService

T = TypeVar("T")


class Stoker:
    """Works on the stacks of one state, in one cloud. Use it from one thread, and close it.

    `cloud` is a name in `clouds.yaml`, `"sandbox"`, or a `Sandbox`; left out, `OS_CLOUD` or the `OS_*` variables
    say which. `state` is the path of a SQLite file or a PostgreSQL URL; left out, it is `STOKER_STATE` or in the
    user's data folder. `region` overrides `OS_REGION_NAME`. `ask_password` is called with a prompt, at the first
    cloud call, if the login has no password.
    """

    def __init__(
        self,
        cloud: "str | Sandbox | None" = None,
        state: str | Path | None = None,
        *,
        region: str | None = None,
        ask_password: AskPassword | None = None,
        clock: Clock | None = None,
        random: Random | None = None,
    ) -> None:
        self._cloud = cloud or settings.configured_cloud()
        self._region, self._ask_password = region, ask_password
        self._state = state
        self._clock = clock or SystemClock()
        self._random = random or SystemRandom()
        self._limits = settings.configured_limits()
        self._resources = ExitStack()
        self._loop = asyncio.Runner()
        self._resources.callback(self._loop.close)
        self._confined = self._resources.enter_context(closing(ExpressionPool(self._limits))).confined

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def validate(self, source: Source, *, offline: bool = False) -> tuple[Problem, ...]:
        """Returns the warnings, or raises `InputError`. Offline it asks no cloud, and parameters may be unset."""
        transport = OpenStackTransport(None) if offline else self._transport
        world = World(Cloud(transport, self._clock), self._clock, self._random, self._limits)
        ledger = Ledger(Root(id="", project=LOCAL, name="", cloud=""))
        with self._confined():
            bundle = Bundle(gather(source, self._limits), self._limits)
        options = Options(Validate(offline))
        return tuple(self._run(plan(world, ledger, bundle, options)).warnings)

    def plan(
        self,
        stack: str,
        source: Source | None = None,
        *,
        delete_first: Iterable[str] = (),
        refresh_names: bool = False,
        max_disruption: str | None = None,
    ) -> Plan:
        """Plans a create, an update or a resume. A source without a template overlays the stored input."""
        world, ledger, wanted = self._with_input(stack, source or Source())
        options = Options(
            Update(stored_template=source is None or source.template is None),
            delete_first=self._paths(ledger, delete_first),
            refresh_names=refresh_names,
            max_disruption=disruption(max_disruption),
        )
        return self._run(make_plan(world, ledger, wanted, self._settled(ledger.root), options))

    def save_plan(self, plan: Plan, file: str | Path) -> None:
        """Writes a plan with its whole input. Only this state can open what is secret in it."""
        self._log_in_for(plan)
        saved_plans.save(self._store, plan, Path(file))

    def load_plan(self, stack: str, file: str | Path, *, max_disruption: str | None = None) -> Plan:
        """Raises `InputError` if the saved plan is stale, was altered, or is another stack's, cloud's or state's."""
        kept = saved_plans.load(self._store, file := Path(file), self._limits)
        root = self._store.root_of(Projects.ALL, stack) if find_stack.is_id(stack) else None
        saved_plans.check_owner(kept, file, root.name if root else stack, self._transport.name)
        root = root or find_stack.root_named(self._store, stack) or self._new_root(stack)
        world, ledger = self._open(replace(root, account=kept.account or root.account))
        saved_plans.check_records(kept, file, digest(self._store, ledger.root, ledger))
        options = kept.options(disruption(max_disruption))
        plan = self._run(make_plan(world, ledger, kept.input, self._settled(ledger.root), options))
        saved_plans.check_outcome(kept, file, plan._planned)
        return plan

    def plan_heal(
        self,
        stack: str,
        paths: Iterable[str] = (),
        *,
        delete_first: Iterable[str] = (),
        max_disruption: str | None = None,
    ) -> Plan:
        """Checks the stack, and plans to mend what is wrong or marked. The paths count as marked."""
        world, ledger = self._open(find_stack.find_root(self._store, stack))
        refuse_to_heal_a_wreck(ledger.root)
        marks = [Mark(copy.key) for copy in find_stack.find_copies(ledger, paths)]
        options = Options(
            Heal(), delete_first=self._paths(ledger, delete_first), max_disruption=disruption(max_disruption)
        )
        findings = self._run(self._runner.check(world, ledger))
        wanted = self._gather(Source(), stored_input(self._store, ledger.root, ledger.root.input))
        return self._run(make_plan(world, ledger, wanted, self._settled(ledger.root), options, marks, findings))

    def plan_scale(
        self, stack: str, path: str, size: int, *, remove: Iterable[str] = (), max_disruption: str | None = None
    ) -> Plan:
        """Plans a group's new size, without the members in `remove`. Only what reads the group follows."""
        world, ledger, wanted = self._with_input(stack, Source())
        group = scale.resized(ledger, path, size, remove)
        options = scale.focused(group, self._clock.now(), Options(max_disruption=disruption(max_disruption)))
        return self._run(make_plan(world, ledger, wanted, self._settled(ledger.root), options, [group]))

    def plan_destroy(self, stack: str, *, max_disruption: str | None = None) -> Plan:
        world, ledger = self._open(find_stack.find_root(self._store, stack))
        return self._run(make_plan(world, ledger, None, None, Options(max_disruption=disruption(max_disruption))))

    def apply(
        self,
        plan: Plan,
        *,
        rollback: bool = False,
        timeout: float = 3600,
        on_event: Callable[[Event], None] | None = None,
        public_url: str | None = None,
    ) -> StackView | None:
        """Carries the plan out within `timeout` seconds, or raises `OperationFailed`. A destroy returns None.

        `public_url` is where guests reach a `stoker serve` on the same state, which takes their signals.
        """
        world = replace(plan._world, public_url=public_url and public_url.rstrip("/"))
        work = self._runner.apply(world, plan._planned, rollback=rollback, timeout=timeout, listener=on_event)
        self._run(work)
        return None if plan.verb is Verb.DELETE else find_stack.view(plan._planned.ledger)

    def check(self, stack: str) -> list[Finding]:
        """Looks at every resource in the cloud, and records what is wrong. It changes nothing there."""
        return self._run(self._runner.check(*self._open(find_stack.find_root(self._store, stack))))

    def mark(self, stack: str, path: str, *, clear: bool = False) -> str:
        """Orders that the next heal or apply replaces a resource, given by its path or id. Returns its path."""
        ledger = self._ledger(stack)
        copies = find_stack.find_copies(ledger, [path])
        self._run(self._runner.mark(ledger, self._clock, copies, clear=clear))
        return copies[0].path

    def protect(self, stack: str, path: str, *, clear: bool = False) -> str:
        """From now on no plan may delete, replace or wipe the resource or its contents. Returns its path."""
        if clear and unprotect_damaged(self._store, self._files.locks, stack, path.strip("/")):
            return path.strip("/")
        ledger = self._ledger(stack)
        if not clear or (path := path.strip("/")) not in ledger.root.protected:
            path = find_stack.find_copies(ledger, [path])[0].path
        with self._runner.drafting(ledger):
            protect(ledger, Events(ledger, self._clock), path, clear=clear)
        return path

    def move(self, stack: str, old: str, new: str) -> str:
        """Gives a resource another path, which need not exist until the next apply. Returns its old path."""
        ledger = self._ledger(stack)
        old = find_stack.find_copies(ledger, [old])[0].path
        with self._runner.drafting(ledger):
            moves.move(ledger, Events(ledger, self._clock), old, new.strip("/"))
        return old

    def adopt(self, stack: str, path: str, physical_id: str, source: Source | None = None) -> StackView:
        """Takes an existing object as the source's resource at this path. The source becomes the stored input."""
        world, ledger, wanted = self._with_input(stack, source or Source())
        with self._runner.drafting(ledger, world.cloud, wanted), self._confined():
            self._run(adopt(self._store, world, ledger, Bundle(wanted, self._limits), path.strip("/"), physical_id))
        with suppress(InputError):  # The next plan says what is in the way.
            if not (rest := self.plan(ledger.root.id)).changed:
                self.apply(rest)
        return self.show(ledger.root.id)

    def import_from_heat(
        self, stack: str, heat_stack: str, hidden: Source | None = None, *, retire: bool = False
    ) -> tuple[Problem, ...]:
        """Takes over Heat's live stack. Returns the warnings.

        `hidden` gives the parameters that Heat does not reveal. With `retire`, the stack is then removed from Heat,
        which touches no object. For a stack that was imported earlier, only that is done.
        """
        from stoker.from_heat.retirement import Retirement

        find_stack.check_name(stack)
        if find_stack.root_named(self._store, stack):
            if retire:
                return self._retire(stack, heat_stack, just_imported=False)
            hint = "Import it under another name. If that is the imported stack, --retire removes Heat's."
            raise InputError(Problem(f"there is a stack '{stack}' already", hint=hint))
        world = self._world(root := self._new_root(stack))
        found = self._run(read_stack(world.cloud, heat_stack))
        if earlier := self._store.root_of(Projects.ALL, found.id):
            retiring = f"To retire Heat's stack: stoker import {earlier.name} --from-heat {found.id} --retire"
            hint = "Purge what is left of that with `stoker purge`." if earlier.is_deleted else retiring
            raise InputError(Problem(f"{heat_stack} was imported already, as {earlier.name}", hint=hint))
        wanted = importing.input_of(found, given_values(hidden or Source(), self._limits))
        ledger = Ledger(replace(root, id=found.id))
        with self._runner.drafting(ledger, world.cloud, wanted), self._confined():
            bundle = Bundle(wanted, self._limits)
            warnings = tuple(self._run(importing.take_over(self._store, world, ledger, bundle, found)))
            if retire:  # A refusal must come before anything is stored.
                self._run(Retirement(world, ledger, bundle).vet())
        return warnings + (self._retire(stack, found.id, just_imported=True) if retire else ())

    def _retire(self, stack: str, heat_stack: str, *, just_imported: bool) -> tuple[Problem, ...]:
        from stoker.from_heat.retirement import Retirement

        world, ledger = self._open(find_stack.find_root(self._store, stack))
        stored = stored_input(self._store, ledger.root, ledger.root.input)
        events = [event for _, event in self._store.events(ledger.root)]
        # The stack is held meanwhile: two abandons of one stack at once could make Heat delete its objects.
        with self._runner.drafting(ledger), self._confined():
            retirement = Retirement(world, ledger, Bundle(stored, self._limits) if stored else None, events)
            return tuple(self._run(retirement.carry_out(heat_stack, just_imported=just_imported)))

    def watch(
        self,
        stack: str,
        *,
        interval: float = 60,
        budget: int | None = None,
        max_disruption: str | None = None,
        timeout: float = 3600,
        public_url: str | None = None,
        on_decision: Callable[[Verdict], None] = lambda _: None,
    ) -> Iterator[bool]:
        """Each step checks and heals once, `interval` seconds after the last, and gives whether all is well.

        It replaces or wipes a server only if `max_disruption` is `data-loss`, and a volume never.
        """
        if not interval > 0:
            raise InputError(Problem("the interval must be more than 0 seconds"))
        root = find_stack.find_root(self._store, stack)
        world = replace(self._world(root), public_url=public_url and public_url.rstrip("/"))

        def afresh(root: Root) -> World:  # A cloud remembers the names that it has looked up.
            return replace(world, cloud=Cloud(self._transport, self._clock, account=root.account))

        def rounds() -> Iterator[bool]:
            while True:
                yield self._run(watcher.round(root.id))
                self._run(self._clock.sleep(interval))

        most = disruption(max_disruption or Disruption.RESTART)
        terms = Watch(interval=interval, budget=budget, max_disruption=most, timeout=timeout)
        watcher = Watcher(self._store, self._runner, self._clock, afresh, terms, on_decision)
        return rounds()

    def release(self, stack: str, path: str) -> dict[str, str | None]:
        """Forgets a resource and its contents, and leaves their objects. Returns their ids, by path."""
        ledger = self._ledger(stack)
        path = find_stack.find_copies(ledger, [path])[0].path
        with self._runner.drafting(ledger):
            return find_stack.ids_by_path(moves.release(ledger, Events(ledger, self._clock), path))

    def forget(self, stack: str, *, dry_run: bool = False, shown: Forgotten | None = None) -> Forgotten:
        """Removes a stack from the state, damaged or not, and leaves its objects. Returns what it can read of them.

        `shown` is the result of a dry run. If the stack's objects have changed since, it raises `InputError`.
        """
        return forget(self._store, self._files.locks, stack, dry_run=dry_run, shown=shown)

    def stacks(self) -> list[StackSummary]:
        return [find_stack.summarise(self._store, root) for root in self._store.roots(Projects.ALL)]

    def show(self, stack: str) -> StackView:
        return find_stack.view(Ledger(*self._store.load(find_stack.find_root(self._store, stack))))

    def events(self, stack: str) -> list[Event]:
        root = find_stack.find_root(self._store, stack)
        return [event for _, event in self._store.events(root) if not repeats_a_holder(event, root.id)]

    def purge(self, older_than: float, *, dry_run: bool = False) -> Purged:
        """Removes the events and the deleted stacks that are older than this many seconds. A dry run only counts."""
        if not older_than >= 0:
            raise InputError(Problem("the age of what is purged must be 0 seconds or more"))
        return purge(self._store, self._clock.now() - older_than, dry_run=dry_run)

    def types(self, name: str | None = None) -> list[TypeView]:
        return describe_types(name)

    @cached_property
    def sandbox(self) -> "Sandbox":
        """The embedded cloud that `cloud="sandbox"` means for this state."""
        from stoker.sandbox import Sandbox

        if isinstance(self._cloud, Sandbox):
            return self._cloud
        return self._resources.enter_context(closing(Sandbox(self._files.sandbox, now=self._clock.now, admin=True)))

    @cached_property
    def _guest_service(self) -> "GuestService":
        """For a command's own door to guests."""
        from stoker.service.guests.access import GuestService

        return GuestService(self._store, self._clock, self._limits, self._runner.wake)

    @cached_property
    def _files(self) -> settings.StateFiles:
        return settings.state_files(self._state)

    @cached_property
    def _store(self) -> Store:
        return self._resources.enter_context(closing(Store(self._files.database, self._files.key)))

    @cached_property
    def _runner(self) -> LocalRunner:
        return LocalRunner(self._store, self._files.locks)

    @cached_property
    def _transport(self) -> Transport:
        cloud = settings.required_cloud(self._cloud)
        if not isinstance(cloud, str) or cloud == settings.SANDBOX:
            settings.check_sandbox_region(self._region)
            return SandboxTransport(lambda: self.sandbox, self._clock)
        name = None if cloud == settings.FROM_VARIABLES else cloud
        return self._resources.enter_context(closing(OpenStackTransport(name, self._region, self._ask_password)))

    def _log_in_for(self, plan: Plan) -> None:
        if plan._planned.course.needs_cloud:
            self._run(plan._world.cloud.account())

    def _gather(self, source: Source, stored: Input | None) -> Input:
        with self._confined():
            return gather(source, self._limits, stored)

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._confined():
            return self._loop.run(work, context=copy_context())

    def _new_root(self, name: str) -> Root:
        now, cloud = self._clock.now(), self._transport.name
        account = self._run(self._transport.account()) if cloud == settings.SANDBOX else None  # It costs nothing.
        return Root(
            id=new_id(self._random),
            project=LOCAL,
            account=account,
            name=name,
            cloud=cloud,
            created=now,
            updated=now,
        )

    def _with_input(self, stack: str, source: Source) -> tuple[World, Ledger, Input]:
        """With a template, the stack need not exist."""
        if source.template is None or (find_stack.is_id(stack) and self._store.root_of(Projects.ALL, stack)):
            root = find_stack.find_root(self._store, stack)
        else:
            find_stack.check_name(stack)
            root = find_stack.root_named(self._store, stack) or self._new_root(stack)
        world, ledger = self._open(root)
        stored = partial(stored_input, self._store, ledger.root, ledger.root.input)
        wanted = self._gather(source, None if source.template else stored())
        if has_mask(wanted):
            with self._confined():
                wanted = unmasked(wanted, current_values(stored(), self._limits), self._limits)
        return world, ledger, with_kept_values(wanted, stored_inputs(self._store, ledger.root), self._limits)

    def _ledger(self, stack: str) -> Ledger:
        """For a change to the state alone, which needs no cloud but is not made with the wrong one."""
        root = find_stack.find_root(self._store, stack)
        if self._cloud:
            self._world(root)
        return self._runner.load(root)

    def _open(self, root: Root) -> tuple[World, Ledger]:
        return self._world(root), self._runner.load(root) if root.epoch else Ledger(root)

    def _world(self, root: Root) -> World:
        cloud = Cloud(self._transport, self._clock, account=root.account)
        if cloud.name != root.cloud:
            if root.account is None or settings.SANDBOX in (cloud.name, root.cloud):
                message = f"the stack {root.name} belongs to the cloud '{root.cloud}', not '{cloud.name}'"
                raise InputError(Problem(message, hint=f"Give --cloud {root.cloud}, or use another name or state."))
            self._run(cloud.account())  # Another name may lead to the same project, and this refuses it if not.
        if root.account and isinstance(self._transport, OpenStackTransport):
            self._transport.refuse_other_region(root.account[1])  # A plan that changes nothing does not log in.
        find_config, protected = partial(self._store.config, Projects.ALL), partial(protected_elsewhere, self._store)
        return World(cloud, self._clock, self._random, self._limits, find_config, protected_elsewhere=protected)

    def _settled(self, root: Root) -> Input | None:
        return stored_input(self._store, root, root.settled_input)

    def _paths(self, ledger: Ledger, paths_or_ids: Iterable[str]) -> frozenset[str]:
        return frozenset(copy.path if (copy := ledger.with_id(it)) else it.strip("/") for it in paths_or_ids)
