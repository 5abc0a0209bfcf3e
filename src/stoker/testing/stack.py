"""One stack on a sandbox of its own, which checks after each operation what every template should hold."""

import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

from stoker.engine.state.ledger import whole_ledger
from stoker.inputs.files import Source
from stoker.model.changes import Action
from stoker.model.errors import InputError, Location, Problem, listed, suggest
from stoker.model.limits import Limits
from stoker.model.paths import matches
from stoker.model.virtual_time import VirtualClock
from stoker.sandbox import Sandbox, SandboxError
from stoker.service.command.stoker import Stoker
from stoker.service.common.find_stack import StackFinder
from stoker.service.common.plan import Plan
from stoker.service.common.planning import LocalPlan
from stoker.service.common.properties import named_properties
from stoker.service.common.settings import state_files
from stoker.service.common.views import StackView, object_at
from stoker.store import Store
from stoker.template.environment import sinks_of
from stoker.testing.surroundings import furnish

_NAME = "test"
_SETTLE_SECONDS = 1


class Unmet(AssertionError):
    """The stack is not as a test expects."""


class SandboxStack:
    """`cloud` is the file of a cloned sandbox, or the names that the template needs. Close it."""

    def __init__(self, cloud: str | Path | Mapping[str, Any] | None = None) -> None:
        self.guests: dict[str, Mapping[str, Any]] = {}
        """What played guests answer, by the path of the deployment or the wait condition."""
        self._retains = False
        self._matched_guests: set[str] = set()
        clock = VirtualClock(time.time())
        with ExitStack() as resources:
            state = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="stoker-")), "state.db")
            self._files = state_files(state)
            self.sandbox = resources.enter_context(closing(_sandbox(cloud or {}, clock)))
            clock.elapsed += _SETTLE_SECONDS  # The images are uploaded meanwhile.
            self.stoker = resources.enter_context(Stoker(self.sandbox, state, clock=clock))
            self._before = {it.id for it in self.sandbox.objects()}
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def apply(
        self,
        template: str | Path | None = None,
        parameters: Mapping[str, Any] | None = None,
        *,
        environments: Sequence[str | Path] = (),
    ) -> Plan:
        """As for the command: without a template, what is given is merged into the last input."""
        return self._run(self.stoker.plan(_NAME, Source(template, environments, parameters or {})))

    def heal(self, paths: Iterable[str] = ()) -> Plan:
        return self._run(self.stoker.plan_heal(_NAME, paths))

    def scale(self, path: str, size: int) -> Plan:
        return self._run(self.stoker.plan_scale(_NAME, path, size))

    def lose(self, path: str) -> None:
        self._break(path, "delete")

    def fail(self, path: str) -> None:
        self._break(path, "fail")

    def stop(self, path: str) -> None:
        self._break(path, "stop")

    def show(self) -> StackView:
        return self.stoker.show(_NAME)

    @property
    def outputs(self) -> Mapping[str, Any]:
        return self.show().outputs

    def properties(self) -> dict[str, dict[str, Any]]:
        """Those that are set, by path. An image, a flavor and the like have their names. Secrets are masked."""
        with closing(Store(self._files.database, self._files.key)) as store:
            copies = whole_ledger(store, StackFinder(store).find(_NAME)).copies.values()
            return {copy.path: named_properties(copy) for copy in copies if copy.current}

    def destroy(self) -> None:
        """Raises `Unmet` if that leaves an object, unless the template has a policy that retains some."""
        if not self.stoker.stacks():
            return
        plan, sinks = self.stoker.plan_destroy(_NAME), self._sink_queues()
        self.stoker.apply(plan, play_guests=self.guests)
        left = [it for it in self.sandbox.objects() if it.id not in self._before and not it.seeded]
        left = [it for it in left if not (it.kind == "queue" and it.name in sinks)]
        if left and not self._retains:
            raise Unmet(f"the destroy has left {listed([f'the {it.kind} {it.name or it.id}' for it in left], 10)}")

    def _sink_queues(self) -> set[str]:
        """Zaqar makes them at the first event, and they outlast the stack."""
        with closing(Store(self._files.database, self._files.key)) as store:
            root = whole_ledger(store, StackFinder(store).find(_NAME)).root
            return {it.target for it in sinks_of(store.input(root, root.input), Limits())} if root.input else set()

    def _run(self, plan: Plan) -> Plan:
        paths = [it.path for it in plan.changes]
        for pattern in self.guests.keys() - self._matched_guests:
            if not any(matches(path, pattern) for path in paths):
                raise Unmet(f"'guests' names {pattern}, which the stack does not have. {suggest(pattern, paths)}")
        self._matched_guests |= self.guests.keys()
        self.stoker.apply(plan, play_guests=self.guests)
        again = self.stoker.plan(_NAME)
        assert isinstance(again, LocalPlan)
        self._retains |= any(copy.policy != "Delete" for copy in again.operation.ledger.copies.values())
        if changes := [
            f"{it.action} {it.path}" for it in again.changes if it.action is not Action.KEEP and not it.holder
        ]:
            raise Unmet(f"the same input again would {listed(changes, 10)}")
        return plan

    def _break(self, path: str, verb: str) -> None:
        physical_id, region = object_at(self.show(), path)
        try:
            getattr(self.sandbox.in_region(region), verb)(physical_id)
        except SandboxError as error:
            raise InputError(Problem(f"{path}: {error}")) from None


def _sandbox(cloud: str | Path | Mapping[str, Any], clock: VirtualClock) -> Sandbox:
    if isinstance(cloud, Mapping):
        sandbox = Sandbox(now=clock.now, admin=cloud.get("admin", True))
        try:
            furnish(sandbox, {key: value for key, value in cloud.items() if key != "admin"})
        except InputError:
            sandbox.close()
            raise
        return sandbox
    hint = "Make it with `stoker sandbox clone --cloud NAME --out FILE`."
    if not Path(cloud).is_file():
        raise InputError(Problem("there is no such sandbox", Location(str(cloud)), hint))
    try:
        with closing(Sandbox(Path(cloud), now=clock.now)) as cloned:
            return cloned.copy(clock.now)
    except SandboxError as error:
        raise InputError(Problem(str(error), hint=hint)) from None
