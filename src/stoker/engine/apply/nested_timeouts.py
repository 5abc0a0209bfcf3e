"""Enforces the `timeout` property of a nested stack on the steps within it."""

from collections.abc import Awaitable, Callable

from stoker.engine.state.errors import StepAborted
from stoker.model.clock import Clock
from stoker.model.errors import Failure, Stop
from stoker.model.paths import lineage, parent
from stoker.model.waiting import CutShort, run_until


class NestedTimeouts:
    """Like the operation's own time-out, each begins again when the operation is resumed."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._by_holder: dict[str, tuple[float, str]] = {}
        """When each stack times out, and the reason to give then."""

    def start(self, holder: str, minutes: int) -> None:
        reason = f"the stack {holder} timed out after {minutes * 60} seconds"
        self._by_holder[holder] = self._clock.now() + minutes * 60, reason

    async def hold(self, path: str, step: Callable[[], Awaitable[None]]) -> None:
        above = map(self._by_holder.get, lineage(parent(path))) if self._by_holder else ()
        if (deadline := min(filter(None, above), default=None)) is None:
            return await step()
        time, reason = deadline
        failure = Stop.TIMED_OUT.at(path, reason)

        async def expiry() -> Failure:
            await self._clock.sleep(max(0, time - self._clock.now()))
            return failure

        try:
            await run_until(step(), expiry())
        except CutShort:
            raise StepAborted(failure) from None
