"""Times, statuses and reasons as Heat spells them."""

import time
from functools import lru_cache

from stoker.engine.state.status import Status
from stoker.model.records import Progress, Verb

NO_DESCRIPTION = "No description"

_STACK_REASONS = {
    Progress.IN_PROGRESS: "started",
    Progress.COMPLETE: "completed successfully",
    Progress.FAILED: "failed",
}


def heat_time(seconds: float | None) -> str | None:
    return None if seconds is None else _second(int(seconds))


@lru_cache(256)
def _second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def stack_reason(status: Status) -> str:
    return status.reason or f"Stack {status.verb} {_STACK_REASONS[status.progress]}"


def resource_reason(status: Status) -> str:
    return status.reason or ("" if status.verb is Verb.INIT else "state changed")
