"""What the engine is given, so that it can run in virtual time from a seed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from stoker.cloud import Cloud
from stoker.model.clock import Clock
from stoker.model.guests import Config
from stoker.model.limits import Limits
from stoker.template import Budget


@dataclass(frozen=True, slots=True)
class World:
    cloud: Cloud
    clock: Clock
    random: Random
    limits: Limits
    find_config: Callable[[str], Config | None] = lambda _: None
    """Among the project's software configs."""
    public_url: str | None = None
    """Where guests reach whoever takes their signals."""
    deadline: float | None = None
    """Of the operation."""
    budget: Budget = field(init=False)
    """For the texts that types put together in the operation."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "budget", Budget(self.limits))
