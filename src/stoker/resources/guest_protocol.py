"""What the engine offers a type that deals with the software inside servers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from stoker.model.guest_urls import Access
from stoker.model.guests import Config, Deployment, Signal
from stoker.model.records import Copy, Root


class Polled(NamedTuple):
    """A server that polls Swift, and the configs that it is to run, as they are committed."""

    root: Root
    server: Copy
    jobs: Sequence[Mapping[str, Any]]


class Guests(Protocol):
    """What a step may use to deal with the software inside servers."""

    @property
    def is_reachable(self) -> bool: ...

    @property
    def stack_path(self) -> str:
        """The name and id of the copy's stack."""

    async def access(self) -> Access:
        """By the copy's own credential, which is made and committed the first time."""

    def config(self, config_id: str) -> Config | None:
        """Of the tree, or else of the project."""

    def deployment(self) -> Deployment | None:
        """The one that has the copy's id, with the guest's answer if that has come."""

    async def deploy(self, config: Config, deployment: Deployment) -> None:
        """Offers both to the server, in place of the last."""

    async def take_answer(self, answered: Deployment) -> None:
        """Records an outcome that the guest has left in Swift."""

    async def withdraw(self) -> None:
        """Takes the copy's deployment out of its server's jobs."""

    async def enlist(self) -> None:
        """From now on `polled` finds the copy."""

    def polled(self, server: str) -> Polled | None:
        """Of any stack in the same account."""

    def signals(self, handle: Copy) -> Sequence[Signal]:
        """Oldest first."""

    def spend_failures(self, handle: Copy, **notes: Any) -> None:
        """From now on `signals` leaves out the failures so far. The notes go into the handle's data."""

    def reporters(self, handle: Copy, since: float) -> str:
        """Who signals to it, in words: those made since then, if there are any."""

    def announce(self, waiting_for: str, deadline: float | None = None) -> None: ...

    async def wait(self, on: Copy, deadline: float | None = None) -> None:
        """Until a guest sends that copy something, or the deadline. Raises `StepFailed` if the operation is ending."""
