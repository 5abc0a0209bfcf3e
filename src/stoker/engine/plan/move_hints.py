"""Notices that a plan deletes a resource and creates the same one elsewhere, where `stoker move` would keep it."""

import json
import re
import shlex
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from itertools import islice

from stoker.engine.converge.tree import DecidedNode, Tree, is_decided
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.model.changes import Action
from stoker.model.errors import Problem
from stoker.model.paths import lineage, parent
from stoker.model.records import Copy
from stoker.model.values import Value, may_equal
from stoker.resources.registry import is_holder

_CANDIDATES = 50
"""The most old copies that each new resource is compared with, which keeps the search linear."""


def suggested_moves(tree: Tree, plan: ExecutionPlan) -> Iterator[Problem]:
    going: defaultdict[Hashable, deque[Copy]] = defaultdict(deque)
    doomed = plan.removals.doomed
    for copy in tree.ledger.copies.values():
        if copy.key in doomed and copy.current and copy.path not in tree.nodes and not copy.external:
            going[_shape(copy.type if is_holder(copy) else copy.kind, copy.properties)].append(copy)
    moved: set[str] = set()
    for path, change in plan.changes.items() if going else ():
        node = tree.nodes.get(path)
        if not is_decided(node) or node.recorded or change.action is not Action.CREATE:
            continue
        if change.temporary or not moved.isdisjoint(lineage(path)):
            continue
        alike = going[_shape(change.type if change.holder else node.kind.name, node.wanted.properties)]
        free = (it for it in islice(alike, _CANDIDATES) if moved.isdisjoint(lineage(it.path)))
        if old := next((it for it in free if _is_alike(node, it)), None):
            alike.remove(old)
            moved |= {path, old.path}
            command = shlex.join(["stoker", "move", tree.ledger.root.name, old.path, path])
            hint = f"have a --moves file list {{from: {_in_yaml(old.path)}, to: {_in_yaml(path)}}}. Or run: {command}"
            yield Problem(f"{old.path} is deleted, and its twin {path} is created", hint=f"To keep it: {hint}")


def _in_yaml(path: str) -> str:
    return path if re.fullmatch(r"[A-Za-z_][\w./-]*", path) else json.dumps(path, ensure_ascii=False)


def _shape(kind: str, properties: Mapping[str, Value]) -> Hashable:
    return kind, frozenset(properties)


def _is_alike(node: DecidedNode, copy: Copy) -> bool:
    is_fellow_member = node.group is not None and parent(copy.path) == node.stack.path  # Its removal was asked for.
    # What is unknown may come from another resource that has moved.
    return not is_fellow_member and may_equal(dict(node.wanted.properties), dict(copy.properties))
