"""The watcher of a client. The server takes each step, and the client keeps the memory between them."""

from collections.abc import Callable

from stoker.model.clock import Clock
from stoker.model.errors import InputError, OperationFailed, Problem
from stoker.model.refusals import Unavailable
from stoker.model.watching import Decision, WatchEvent, WatchMemory, WatchSettings
from stoker.service.command import watch
from stoker.service.command.remote.client import Client
from stoker.service.command.watch import HealOutcome, Step
from stoker.service.common.plan import Plan


class RemoteWatcher:
    """With no name, it watches every stack of the caller's project. It outlasts a server that is away."""

    def __init__(
        self,
        client: Client,
        name: str | None,
        settings: WatchSettings,
        listener: Callable[[WatchEvent], None],
        clock: Clock,
        sleep: Callable[[float], None],
    ) -> None:
        self._client = client
        self._name = name
        self._settings = watch.checked_settings(settings)
        self._listener = listener
        self._clock = clock
        self._sleep = sleep
        self._stacks = self._find()
        self._memories: dict[str, WatchMemory] = {}
        self._is_away = False

    def round(self) -> bool:
        """Returns whether all is well. Raises `InputError` once the one stack is gone."""
        try:
            if self._name is None:
                self._stacks = self._find()
                self._memories = {stack: it for stack, it in self._memories.items() if stack in self._stacks}
            results = [self._try_round(stack) for stack in self._stacks]
        except Unavailable as error:
            if not self._is_away:
                self._listener(WatchEvent(self._clock.now(), "", Decision.SKIPPED, str(error), self._name or "*"))
            self._is_away = True
            return False
        self._is_away = False
        return all(results)

    def _find(self) -> list[str]:
        stacks: list[str] = self._client.call(watch.stacks_to_watch, self._name)
        return stacks

    def _try_round(self, stack: str) -> bool:
        try:
            return self._round_of(stack)
        except InputError as error:
            if self._name or isinstance(error, Unavailable):
                raise
            return False  # It is damaged, which holds up no other.

    def _round_of(self, stack: str) -> bool:
        step = self._step(stack)
        if step.pause:
            self._sleep(step.pause)
            step = self._step(stack)
        if step.plan:
            step = self._step(stack, self._heal(step.plan))
        if step.is_gone and self._name:
            raise InputError(Problem(watch.GONE))
        return step.healthy or step.is_gone

    def _step(self, stack: str, outcome: HealOutcome | None = None) -> Step:
        memory = self._memories.get(stack, WatchMemory())
        step: Step = self._client.call(watch.take_step, stack, self._settings, memory, outcome)
        self._memories[stack] = step.memory
        for event in step.decisions:
            self._listener(event)
        return step

    def _heal(self, plan: Plan) -> HealOutcome:
        try:
            self._client.apply(plan, {"timeout": self._settings.timeout, "message": watch.MESSAGE}, None)
        except OperationFailed as error:
            if _follows_ctrl_c(error):  # The heal could not be stopped, but the watcher must end.
                raise
            return HealOutcome(tuple(error.failures))
        except InputError as error:
            return HealOutcome(refusal=str(error))
        return HealOutcome()


def _follows_ctrl_c(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, KeyboardInterrupt) or _follows_ctrl_c(error.__context__))
