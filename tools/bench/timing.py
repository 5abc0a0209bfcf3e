"""Times steps, and compares the times."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

Seconds = dict[str, float]
"""By step."""


class Figure(NamedTuple):
    """One of Stoker's measures beside a peer's."""

    suite: str
    work: str
    step: str
    ours: float
    theirs: float
    at_least: float = 0
    """How many times Stoker is to be faster."""
    at_most: float = 0
    """Or how many times the peer's measure it may come to."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.at_most else self.theirs / self.ours

    @property
    def holds(self) -> bool:
        return self.ratio <= self.at_most if self.at_most else self.ratio >= self.at_least


def timed(steps: Mapping[str, Callable[[], object]]) -> Seconds:
    seconds = {}
    for name, step in steps.items():
        began = time.perf_counter()
        step()
        seconds[name] = time.perf_counter() - began
    return seconds


def in_turns(rounds: int, *runs: Callable[[], Seconds]) -> list[Seconds]:
    """The median of each. They take turns, since a machine's speed drifts."""
    results = [[run() for run in runs] for _ in range(rounds)]
    return [medians(own) for own in zip(*results, strict=True)]


def medians(runs: Sequence[Seconds]) -> Seconds:
    return {step: median(run[step] for run in runs) for step in runs[0]}
