"""Follows the steps of a rehearsal: which are taken, and which servers are out of service meanwhile."""

from collections.abc import Set

from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health, Verb
from stoker.resources.base import StepFailed
from stoker.resources.registry import kind_of
from stoker.service.common.planning import LocalPlan

_SERVER_TYPES = ("OS::Nova::Server", "AWS::EC2::Instance")
_DOWN = (Health.MISSING, Health.BROKEN)


class Steps:
    """With `failing`, that step fails at the worst moment: a delete at once, and any other after its last write."""

    def __init__(self, plan: LocalPlan, failing: tuple[str, Verb] | None = None) -> None:
        steps, ledger = plan.operation.plan, plan.operation.ledger
        down = {it.key for it in (*ledger.findings.values(), *plan.findings, *steps.findings) if it.finding in _DOWN}
        servers = (it for it in ledger.copies.values() if it.kind in _SERVER_TYPES and it.ready and not it.is_aside)
        self._changes, self._failing = steps.changes, failing
        self._in_service = {it.key for it in servers} - down
        yielding = {key for key, _ in steps.removals.yields}
        self._cut_off = {it.path: it.key for it in map(ledger.copies.get, yielding) if it and it.kind in _SERVER_TYPES}
        """The old servers that give a port or a volume to their replacements."""
        self.servers = self.fewest = len(self._in_service)
        self.interrupted: dict[str, None] = {}
        """Paths, in order."""
        self.can_fail: dict[str, Verb] = {}
        """In order, the paths whose steps call the cloud or wait for a guest. A replacement counts as its create."""
        self.begun: set[tuple[str, Verb]] = set()
        self.is_rolled_back = False

    @property
    def updated(self) -> Set[str]:
        return {path for path, verb in self.begun if verb is Verb.UPDATE}

    def on_step(self, copy: Copy, verb: Verb, is_written: bool) -> None:
        if (copy.path, verb) == self._failing and (is_written or verb is Verb.DELETE):
            self._failing = None
            raise StepFailed("the rehearsal has made this step fail")
        self.begun.add((copy.path, verb))
        kind = kind_of(copy)
        is_first = verb is not Verb.DELETE or copy.path not in self.can_fail
        if is_first and (kind.service or kind.awaited_signals(copy.properties)):
            self.can_fail[copy.path] = verb
        if copy.kind in _SERVER_TYPES:
            self._follow_server(copy, verb, is_written)

    def _follow_server(self, copy: Copy, verb: Verb, is_written: bool) -> None:
        change = self._changes.get(copy.path)
        if is_written:
            self._in_service.add(copy.key)
        elif verb is Verb.CREATE:
            self._take_out(self._cut_off.get(copy.path, ""), copy.path)
        elif verb is Verb.DELETE or (change and change.disruption is not Disruption.NONE):
            self._take_out(copy.key, copy.path)

    def _take_out(self, key: str, path: str) -> None:
        if key in self._in_service:
            self._in_service.remove(key)
            self.fewest = min(self.fewest, len(self._in_service))
            if not (path in self._changes and self._changes[path].temporary):
                self.interrupted[path] = None
