"""What is stored for the software inside servers, and what it sends back. Each goes with its `copy`."""

from collections.abc import Mapping, Sequence
from typing import Any

from stoker.model.records import Progress
from stoker.model.redacted import Redacted

CANCELLED = "Deployment cancelled."
"""The reason of a deployment whose step failed before the guest answered."""

FROM_HEAT = "heat-"
"""What the key of a credential that Heat has issued begins with. A copy may have one of those besides its own."""


class Credential(Redacted, frozen=True):
    """Good for one copy. Its key is the guest's user id and access key, and is no secret."""

    key: str
    copy: str
    secret: str
    signatures: tuple[str, ...] = ()
    """Those of the URLs that Heat has issued for the copy. They count even if Heat has not revealed its secret."""


class Signal(Redacted, frozen=True, kw_only=True):
    """One report to a wait condition's handle. A later one with the same id takes its place."""

    key: str
    copy: str
    serial: int = 0
    """Rises with whatever a door stores under the root."""
    time: float = 0
    id: str
    numbered: bool
    """The guest gave no id."""
    failed: bool
    reason: str
    data: Any


class Config(Redacted, frozen=True, kw_only=True):
    """A software config. It never changes."""

    key: str
    copy: str | None = None
    """None if a caller made it through the API."""
    name: str | None
    group: str
    body: Any
    inputs: Sequence[Mapping[str, Any]] = []
    outputs: Sequence[Mapping[str, Any]] = []
    options: Mapping[str, Any] = {}
    created: float


class Deployment(Redacted, frozen=True, kw_only=True):
    """An order to a server to run a config, and what came of it."""

    key: str
    copy: str | None = None
    serial: int = 0
    server: str
    config: str
    """The id of the config that the server gets. A stack derives a new one for each action."""
    action: str
    progress: Progress
    reason: str = ""
    input_values: Mapping[str, Any] = {}
    output_values: Mapping[str, Any] | None = None
    created: float
    updated: float | None = None
