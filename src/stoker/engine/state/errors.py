"""How a step ends when it does not succeed."""

from stoker.model.errors import Failure, Stop
from stoker.resources.base import StepFailed

PLAN_AGAIN = "Apply again to see the new plan."


class StepAborted(Exception):
    """The engine's own report of a failed step. A type raises `StepFailed`, which has no path and may quote secrets."""

    def __init__(self, failure: Failure, cause: BaseException | None = None) -> None:
        self.failure = failure
        self.cause = cause


class WaitAbandoned(StepFailed):
    """Raised inside a type that waits for a guest, when the operation is ending."""

    stop = Stop.OPERATION_ENDING

    def __init__(self) -> None:
        super().__init__(self.stop.value)
