"""Holds Stoker to the rule for one pair of templates: the update leaves what a fresh create would."""

from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.pairs.cloud import STACK, new_cloud
from tests.pairs.contents import differences
from tests.pairs.drafts import Draft


@dataclass(frozen=True)
class Pair:
    before: Draft
    after: Draft
    marked: frozenset = frozenset()
    """The names of the resources that are marked before the update."""
    failing_write: int | None = None
    """If set, the update is first tried with a rollback, and the cloud refuses a write after this many."""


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


class _Ended(Exception):
    pass


def created(draft):
    """What a fresh create leaves, or None if it cannot be created."""
    with new_cloud() as cloud:
        return cloud.create(draft)


def try_pair(pair, fresh=None):
    """There and back, and then a destroy. `fresh` is what a create of the second template leaves, if that is known."""
    with new_cloud() as cloud:
        fresh = created(pair.after) if fresh is None else fresh
        if fresh is None or (first := cloud.create(pair.before)) is None:
            return Outcome(Result.INVALID)
        for name in sorted(pair.marked & pair.before.resources.keys()):
            cloud.stoker.mark(STACK, pair.before.path(name))
        trial = _Trial(cloud, pair)
        try:
            if pair.failing_write is not None:
                trial.roll_back(first)
            trial.update("there", pair.after, fresh)
            trial.update("back", pair.before, first)
            trial.destroy()
        except _Ended as ended:
            return ended.args[0]
    return Outcome(Result.HOLDS)


class _Trial:
    def __init__(self, cloud, pair):
        self._cloud = cloud
        self._pair = pair
        # A port takes its network's port security when it is made, and keeps it.
        changes_filtering = _unfiltered_networks(pair.before) != _unfiltered_networks(pair.after)
        self._ignored = {"port_security_enabled", "security_groups"} if changes_filtering else set()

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
            if not error.rolled_back:
                _require_none("rollback", [str(error)] if "the rollback failed too" in str(error) else [])
            elif "The rollback leaves" not in str(error):
                self._compare("rollback", self._pair.before, expected)
        finally:
            cloud.sandbox.clear_faults()

    def update(self, stage, draft, expected):
        stoker = self._cloud.stoker
        with self._stage(stage):
            stoker.apply(self._cloud.plan(draft))
        self._compare(stage, draft, expected)
        _require_none(stage, [f"a check finds {it.path} {it.finding}: {it.detail}" for it in stoker.check(STACK)])

    def destroy(self):
        cloud = self._cloud
        with self._stage("destroy"):
            cloud.stoker.apply(cloud.stoker.plan_destroy(STACK))
        _require_none("destroy", [f"a {it.kind} is left" for it in cloud.sandbox.objects() if not it.seeded])

    def _compare(self, stage, draft, expected):
        _require_none(stage, differences(self._cloud.contents(draft), expected, self._ignored))

    @contextmanager
    def _stage(self, stage):
        writes = self._cloud.writes()
        try:
            yield
        except InputError as error:
            result = Result.REFUSED if self._cloud.writes() == writes else Result.BROKEN
            raise _Ended(Outcome(result, stage, str(error))) from error
        except OperationFailed as error:
            raise _Ended(Outcome(Result.BROKEN, stage, str(error))) from error


def _require_none(stage, faults):
    if faults:
        raise _Ended(Outcome(Result.BROKEN, stage, "\n".join(faults)))


def _unfiltered_networks(draft):
    networks = {name: it["properties"] for name, it in draft.resources.items() if it["type"].endswith("Net")}
    return {name for name, properties in networks.items() if properties.get("port_security_enabled") is False}
