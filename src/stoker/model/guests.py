"""What is stored for the software inside servers, and what it sends back. Each goes with its `copy`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.model.records import Progress

CANCELLED = "Deployment cancelled."
"""The reason of a deployment whose step failed before the guest answered."""


@dataclass(frozen=True, slots=True)
class Credential:
    """Good for one copy. Its key is the guest's user id and access key, and is no secret."""

    key: str
    copy: str
    secret: str = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Signal:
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
    reason: str = field(repr=False)
    data: Any = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    """A software config. It never changes."""

    key: str
    copy: str | None = None
    """None if a caller made it through the API."""
    name: str | None
    group: str
    body: Any = field(repr=False)
    inputs: Sequence[Mapping[str, Any]] = field(default_factory=list, repr=False)
    outputs: Sequence[Mapping[str, Any]] = field(default_factory=list)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    created: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Deployment:
    """An order to a server to run a config, and what came of it."""

    key: str
    copy: str | None = None
    serial: int = 0
    server: str
    config: str
    """The id of the config that the server gets. A stack derives a new one for each action."""
    action: str
    progress: Progress
    reason: str = field(default="", repr=False)
    input_values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    output_values: Mapping[str, Any] | None = field(default=None, repr=False)
    created: float
    updated: float | None = None
