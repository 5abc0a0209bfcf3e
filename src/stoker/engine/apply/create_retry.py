"""Whether a create that has failed is worth another try."""

from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.replacement import Replacement
from stoker.engine.converge.tree import DecidedNode
from stoker.engine.state.errors import StepAborted
from stoker.resources.base import NoHost, Outraced

_PAUSES = (2, 4, 8, 16, 32, 60)
"""Nova's scheduler may count a host as taken until its next refresh, which by default is every two minutes."""
_TRIES_AFTER_TWINS = 2


class CreateRetry:
    """Counts the retries of one resource in one apply."""

    def __init__(self, node: DecidedNode, writes: CloudWrites, replacement: Replacement) -> None:
        self._node = node
        self._writes = writes
        self._replacement = replacement
        self._pauses = iter(_PAUSES)
        self._twin_retries = 0

    async def should_retry(self, cause: BaseException | None) -> bool:
        """Removes what was in the way, or waits for it to pass. Returns whether there was anything to do."""
        if await self._clear_twins():
            return True
        if isinstance(cause, NoHost) and await self._replacement.free_host(self._node):
            return True
        is_freed = isinstance(cause, NoHost) and self._replacement.has_freed_host(self._node)
        if pause := next(self._pauses, None) if is_freed or isinstance(cause, Outraced) else None:
            await self._node.stack.tree.world.clock.sleep(pause)
        return pause is not None

    async def _clear_twins(self) -> bool:
        """A twin may have taken what the create needed."""
        try:
            deleted = self._twin_retries < _TRIES_AFTER_TWINS and await self._writes.delete_twins(self._node.path)
        except StepAborted:  # The create's own failure says more. The apply tries again at its end.
            return False
        self._twin_retries += deleted
        return deleted
