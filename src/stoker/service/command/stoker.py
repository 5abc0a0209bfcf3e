"""The Python API: a synchronous wrapper of the use cases, which the command line calls too."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from contextvars import copy_context
from functools import cached_property
from inspect import iscoroutine
from pathlib import Path
from random import Random, SystemRandom
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar, overload

from stoker.cloud import AskPassword, Cloud, OpenStackTransport, SandboxTransport, Transport
from stoker.cloud.login_choice import LoginChoice
from stoker.engine.state.world import World
from stoker.inputs.expression_pool import ExpressionPool
from stoker.inputs.files import Given, Source, given_values, read_source
from stoker.inputs.moves_file import read_moves
from stoker.inputs.new_folder import check_new
from stoker.model.clock import Clock, SystemClock
from stoker.model.errors import InputError, Problem
from stoker.model.history import HistoryEntry
from stoker.model.imports import ImportedStack, ImportOptions
from stoker.model.records import Event, Finding, Terms
from stoker.model.virtual_time import VirtualClock
from stoker.model.watching import WatchEvent, WatchSettings
from stoker.reference.types import TypeView, describe_types
from stoker.service.command import history, operations, queries, records, saved_plans, scale, watch_settings
from stoker.service.command.adopt import adopt
from stoker.service.command.cancel import cancel
from stoker.service.command.forget import Forgotten, forget
from stoker.service.command.history import RevisionDiff
from stoker.service.command.records import Checked
from stoker.service.command.watch import start_watching
from stoker.service.command.watch_settings import WatchChange
from stoker.service.command.workspace import OwnLogin, Workspace
from stoker.service.common import settings
from stoker.service.common.plan import Plan
from stoker.service.common.planning import LocalPlan
from stoker.service.common.views import StackSummary, StackView
from stoker.store import Purged, Store, purge
from stoker.template.files import file_key

if TYPE_CHECKING:
    from stoker.sandbox import Sandbox
    from stoker.service.command.generate.generate import Generated
    from stoker.service.command.impact import Impact
    from stoker.service.command.rehearsal.outcome import Rehearsal
    from stoker.service.command.remote.client import Client
    from stoker.service.command.state import Copied
    from stoker.service.guests.access import GuestService
    from stoker.store.rotation import Rotated
    from stoker.store.verification import Verified

T = TypeVar("T")
P = ParamSpec("P")
_UseCase: TypeAlias = Callable[Concatenate[Workspace, P], T]

_LISTS = ("paths", "delete_first", "only", "skip")


class Stoker:
    """Works on the stacks of one state, in one cloud. Use it from one thread, and close it.

    `cloud` is a name in `clouds.yaml`, `"sandbox"`, or a `Sandbox`; left out, `OS_CLOUD` or the `OS_*` variables
    say which. `state` is the path of a SQLite file or a PostgreSQL URL; left out, it is `STOKER_STATE` or in the
    user's data folder. `region` overrides `OS_REGION_NAME`. `ask_password` is called with a prompt, at the first
    cloud call, if the login has no password.

    With `server`, the URL of a `stoker serve`, it needs no state: that server does the work, for the cloud's login.
    """

    def __init__(
        self,
        cloud: "str | Sandbox | None" = None,
        state: str | Path | None = None,
        *,
        server: str | None = None,
        region: str | None = None,
        ask_password: AskPassword | None = None,
        clock: Clock | None = None,
        random: Random | None = None,
    ) -> None:
        self._cloud = cloud or settings.configured_cloud()
        self._region, self._ask_password = region, ask_password
        if server is not None and state is not None:
            raise InputError(Problem("a server has its own state", hint="Give --server or --state, and not both."))
        self._state, self._server = state, server
        self._clock = clock or SystemClock()
        self._random = random or SystemRandom()
        self._limits = settings.configured_limits()
        self._resources = ExitStack()
        self._loop = asyncio.Runner(loop_factory=clock.new_loop if isinstance(clock, VirtualClock) else None)
        self._resources.callback(self._loop.close)
        self._expressions = self._resources.enter_context(closing(ExpressionPool(self._limits)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def validate(self, source: Source, *, offline: bool = False) -> tuple[Problem, ...]:
        """Returns the warnings, or raises `InputError`. Offline it asks no cloud, and parameters may be unset."""
        given = self._limited(read_source, source, self._limits)
        if self._client and not offline:
            return self._call(queries.validate, given)
        cloud = Cloud(OpenStackTransport(None) if offline else self._transport, self._clock)
        world = World(cloud, self._clock, self._random, self._limits)
        return self._run(operations.validate(world, given, offline=offline))

    def plan(
        self,
        stack: str,
        source: Source | None = None,
        *,
        delete_first: Iterable[str] = (),
        refresh_names: bool = False,
        max_disruption: str | None = None,
        list_unchanged: bool = True,
        check: bool = False,
        revision: int | None = None,
        moves: str | Path | None = None,
        only: Iterable[str] = (),
        skip: Iterable[str] = (),
        keep_old: float | None = None,
    ) -> Plan:
        """Plans a create, an update or a resume. A source without a template overlays the stored input, or `revision`.

        `moves` names a moves file, and `keep_old` is in seconds.

        With `list_unchanged=False`, the plan need not list what stays as it is, and its apply returns no resources.
        A small change to a large stack then reads only the records that it concerns.
        """
        return self._call(
            operations.plan,
            stack,
            self._read(stack, source),
            tuple(delete_first),
            refresh_names,
            max_disruption,
            list_unchanged=list_unchanged,
            check=check,
            revision=revision,
            moves=read_moves(moves, self._limits) if moves else None,
            only=tuple(only),
            skip=tuple(skip),
            keep_old=keep_old,
        )

    def save_plan(self, plan: Plan, file: str | Path) -> None:
        """Writes a plan with its whole input. Only this state can open what is secret in it."""
        if plan.unlisted:
            raise InputError(Problem("only a plan that lists its unchanged resources can be saved"))
        if self._client:
            saved_plans.write(Path(file), self._client.saved(plan))
        else:
            saved_plans.write(Path(file), self._run(saved_plans.document_of(self._workspace, _local(plan))))

    def load_plan(
        self, stack: str, file: str | Path, *, max_disruption: str | None = None, keep_old: float | None = None
    ) -> Plan:
        """Raises `InputError` if the saved plan is stale, was altered, or is another stack's, cloud's or state's."""
        document = saved_plans.read(Path(file), self._limits)
        return self._call(saved_plans.load, stack, document, str(Path(file)), max_disruption, keep_old)

    def plan_heal(
        self,
        stack: str,
        paths: Iterable[str] = (),
        *,
        delete_first: Iterable[str] = (),
        max_disruption: str | None = None,
    ) -> Plan:
        """Checks the stack, and plans to mend what is wrong or marked. The paths count as marked."""
        return self._call(operations.plan_heal, stack, tuple(paths), tuple(delete_first), max_disruption)

    def plan_scale(
        self,
        stack: str,
        path: str,
        size: int,
        *,
        remove: Iterable[str] = (),
        max_disruption: str | None = None,
        list_unchanged: bool = True,
    ) -> Plan:
        """Plans a group's new size, without the members in `remove`. Only what reads the group follows."""
        return self._call(
            scale.plan_scale, stack, path, size, tuple(remove), max_disruption, list_unchanged=list_unchanged
        )

    def plan_destroy(self, stack: str, *, max_disruption: str | None = None) -> Plan:
        return self._call(operations.plan_destroy, stack, max_disruption)

    def apply(
        self,
        plan: Plan,
        *,
        rollback: bool = False,
        timeout: float = 3600,
        on_event: Callable[[Event], None] | None = None,
        public_url: str | None = None,
        message: str = "",
        play_guests: bool | Mapping[str, Mapping[str, Any]] = False,
    ) -> StackView | None:
        """Carries the plan out within `timeout` seconds, or raises `OperationFailed`. A destroy returns None.

        `public_url` is where guests reach a `stoker serve` on the same state, which takes their signals.
        `message` is for the history. On the sandbox, `play_guests` answers in their place: with success, or with what
        it gives for the path that waits.
        """
        answers = ({} if play_guests else None) if isinstance(play_guests, bool) else play_guests
        if self._client:
            self._refuse_with_server(public_url and "--public-url", "Guests call the server's own address.")
            sent = {"rollback": rollback, "timeout": timeout, "message": message, "play_guests": answers}
            return self._client.apply(plan, sent, on_event)
        terms = Terms(timeout_minutes=timeout / 60, rollback=rollback)
        return self._run(operations.apply(self._workspace, _local(plan), terms, public_url, on_event, message, answers))

    def rehearse(
        self,
        stack: str,
        source: Source | None = None,
        *,
        heal: bool = False,
        faults: bool = False,
        timeout: float = 3600,
        **choices: Any,
    ) -> "Rehearsal":
        """Runs an apply, or a heal, on a copy of the stack and its cloud. It changes neither the cloud nor the state.

        `choices` are those of `plan`, or of `plan_heal`. With `faults` it then fails each step in turn.
        """
        from stoker.service.command.rehearsal.start import rehearse_apply, rehearse_heal

        choices |= {name: tuple(it) for name, it in choices.items() if name in _LISTS}
        if not heal:
            choices |= {"moves": read_moves(file, self._limits) if (file := choices.get("moves")) else None}
            given = self._read(stack, source)
            return self._call(rehearse_apply, stack, given, faults=faults, timeout=timeout, **choices)
        if source:
            raise InputError(Problem("a heal uses the stored input", hint="Leave out the template and its parameters."))
        return self._call(rehearse_heal, stack, faults=faults, timeout=timeout, **choices)

    def impact(self, stack: str) -> "list[Impact]":
        """For each parameter, the worst that changing it would do."""
        from stoker.service.command.impact import impact

        return self._call(impact, stack)

    def clone(self, out: str | Path | None = None) -> dict[str, int]:
        """Makes this state's sandbox, or one in the file `out`, look like the cloud. Returns the counts by kind."""
        from stoker.sandbox import Sandbox
        from stoker.service.command.clone import clone

        if isinstance(self._transport, SandboxTransport):
            raise InputError(Problem("a clone is made of a real cloud", hint="Name one with --cloud."))

        def target() -> Sandbox:
            return self._resources.enter_context(closing(Sandbox(Path(out)))) if out else self.sandbox

        return self._run(clone(Cloud(self._transport, self._clock), target))

    def cancel(self, stack: str, *, rollback: bool = False) -> StackSummary:
        """Stops what another process runs on the stack, and waits until that has ended."""
        return self._call(cancel, stack, rollback=rollback)

    def check(self, stack: str) -> list[Finding]:
        """Looks at every resource in the cloud, and records what is wrong. It changes nothing there."""
        return self._call(records.check, stack)

    def check_all(self) -> list[Checked]:
        """Likewise for every stack of the cloud."""
        return self._call(records.check_all)

    def mark(self, stack: str, path: str, *, clear: bool = False) -> str:
        """Orders that the next heal or apply replaces a resource, given by its path or id. Returns its path."""
        return self._call(records.mark, stack, path, clear=clear)

    def protect(self, stack: str, path: str, *, clear: bool = False) -> str:
        """From now on no plan may delete, replace or wipe the resource or its contents. Returns its path."""
        return self._call(records.protect, stack, path, clear=clear)

    def move(self, stack: str, old: str, new: str) -> str:
        """Gives a resource another path, which need not exist until the next apply. Returns its old path."""
        return self._call(records.move, stack, old, new)

    def adopt(self, stack: str, path: str, physical_id: str, source: Source | None = None) -> StackView:
        """Takes an existing object as the source's resource at this path. The source becomes the stored input."""
        return self._call(adopt, stack, path, physical_id, self._read(stack, source))

    def generate(
        self, out: str | Path, ids: Iterable[str] = (), *, everything: bool = False, adopt_as: str | None = None
    ) -> "Generated":
        """Writes a template of existing objects and what they need, into a new or empty folder.

        `everything` takes all the project's objects that are in no stack. `adopt_as` names a new stack to make of them.
        """
        from stoker.service.command.generate.generate import TEMPLATE, generate

        check_new(folder := Path(out))
        file = file_key(str(folder / TEMPLATE), f"{Path.cwd()}/")
        return self._call(generate, tuple(ids), everything=everything, adopt_as=adopt_as, file=file).write(folder)

    def release(self, stack: str, path: str) -> dict[str, str | None]:
        """Forgets a resource and its contents, and leaves their objects. Returns their ids, by path."""
        return self._call(records.release, stack, path)

    def import_from_heat(
        self, stack: str, heat_stack: str, hidden: Source | None = None, *, retire: bool = False
    ) -> tuple[Problem, ...]:
        """Takes over Heat's live stack. Returns the warnings.

        `hidden` may give the parameters that Heat masks. With `retire`, the stack is then removed from Heat, which
        touches no object. For a stack that was imported earlier, only that is done.
        """
        from stoker.service.command.import_stack import import_stack

        values = self._limited(given_values, hidden or Source(), self._limits)
        return self._call(import_stack, stack, heat_stack, values, retire=retire)

    def import_all(
        self,
        hidden: Source | None = None,
        *,
        all_projects: bool = False,
        projects: Iterable[str] = (),
        only: Iterable[str] = (),
        dry_run: bool = False,
        retire: bool = False,
        on_stack: Callable[[ImportedStack], None] = lambda _: None,
    ) -> list[ImportedStack]:
        """Imports each of Heat's stacks under its own name, and goes on past one that is refused.

        They are the project's own, unless an administrator asks for `all_projects` or names `projects`. `only` names
        stacks, and `hidden` needs it to name one. With `dry_run` nothing is stored or written.
        """
        from stoker.service.command import import_all as use_cases

        chosen = {"projects": tuple(projects), "only": tuple(only)}
        options = ImportOptions(all_projects=all_projects, dry_run=dry_run, retire=retire, **chosen)
        values = self._limited(given_values, hidden or Source(), self._limits)
        if not self._client:
            return self._call(use_cases.import_all, options, values, on_stack)
        ids, results = self._call(use_cases.stacks_to_import, options), []
        use_cases.refuse_shared_values(values, len(ids))
        for at in range(0, len(ids), use_cases.AT_ONCE):
            for result in self._call(use_cases.import_some, options, ids[at : at + use_cases.AT_ONCE], values):
                on_stack(result)
                results.append(result)
        return results

    def watch(
        self,
        stack: str | None,
        *,
        interval: float = 60,
        budget: int | None = None,
        max_disruption: str | None = None,
        timeout: float = 3600,
        public_url: str | None = None,
        on_decision: Callable[[WatchEvent], None] = lambda _: None,
    ) -> Iterator[bool]:
        """Each step checks and heals once, `interval` seconds after the last, and gives whether all is well.

        It replaces or wipes a server only if `max_disruption` is `data-loss`, and a volume never.
        With None for the stack, it watches every stack of the cloud.
        """
        asked = WatchSettings(interval, budget, max_disruption, timeout)

        def sleep(seconds: float) -> None:
            self._run(self._clock.sleep(seconds))

        def rounds(one_round: Callable[[], bool]) -> Iterator[bool]:
            while True:
                yield one_round()
                sleep(interval)

        if self._client:
            from stoker.service.command.remote.watching import RemoteWatcher

            self._refuse_with_server(public_url and "--public-url", "Guests call the server's own address.")
            return rounds(RemoteWatcher(self._client, stack, asked, on_decision, self._clock, sleep).round)
        watcher = self._run(start_watching(self._workspace, stack, asked, on_decision, public_url))
        return rounds(lambda: self._run(watcher.round()))

    def set_watch(
        self,
        stack: str | None,
        *,
        interval: float = 60,
        budget: int | None = None,
        max_disruption: str | None = None,
        timeout: float = 3600,
    ) -> list[WatchChange]:
        """From now on a server watches the stack, as `watch` would. With None, each stack that exists now."""
        asked = WatchSettings(interval, budget, max_disruption, timeout)
        if stack is None:
            return self._call(watch_settings.set_all_watches, asked)
        return [self._call(watch_settings.set_watch, stack, asked)]

    def clear_watch(self, stack: str | None) -> list[WatchChange]:
        """No server watches the stack any more. With None, any stack."""
        if stack is None:
            return self._call(watch_settings.clear_all_watches)
        return [self._call(watch_settings.clear_watch, stack)]

    def forget(self, stack: str, *, dry_run: bool = False, shown: Forgotten | None = None) -> Forgotten:
        """Removes a stack from the state, damaged or not, and leaves its objects. Returns what it can read of them.

        `shown` is the result of a dry run. If the stack's objects have changed since, it raises `InputError`.
        """
        return self._call(forget, stack, dry_run=dry_run, shown=shown)

    def stacks(self) -> list[StackSummary]:
        return self._call(queries.stacks)

    def show(self, stack: str) -> StackView:
        return self._call(queries.show, stack)

    def events(self, stack: str) -> list[Event]:
        return self._call(queries.events, stack)

    def history(self, stack: str, *, limit: int = 100) -> list[HistoryEntry]:
        """The newest operations, oldest first. A destroyed stack has them too, until it is purged."""
        return self._call(history.history, stack, limit)

    def diff(self, stack: str, old: int, new: int | None = None) -> RevisionDiff:
        """Compares two revisions, with secrets masked. By default the second is the stored input."""
        return self._call(history.diff, stack, old, new)

    def write_input(self, stack: str, folder: str | Path, *, revision: int | None = None) -> Source:
        """Writes a revision into a new or empty folder, with secrets masked. Returns the source that applies it."""
        return self._call(history.input_files, stack, revision).write(Path(folder))

    def purge(self, older_than: float, *, dry_run: bool = False) -> Purged:
        """Removes the history and the deleted stacks that are older than this many seconds. A dry run only counts."""
        if not older_than >= 0:
            raise InputError(Problem("the age of what is purged must be 0 seconds or more"))
        return purge(self._workspace.store, self._clock.now() - older_than, dry_run=dry_run)

    def verify_state(self) -> "Verified":
        """Reads every record, and writes nothing. Its findings are what is damaged, or refers to what is missing."""
        from stoker.store.verification import verify

        return verify(self._workspace.store.database)

    def rotate_key(self, to: str | Path) -> "Rotated":
        """Encrypts the state again with the key in this file, which is made if need be, and goes on with that key."""
        from stoker.service.command.state import rotate_key

        return rotate_key(self._workspace.store, to, self._clock.now())

    def copy_state(self, to: str | Path) -> "Copied":
        """Copies the whole state to a new SQLite file or an empty PostgreSQL database. The copy has the same key."""
        from stoker.service.command.state import copy

        return copy(self._workspace.store, self._files, to)

    def types(self, name: str | None = None) -> list[TypeView]:
        return self._call(queries.types, name) if self._client else describe_types(name)

    @cached_property
    def sandbox(self) -> "Sandbox":
        """The embedded cloud that `cloud="sandbox"` means for this state."""
        from stoker.sandbox import Sandbox

        if isinstance(self._cloud, Sandbox):
            return self._cloud
        return self._resources.enter_context(closing(Sandbox(self._files.sandbox, now=self._clock.now, admin=True)))

    def log_in_for(self, plan: Plan) -> None:
        """Logs in now if the plan needs the cloud, so that `ask_password` is not called during the apply."""
        if isinstance(plan, LocalPlan):
            self._run(operations.log_in_for(plan))

    @cached_property
    def guest_service(self) -> "GuestService":
        """Takes guests' calls for a command that listens for them itself. It is not part of the Python API."""
        return self._workspace.guest_service()

    @cached_property
    def _files(self) -> settings.StateFiles:
        self._refuse_with_server("this", "It needs the state itself: run it with --state, where the server runs.")
        return settings.state_files(self._state)

    @cached_property
    def _client(self) -> "Client | None":
        if self._server is None:
            return None
        from stoker.service.command.remote.client import Client
        from stoker.service.command.remote.connection import Connection

        name = None if self._cloud == settings.FROM_VARIABLES else str(self._cloud)
        has_login = self._cloud and not settings.is_sandbox(self._cloud, self._region)
        login = LoginChoice(name, self._region, self._ask_password) if has_login else None
        return Client(
            self._resources.enter_context(closing(Connection(self._server, login))), str(self._cloud) if login else None
        )

    @cached_property
    def _workspace(self) -> Workspace:
        store = self._resources.enter_context(closing(Store(self._files.database, self._files.key)))
        login = OwnLogin(lambda: self._transport, is_configured=bool(self._cloud))
        return Workspace(store, self._files.locks, login, self._clock, self._random, self._limits, self._run)

    @cached_property
    def _transport(self) -> Transport:
        cloud = settings.required_cloud(self._cloud)
        if settings.is_sandbox(cloud, self._region):
            return SandboxTransport(lambda: self.sandbox, self._clock)
        name = None if cloud == settings.FROM_VARIABLES else str(cloud)
        return self._resources.enter_context(closing(OpenStackTransport(name, self._region, self._ask_password)))

    def _read(self, stack: str, source: Source | None) -> Given:
        """A server's stored template was read on whichever machine, so no file of this one is looked for beside it."""
        stored_template = str if self._client else lambda: self._call(queries.template_key, stack)
        return self._limited(read_source, source, self._limits, stored_template) if source else Given()

    def _refuse_with_server(self, what: str | None, hint: str) -> None:
        if what and self._server is not None:
            raise InputError(Problem(f"{what} is not supported through --server", hint=hint))

    @overload
    def _call(self, use_case: _UseCase[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs) -> T: ...

    @overload
    def _call(self, use_case: _UseCase[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...

    def _call(self, use_case: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs a use case here, or has the server run it."""
        if self._client:
            return self._client.call(use_case, *args, **kwargs)
        result = self._limited(use_case, self._workspace, *args, **kwargs)
        return self._run(result) if iscoroutine(result) else result

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return self._limited(lambda: self._loop.run(work, context=copy_context()))

    def _limited(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Reading a template runs its patterns too, so that needs the time limits as much as a use case does."""
        with self._expressions.limited():
            return work(*args, **kwargs)


def _local(plan: Plan) -> LocalPlan:
    if not isinstance(plan, LocalPlan):
        raise InputError(Problem("this plan was made by a server", hint="Give it to the Stoker that has that server."))
    return plan
