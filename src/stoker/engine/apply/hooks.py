"""Pauses around a resource's steps, until a caller clears them."""

from collections.abc import Iterable

from msgspec.structs import replace

from stoker.engine.converge.tree import Node
from stoker.engine.state.dialect import Dialect
from stoker.engine.state.errors import StepAborted
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.waiters import Waiters
from stoker.model.errors import Stop
from stoker.model.records import Copy, Verb
from stoker.model.requests import Hook, hook_key


class Hooks:
    """A cleared hook is on record until its request is concluded, so a resumed operation does not ask twice."""

    def __init__(self, ledger: Ledger, events: Events, dialect: Dialect, waiters: Waiters) -> None:
        self._dialect = dialect
        self._ledger = ledger
        self._events = events
        self._waiters = waiters

    async def before(self, node: Node) -> None:
        copy = node.recorded.copy if node.recorded and node.recorded.copy.ready else None
        if copy and "pre-update" in node.hooks and node.stack.tree.options.scope.predates_request(copy):
            await self._pause("pre-update", copy)
        if node.is_new and "pre-create" in node.hooks:
            await self._pause("pre-create", copy or node)

    async def after(self, node: Node, verb: Verb | None) -> None:
        """`verb` is None if the resource had no step. Then it only resumes a pause that was cut short."""
        for hook in ("post-create", "post-update"):
            if hook in node.hooks and (copy := node.copy):
                due = verb is not None and hook == f"post-{verb.lower()}"
                if due or hook_key(copy.stack, copy.name, hook) in self._ledger.hooks:
                    await self._pause(hook, copy)

    async def before_delete(self, copy: Copy) -> None:
        if "pre-delete" in copy.hooks and copy.ready and self._dialect.clears_hooks:
            await self._pause("pre-delete", copy)

    async def after_delete(self, copy: Copy) -> None:
        if "post-delete" in copy.hooks and copy.ready and self._dialect.clears_hooks:
            await self._pause("post-delete", replace(copy, verb=Verb.DELETE, error=""))

    def wake_cleared(self, hooks: Iterable[Hook]) -> None:
        """Takes the hooks as they are stored now, and wakes the steps whose hook a client has cleared."""
        for hook in hooks:
            if hook.cleared and hook.key in self._ledger.hooks:
                self._ledger.remember(hook)
                self._waiters.wake([hook.key])

    async def _pause(self, hook: str, subject: Copy | Node) -> None:
        stack = subject.stack if isinstance(subject, Copy) else str(subject.stack.recorded_id)
        key = hook_key(stack, subject.path.rpartition("/")[2], hook)
        if key not in self._ledger.hooks and not self._waiters.abandoned:
            if isinstance(subject, Copy):
                event = self._events.remark(subject, self._dialect.paused(hook))
            else:
                type_name = subject.definition.type
                event = self._events.remark_before_create(stack, subject.path, type_name, self._dialect.paused(hook))
            self._ledger.put(Hook(key, event))
        while not self._waiters.abandoned and not self._ledger.hooks[key].cleared:
            await self._waiters.wait(key)
        if self._waiters.abandoned:
            raise StepAborted(Stop.OPERATION_ENDING.at(subject.path))
