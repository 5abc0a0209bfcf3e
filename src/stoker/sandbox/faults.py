"""Faults that a test injects, and the choice of which one strikes a request."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True, kw_only=True)
class Fault:
    """Which requests go wrong, and how. `service`, `method` and `path` are shell patterns."""

    service: str = "*"
    method: str = "*"
    path: str = "*"
    skip: int = 0
    """How many matching requests to let through first."""
    times: int | None = 1
    """How many to strike after those; None for all."""

    status: int | None = None
    """Answer with this status, and do nothing."""
    message: str = "The sandbox was told to fail this request."
    retry_after: float | None = None
    lose_reply: bool = False
    """Do the work, then raise ReplyLost, or answer with `status` if that is set."""
    lands_after: int | None = None
    """Lose the reply now, and do the work once this many more requests have been answered."""
    ends_in_error: bool = False
    """Accept the request, and leave its server or volume in an error state."""

    def __post_init__(self) -> None:
        if self.status is None and self.lands_after is None and not (self.lose_reply or self.ends_in_error):
            raise ValueError("A fault needs an effect: status, lose_reply, lands_after or ends_in_error.")

    def matches(self, service: str, method: str, path: str) -> bool:
        return fnmatchcase(service, self.service) and fnmatchcase(method, self.method) and fnmatchcase(path, self.path)


class Faults:
    """The injected faults, each with a count of the requests that it has matched."""

    def __init__(self) -> None:
        self._matched: list[tuple[Fault, int]] = []

    def add(self, fault: Fault) -> None:
        self._matched.append((fault, 0))

    def strike(self, service: str, method: str, path: str) -> Fault | None:
        """The first fault that is due. A request that it strikes is not counted by later ones."""
        for index, (fault, seen) in enumerate(self._matched):
            spent = fault.times is not None and seen >= fault.skip + fault.times
            if not spent and fault.matches(service, method, path):
                self._matched[index] = (fault, seen + 1)
                if seen >= fault.skip:
                    return fault
        return None
