"""Counts what aliases and functions expand to, before the memory is spent."""

from collections import defaultdict
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from stoker.model.errors import InputError, Problem
from stoker.model.limits import Limits
from stoker.model.values import Secret, Value

_SEARCHED_PER_BYTE = 64
"""A search leaves nothing behind, so it costs far less than a copy."""

_Level: TypeAlias = dict[int, list[Value]]
"""The parts of a value at one depth, by how often each occurs."""


class Cost(NamedTuple):
    nodes: int = 0
    size: int = 0


class TooLarge(InputError):
    """The input is past a limit, so no more of it is looked at."""


class Unparsed(InputError):
    """A file is faulty, and has cost so much to read."""

    def __init__(self, cause: InputError, expanded: Cost) -> None:
        super().__init__(*cause.problems)
        self.expanded = expanded


class Overspent(Exception):
    def __init__(self, limit: str) -> None:
        self.limit = limit


class Budget(Struct):
    limits: Limits
    nodes: int = 0
    size: int = 0
    whole: "Budget | None" = None
    """One that pays as well."""
    refusal: tuple[Problem, ...] = ()
    """What was said when it ran out."""

    @property
    def cost(self) -> Cost:
        return Cost(self.nodes, self.size)

    def refund(self, cost: Cost) -> None:
        self.nodes -= cost.nodes
        self.size -= cost.size

    def spend_on_search(self, text: str, *, times: int) -> None:
        self.spend(size=len(text) * times // _SEARCHED_PER_BYTE)

    def spend(self, nodes: int = 0, size: int = 0) -> None:
        self.nodes += nodes
        self.size += size
        if self.whole:
            self.whole.spend(nodes, size)
        if self.nodes > self.limits.max_expanded_nodes:
            raise Overspent("max_expanded_nodes")
        if self.size > self.limits.max_expanded_bytes:
            raise Overspent("max_expanded_bytes")

    def spend_on(self, value: Value, *, times: int = 1, depth: int = 0) -> None:
        """Pays for copies of a value, counting a shared part each time that it occurs."""
        plain = value.value if isinstance(value, Secret) else value
        if isinstance(plain, str) and depth <= self.limits.max_yaml_depth:
            self.spend(times, size_of(plain) * times)
            return
        self.spend(nodes=times)
        level: _Level = {times: [value]}
        while level:
            if depth > self.limits.max_yaml_depth:
                raise Overspent("max_yaml_depth")
            level = self._below(level)
            depth += 1

    def _below(self, level: _Level) -> _Level:
        """A container that a level holds many times is opened once."""
        containers: dict[int, dict[str, Value] | list[Value]] = {}
        counts: dict[int, int] = {}
        nodes = size = 0
        for times, parts in level.items():
            for part in parts:
                while isinstance(part, Secret):
                    part = part.value
                if isinstance(part, str) and part.isascii():
                    size += len(part) * times
                elif isinstance(part, str):  # At once, since it takes time to measure.
                    self.spend(size=size_of(part) * times)
                elif isinstance(part, (dict, list)) and part:
                    containers[key := id(part)] = part
                    counts[key] = counts.get(key, 0) + times
                elif isinstance(part, int):
                    size += part.bit_length() // 3 * times
        below: _Level = defaultdict(list)
        for container, times in zip(containers.values(), counts.values(), strict=True):
            nodes += len(container) * times
            if isinstance(container, dict):
                size += sum(map(len, container)) * times
            below[times] += container.values() if isinstance(container, dict) else container
        self.spend(nodes, size)
        return below


def size_of(text: str) -> int:
    """In UTF-8."""
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))
