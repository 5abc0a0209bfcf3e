"""Keeps each nested stack's status and resource list up to date during an apply, for clients that ask by its id."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from stoker.engine.converge.tree import Node, Stack
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.model.errors import Failure
from stoker.model.paths import lineage, parent, relative
from stoker.model.records import Outline, Progress, Verb
from stoker.model.values import masked


def outline_of(stack: Stack, earlier: Outline) -> Outline:
    """The outline, updated with what the stack declares now."""
    resources = {
        name: [node.definition.type, *(relative(it, stack.path) for it in node.needs if parent(it) == stack.path)]
        for name, node in stack.nodes.items()
    }
    holder = stack.holder
    if holder is None and (updated := stack.tree.hints.updated) is not None:
        known = {name: it for name, it in earlier.resources.items() if name not in updated}
        known |= {name: it for name, it in resources.items() if name in updated}
        resources = {name: known[name] for name in stack.template.resources if name in known}
    if holder is None:
        return replace(earlier, resources=resources)
    if holder.kind.member and not stack.has_own_template:
        given = holder.kind.outlined(holder.wanted.marked, stack.notes)
        return replace(earlier, resources=resources, file="", given=masked(dict(given)))
    return replace(earlier, resources=resources, file=stack.template.file, given=masked(dict(stack.parameters)))


def first_failures(failures: Sequence[Failure]) -> dict[str, Failure]:
    """By path: the first failure at or below it."""
    return {path: failure for failure in reversed(failures) for path in (*lineage(failure.path), "")}


def reason_within(holder: str, failure: Failure) -> str:
    return str(replace(failure, path=relative(failure.path, holder) if failure.path != holder else ""))


class NestedStatus:
    """It writes only the stacks in which something changes. The runner sets the status of a request's own stack."""

    def __init__(self, ledger: Ledger, events: Events, *, of_whole_tree: bool) -> None:
        self._ledger = ledger
        self._events = events
        self._readers_begun = frozenset(ledger.root.followers)
        self._left_alone = {request.stack for request in ledger.requests.values() if request.verb is not Verb.DISCARD}
        # An update of a nested stack must not complete a root whose own update is unfinished.
        if of_whole_tree or ledger.root.input != ledger.root.settled_input:
            self._left_alone.add(ledger.root.id)

    def open(self, stack: Stack, verb: Verb = Verb.CREATE) -> None:
        key, holder = str(stack.recorded_id), stack.holder
        if outline := self._ledger.outlines.get(key):
            if outline.waits and holder and not holder.frozen:
                self._ledger.amend_stack(key, waits=False)
            return
        if holder is None or (copy := holder.copy) is None:
            self._ledger.put(Outline(key=key, name=self._ledger.root.name))
            return
        self._ledger.put(Outline(key=key, name=stack.name(), path=stack.path, parent=copy.stack, created=copy.created))
        self._events.of_stack(key, verb, Progress.IN_PROGRESS)

    def record_resources(self, stack: Stack) -> None:
        earlier = self._ledger.outlines[str(stack.recorded_id)]
        if (outline := outline_of(stack, earlier)) != earlier:
            self._ledger.put(outline)

    def mark_in_progress(self, stack: Stack) -> None:
        """Called before a resource of this stack changes. It also marks the stacks above."""
        while (key := str(stack.recorded_id)) not in self._left_alone:
            progress = self._ledger.stack(key).progress
            # An update of a nested stack does not clear the failure of a stack above it.
            is_above = stack.holder is None or stack.holder.frozen
            if progress is Progress.IN_PROGRESS or (is_above and progress is Progress.FAILED):
                return
            self._events.of_stack(key, Verb.UPDATE, Progress.IN_PROGRESS)
            self._ledger.amend_stack(key, stirred=is_above)
            if stack.holder is None or is_above:
                return
            stack = stack.holder.stack

    def resume_failed(self, node: Node) -> None:
        """A stack that failed only in a reader of a nested update is in progress again when that reader is retried."""
        if node.path in self._readers_begun and (key := str(node.stack.recorded_id)) not in self._left_alone:
            stack = self._ledger.stack(key)
            if stack.stirred and (stack.verb, stack.progress) == (Verb.UPDATE, Progress.FAILED):
                self._events.of_stack(key, Verb.UPDATE, Progress.IN_PROGRESS)

    def close(self, stack: Stack, output_errors: Mapping[str, str]) -> None:
        assert stack.holder
        outline = self._ledger.outlines[str(stack.recorded_id)]
        if output_errors != outline.output_errors:
            self._ledger.amend_stack(outline.key, output_errors=output_errors)
        is_ours = outline.key not in self._left_alone and not stack.holder.frozen
        if is_ours and outline.progress is not Progress.COMPLETE:
            is_new = outline.verb in (Verb.CREATE, Verb.ADOPT) and outline.progress is Progress.IN_PROGRESS
            self._events.of_stack(outline.key, outline.verb if is_new else Verb.UPDATE, Progress.COMPLETE)

    def conclude(self, failures: Sequence[Failure], options: Options | None = None) -> None:
        """Ends whatever is still in progress, the deepest first."""
        ledger, causes = self._ledger, first_failures(failures)
        in_progress = [it for it in ledger.outlines.values() if ledger.stack(it.key).progress is Progress.IN_PROGRESS]
        for outline in sorted(in_progress, key=lambda outline: -len(outline.path)):
            if options and options.scope.leaves_for_later(outline.path):
                continue
            stack, cause = ledger.stack(outline.key), causes.get(outline.path)
            if outline.key not in self._left_alone:
                reason = reason_within(outline.path, cause) if cause else "stopped" if failures else ""
                self._events.of_stack(outline.key, stack.verb, Progress.FAILED if reason else Progress.COMPLETE, reason)
