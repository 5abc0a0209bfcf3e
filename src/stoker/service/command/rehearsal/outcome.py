"""What a rehearsal has found."""

from collections.abc import Sequence

from msgspec import Struct

from stoker.model.errors import Failure
from stoker.model.redacted import Redacted
from stoker.service.common.plan import Plan


class QuotaPeak(Struct, frozen=True):
    name: str
    before: int
    peak: int
    limit: int | None


class StepFault(Struct, frozen=True):
    """What would come of one step's failure."""

    path: str
    recovers: bool
    """An apply is rolled back completely. A heal completes when it is run again."""
    lost: tuple[str, ...]
    """The paths whose data is gone all the same."""
    left: tuple[str, ...]
    """The paths at which a new object stays."""
    alike: tuple[str, ...]
    """The same step in the earlier members of its group, for which it stands."""


class Rehearsal(Redacted, frozen=True):
    plan: Plan
    failures: tuple[Failure, ...] = ()
    servers: int = 0
    """How many are in service before it."""
    fewest_in_service: int = 0
    interrupted: tuple[str, ...] = ()
    """The servers' paths, in order."""
    quotas: tuple[QuotaPeak, ...] = ()
    """Those whose use rises."""
    faults: Sequence[StepFault] = ()
    """In the order of the steps."""
    unknown: tuple[str, ...] = ()
    """What it could not know."""

    @property
    def completes(self) -> bool:
        return not self.failures

    @property
    def point_of_no_return(self) -> str | None:
        """The first step after whose failure the stack does not come back whole."""
        return next(((*it.alike, it.path)[0] for it in self.faults if it.lost or not it.recovers), None)
