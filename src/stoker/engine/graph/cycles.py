"""Cycles and paths in graphs, where `edges[a]` lists what `a` waits for."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def cycles(edges: Mapping[K, Sequence[K]]) -> Iterator[list[K]]:
    """The groups of vertices that wait for each other: Tarjan's components, without recursion."""
    number: dict[K, int] = {}
    low: dict[K, int] = {}  # Holds only the vertices on the trail.
    trail: list[K] = []
    for start in edges:
        calls = [] if start in number else [(start, iter(edges[start]), 0)]
        while calls:
            vertex, onward, depth = calls[-1]
            if vertex not in number:
                number[vertex] = low[vertex] = len(number)
                trail.append(vertex)
            for other in onward:
                if other not in number:
                    calls.append((other, iter(edges.get(other, ())), len(trail)))
                    break
                if other in low:
                    low[vertex] = min(low[vertex], number[other])
            else:
                calls.pop()
                if low[vertex] < number[vertex]:
                    low[calls[-1][0]] = min(low[calls[-1][0]], low[vertex])
                    continue
                component, trail[depth:] = trail[depth:], []
                for member in component:
                    del low[member]
                if len(component) > 1 or vertex in edges.get(vertex, ()):
                    yield component


def without_cycles(firm: Mapping[K, Sequence[K]], optional: Iterable[tuple[K, K]]) -> list[tuple[K, K]]:
    """The optional edges that close no cycle. An earlier one wins over a later one."""
    candidates = list(dict.fromkeys(optional))
    if not candidates:
        return []
    edges = {vertex: list(after) for vertex, after in firm.items()}
    for vertex, other in candidates:
        edges.setdefault(vertex, []).append(other)
    component_of = {vertex: index for index, cycle in enumerate(cycles(edges)) for vertex in cycle}

    # Only an edge inside one component can close a cycle, so only those are searched.
    inside = {
        vertex: [o for o in firm.get(vertex, ()) if component_of.get(o) == component_of[vertex]]
        for vertex in component_of
    }
    kept = []
    for vertex, other in candidates:
        if vertex in component_of and component_of[vertex] == component_of.get(other):
            if vertex in reachable([other], inside.__getitem__):
                continue
            inside[vertex].append(other)
        kept.append((vertex, other))
    return kept


def reachable(
    starts: Iterable[T], onward: Callable[[T], Iterable[T]], key: Callable[[T], Hashable] = lambda vertex: vertex
) -> Iterator[T]:
    """The starts and all that they lead to, each once. `key` identifies a vertex that cannot be hashed."""
    pending = list(starts)
    seen = set(map(key, pending))
    yield from pending
    while pending:
        for other in onward(pending.pop()):
            if key(other) not in seen:
                seen.add(key(other))
                pending.append(other)
                yield other
