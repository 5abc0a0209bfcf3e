"""Checks the properties that name other resources of the same stack."""

from collections.abc import Iterator

from stoker.engine.converge.tree import DecidedNode
from stoker.model.errors import Problem, suggest


def bad_siblings(node: DecidedNode) -> Iterator[Problem]:
    for it in node.kind.siblings(node.wanted.properties):
        subject, other = f"property '{'.'.join(map(str, it.at))}'", node.stack.nodes.get(it.name)
        if it.name not in (names := node.stack.names):
            hint = "" if it.at[0] in node.wanted.secrets else suggest(it.name, names)
            yield node.located(Problem(f"{subject} names no resource of this stack", hint=hint), "properties", *it.at)
        elif it.kind and other and other.kind and other.kind.name != it.kind:
            yield node.located(Problem(f"{subject} must name an {it.kind}"), "properties", *it.at)
