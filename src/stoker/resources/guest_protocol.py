"""What the engine offers a type that deals with the software inside servers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from stoker.model.guest_urls import Access
from stoker.model.guests import Config, Credential, Deployment, Signal
from stoker.model.records import Copy, Root


class Polled(NamedTuple):
    """A server that polls Swift, and the configs that it is to run, as they are committed."""

    root: Root
    server: Copy
    jobs: Callable[[], Sequence[Mapping[str, Any]]]


class Guests(Protocol):
    """What a step may use to deal with the software inside servers."""

    @property
    def is_reachable(self) -> bool: ...

    @property
    def stack_path(self) -> str:
        """The name and id of the copy's stack."""

    async def credential(self) -> Credential:
        """The copy's own. The first call creates and commits it."""

    async def access(self) -> Access:
        """How the guest reaches Stoker with that credential."""

    def config(self, config_id: str) -> Config | None:
        """The config with this id, from the tree or else from the project."""

    def deployment(self) -> Deployment | None:
        """The deployment that has the copy's id, with the guest's answer if that has come."""

    async def deploy(self, config: Config, deployment: Deployment) -> None:
        """Offers the deployment and its config to the server, in place of the previous ones."""

    async def take_answer(self, answered: Deployment) -> None:
        """Records an outcome that the guest has left in Swift."""

    async def withdraw(self) -> None:
        """Takes the copy's deployment out of its server's jobs."""

    async def enlist(self) -> None:
        """Registers the copy as a server that polls Swift, so that `polled` finds it."""

    def polled(self, server: str) -> Polled | None:
        """The server with this id, in any stack of the same account, if it polls Swift."""

    def signals(self, handle: Copy) -> Sequence[Signal]:
        """The signals that the handle has received, oldest first."""

    def spend_failures(self, handle: Copy, **notes: Any) -> None:
        """From now on `signals` leaves out the failures so far. The notes go into the handle's data."""

    def reporters(self, handle: Copy, since: float) -> str:
        """Names the resources that signal to the handle. If some were created after `since`, only those."""

    def announce(self, waiting_for: str, deadline: float | None = None) -> None: ...

    async def wait(self, on: Copy, deadline: float | None = None) -> None:
        """Waits for a signal to that copy, or for the deadline. Raises `StepFailed` if the operation is ending."""
