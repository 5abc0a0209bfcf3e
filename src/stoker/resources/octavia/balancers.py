"""Octavia refuses every write under a load balancer unless that is ACTIVE. These are the waits that follow."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from stoker.cloud import LOOKUPS, Cloud, Conflict, Document
from stoker.resources.base import StepFailed
from stoker.resources.states import States

T = TypeVar("T")

BALANCERS = LOOKUPS["octavia.loadbalancer"].collection
STATES = States(
    field="provisioning_status",
    moving=("PENDING_CREATE", "PENDING_UPDATE", "PENDING_DELETE"),
    failed=("ERROR",),
    gone=("DELETED",),
    deleting=("provisioning_status", "PENDING_DELETE"),
    undeleted=("ERROR",),
)


class BalancerBroken(StepFailed):
    def __init__(self, balancer: str) -> None:
        super().__init__(
            f"load balancer {balancer} is in status ERROR, and takes no change. "
            "Heal its stack, or have an administrator fail it over"
        )


async def at_rest(cloud: Cloud, balancer: str) -> Document | None:
    return await cloud.wait(BALANCERS, balancer, lambda seen: not STATES.is_moving(seen))


async def when_active(cloud: Cloud, balancer: str | None, write: Callable[[], Awaitable[T]]) -> T:
    """Makes the write, however long and however often others keep the balancer busy."""
    while True:
        try:
            return await write()
        except Conflict:
            if not balancer or not (live := await cloud.read(BALANCERS, balancer)):
                raise
            if STATES.has_failed(live):
                raise BalancerBroken(balancer) from None
            if not STATES.is_moving(live):
                raise
            await at_rest(cloud, balancer)
