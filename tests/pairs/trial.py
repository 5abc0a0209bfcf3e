"""Holds Stoker to the rule for one pair of templates: the update leaves what a fresh create would."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from random import Random

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.pairs.cloud import SandboxCloud
from tests.pairs.contents import differences
from tests.pairs.drafts import Draft
from tests.pairs.drift import changed_by_hand
from tests.pairs.remembered import kept_from_the_past

RECOVERIES = (
    "rollback",
    "retry",
    "rollback",
    "first template",
    "rollback",
    "retry after a crash",
    "first template after a crash",
)


@dataclass(frozen=True)
class Pair:
    before: Draft
    after: Draft
    marked: frozenset = frozenset()
    """The names of the resources that are marked before the update."""
    failing_write: int | None = None
    """If set, the update is first tried while the sandbox lets only so many writes through."""
    recovery: str = "rollback"
    """What follows that failure: one of `RECOVERIES`."""

    def definitions(self):
        return [*self.before.resources.values(), *self.after.resources.values()]


class Result(StrEnum):
    HOLDS = "holds"
    INVALID = "invalid"
    """One of the templates cannot be created."""
    REFUSED = "refused"
    """By a plan, before any write."""
    BROKEN = "broken"


@dataclass(frozen=True)
class Outcome:
    result: Result
    stage: str = ""
    detail: str = ""
    drifted: frozenset = frozenset()
    """Each type and property that was changed by hand on the way."""


class _Ended(Exception):
    pass


def created(draft):
    """What a fresh create leaves on the sandbox, or None if it cannot be created."""
    with SandboxCloud.new() as cloud:
        return cloud.create(draft)


def try_pair(pair, fresh=None, new_cloud=SandboxCloud.new):
    """There and back, and then a destroy. `fresh` is what a create of the second template leaves, if that is known."""
    if fresh is None:
        with new_cloud() as cloud:
            if (fresh := cloud.create(pair.after)) is None:
                return Outcome(Result.INVALID, "second create", cloud.failure)
    with new_cloud() as cloud:
        if (first := cloud.create(pair.before)) is None:
            return Outcome(Result.INVALID, "first create", cloud.failure)
        cloud.prepare_for(pair.after)
        trial = _Trial(cloud, pair, [*first, *fresh])
        try:
            trial.compare_plans()
            for name in sorted(pair.marked & pair.before.resources.keys()):
                cloud.stoker.mark(cloud.stack, pair.before.path(name))
            if pair.failing_write is not None and cloud.sandbox:
                (trial.roll_back if pair.recovery == "rollback" else trial.fail)(first)
            trial.update("there", pair.after, fresh)
            trial.update("back", pair.before, first)
            drifted = trial.drift(first)
            trial.destroy()
        except _Ended as ended:
            return ended.args[0]
    return Outcome(Result.HOLDS, drifted=drifted)


class _Trial:
    def __init__(self, cloud, pair, contents):
        self._cloud = cloud
        self._pair = pair
        self._ignored = kept_from_the_past(pair, contents)

    def compare_plans(self):
        if self._cloud.sandbox and self._pair.before.nested:
            _require_none("partial plan", self._cloud.differences_of_partial_plans(Random(repr(self._pair))))

    def roll_back(self, expected):
        cloud = self._cloud
        with self._stage("there"):
            plan = cloud.plan(self._pair.after)
        cloud.sandbox.inject(Fault(method="[PD]*", status=400, skip=self._pair.failing_write))
        try:
            cloud.stoker.apply(plan, rollback=True)
        except InputError:  # The update itself is refused, as the next stage finds.
            return
        except OperationFailed as error:
            if self._pair.before.having("backup_id") != self._pair.after.having("backup_id"):
                return  # Nothing brings back what a restore has overwritten.
            if not error.rolled_back:
                _require_none("rollback", [str(error)] if "the rollback failed too" in str(error) else [])
            elif "The rollback leaves" not in str(error) and self._has_a_way_back():
                self._compare("rollback", self._pair.before, expected)
        finally:
            cloud.sandbox.clear_faults()

    def fail(self, expected):
        """To the state, a crash is a write that takes effect with no answer, and no answer to any later request."""
        cloud, pair = self._cloud, self._pair
        with self._stage("there"):
            plan = cloud.plan(pair.after)
        if pair.recovery.endswith("crash"):
            cloud.sandbox.cut_off_after(pair.failing_write)
        else:
            cloud.sandbox.inject(Fault(method="[PD]*", status=400, skip=pair.failing_write))
        with suppress(InputError, OperationFailed):
            cloud.stoker.apply(plan)
        cloud.sandbox.clear_faults()
        if pair.recovery.startswith("first template"):
            self.update("back after a failure", pair.before, expected)

    def _has_a_way_back(self):
        """A change that cannot be undone, such as a grown volume, stays."""
        try:
            self._cloud.plan(self._pair.before)
        except InputError:
            return False
        return True

    def update(self, stage, draft, expected):
        with self._stage(stage):
            self._cloud.stoker.apply(self._cloud.plan(draft))
        self._compare(stage, draft, expected)
        self._require_no_finding(stage)

    def drift(self, expected):
        """If the edits only change what the first template declares, makes them by hand. Returns those properties."""
        cloud, before = self._cloud, self._pair.before
        changed = changed_by_hand(cloud, before, self._pair.after)
        if not changed or not (drift := differences(cloud.contents(before), expected, self._ignored)):
            return frozenset()
        with self._stage("heal"):
            plan = cloud.stoker.plan_heal(cloud.stack)
            _require_none("drift", [] if plan.findings else [f"a check misses that {it}" for it in drift])
            cloud.stoker.apply(plan)
        if not plan.warnings:  # Otherwise it has said what it leaves.
            self._compare("heal", before, expected)
            self._require_no_finding("heal")
        return changed

    def destroy(self):
        with self._stage("destroy"):
            self._cloud.destroy()
        _require_none("destroy", [f"a {it.kind} is left" for it in self._cloud.leftovers()])

    def _compare(self, stage, draft, expected):
        _require_none(stage, differences(self._cloud.contents(draft), expected, self._ignored))

    def _require_no_finding(self, stage):
        _require_none(stage, [f"a check finds {it.path} {it.finding}: {it.detail}" for it in self._cloud.check()])

    @contextmanager
    def _stage(self, stage):
        """An `InputError` says that nothing was written, which the sandbox can confirm."""
        calls = self._cloud.sandbox.calls if self._cloud.sandbox else []
        earlier = len(calls)
        try:
            yield
        except InputError as error:
            has_written = any(call.method not in ("GET", "HEAD") for call in calls[earlier:])
            raise _Ended(Outcome(Result.BROKEN if has_written else Result.REFUSED, stage, str(error))) from error
        except OperationFailed as error:
            raise _Ended(Outcome(Result.BROKEN, stage, str(error))) from error


def _require_none(stage, faults):
    if faults:
        raise _Ended(Outcome(Result.BROKEN, stage, "\n".join(faults)))
