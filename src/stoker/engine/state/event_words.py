"""An event's id and reason, as Heat's API and the event sinks give them."""

from uuid import UUID

from stoker.engine.state.status import Status
from stoker.model.records import Progress, Root, Verb

_STACK_REASONS = {
    Progress.IN_PROGRESS: "started",
    Progress.COMPLETE: "completed successfully",
    Progress.FAILED: "failed",
}


def id_of_event(root: Root, number: int) -> str:
    """Its number in the store, XORed with its root's id, so it need not be stored."""
    return str(UUID(int=UUID(root.id).int ^ number))


def stack_reason(status: Status) -> str:
    return status.reason or f"Stack {status.verb} {_STACK_REASONS[status.progress]}"


def resource_reason(status: Status) -> str:
    return status.reason or ("" if status.verb is Verb.INIT else "state changed")
