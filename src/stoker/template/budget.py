"""Counts what aliases and functions expand to, before the memory is spent."""

from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from stoker.model.errors import InputError, Problem
from stoker.model.limits import Limits
from stoker.model.shared import LARGE, SHARED, once
from stoker.model.values import Secret, Value

_SEARCHED_PER_BYTE = 64
"""A search leaves nothing behind, so it costs far less than a copy."""

_REPEATED_TEXT, _REPEATED_ITEMS = 32, 256
"""How much less a repeat costs. It is not free, since a request to the cloud or a preview spells it out."""

_LEVELS_SEARCHED, _WIDEST_SEARCHED = 3, 100
"""Enough for a group's definition, its members' properties, and a map among those."""

_Level: TypeAlias = dict[int, list[Value]]
"""The parts of a value at one depth, by how often each occurs."""


class Passing(Enum):
    """Which of the large values that a resource is given it keeps as they are, and makes nothing new of."""

    NOTHING = auto()
    TEXTS = auto()
    ALL = auto()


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
    paid: dict[int, Value] = {}
    """By their ids: the large values that it has paid for."""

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

    def spend_on_passed(self, value: Value, passing: Passing = Passing.ALL, *, times: int = 1, depth: int = 0) -> None:
        """Likewise for a value that is only passed on. Its large parts are kept once, so a repeat costs little."""
        paid, met = (self.whole or self).paid, self.paid if self.whole else {}

        def pay(part: Value) -> Value:
            is_kept = passing is Passing.ALL or (passing is Passing.TEXTS and isinstance(part, str))
            if not is_kept or id(part) in met:  # A record that has it twice spells it out.
                return part
            is_repeat = id(part) in paid
            met[id(part)] = paid[id(part)] = part
            if is_repeat and isinstance(part, str):
                self.spend(size=len(part) * times // _REPEATED_TEXT)
            elif is_repeat:
                self.spend(*(it * times // _REPEATED_ITEMS for it in once(_cost_of, part, self.limits)))
            return None if is_repeat else part

        self.spend_on(_with_large(value, pay, _LEVELS_SEARCHED), times=times, depth=depth)

    def count_as_paid(self, value: Value) -> None:
        """For its large parts."""
        _with_large(value, lambda part: self.paid.setdefault(id(part), part), _LEVELS_SEARCHED)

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


def _with_large(value: Value, change: Callable[[Value], Value], levels: int) -> Value:
    """Changes the large texts, and the shared lists and maps, that are near the top of the value."""
    plain = value.value if isinstance(value, Secret) and isinstance(value.value, str) else value
    if type(plain) in SHARED or (type(plain) is str and len(plain) >= LARGE):
        return change(plain)
    if levels and type(value) is dict and len(value) <= _WIDEST_SEARCHED:
        return {key: _with_large(item, change, levels - 1) for key, item in value.items()}
    return value


def _cost_of(value: Value, limits: Limits) -> Cost:
    (budget := Budget(limits)).spend_on(value)
    return budget.cost
