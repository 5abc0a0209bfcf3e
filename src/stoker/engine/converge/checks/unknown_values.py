"""Refuses a step that needs a hidden parameter which an import could not recover."""

from stoker.engine.converge.tree import DecidedNode
from stoker.engine.graph.cycles import reachable
from stoker.model.changes import Action
from stoker.model.errors import Problem
from stoker.model.ids import looks_like_uuid
from stoker.model.placeholders import unknown_names
from stoker.model.records import Copy
from stoker.model.values import Secret, Value, parts
from stoker.resources.holder import HolderType
from stoker.resources.registry import is_holder, kind_of


def needed_values(node: DecidedNode) -> list[Problem]:
    tree, stack = node.stack.tree, node.stack
    is_idle = node.decision.action is Action.KEEP or isinstance(node.kind, HolderType)
    if is_idle or not tree.ledger.root.is_imported or tree.options.importing:
        return []
    own = [dict(node.wanted.properties), node.wanted.metadata]
    # A function that also reads what does not exist yet gives an unknown, in which no placeholder shows.
    unknown = (key for key, it in stack.parameters.items() if isinstance(it, Secret) and unknown_names(it))
    name, template = node.definition.name, stack.template
    read = [stack.parameters[it] for it in unknown if name in template.parameter_readers.get(it, ())]
    embedded = reachable(_configs(node, own), lambda it: _configs(node, dict(it.properties)), lambda it: it.key)
    return [
        Problem(
            f"{node.label} needs the hidden parameter '{name}', which Heat did not reveal at the import",
            node.location(),
            f"Give the value that it has now to an apply, with --parameter {name}=VALUE or in an environment.",
        )
        for name in sorted(unknown_names([own, read, *(dict(it.properties) for it in embedded)]))
    ]


def _configs(node: DecidedNode, value: Value) -> list[Copy]:
    """What it names by id and lives only in the state, as the config in a server's user data does."""
    named = (node.stack.tree.ledger.with_id(it) for it in parts(value) if isinstance(it, str) and looks_like_uuid(it))
    return [it for it in named if it and not kind_of(it).service and not is_holder(it)]
