"""Makes the records of new copies."""

from typing import Any

from stoker.engine.converge.tree import DecidedNode, Node
from stoker.model.ids import new_key, physical_name
from stoker.model.records import Copy, Spared
from stoker.resources.heat.none import None_


def definition_of(node: DecidedNode) -> dict[str, Any]:
    """The fields of a copy that the template decides."""
    wanted = node.wanted
    return {
        "type": node.definition.type,
        "site": node.site,
        "properties": wanted.properties,
        "secrets": wanted.secrets,
        "names": wanted.names,
        "uses": wanted.uses,
        "metadata": wanted.metadata,
        "policy": wanted.policy,
        "needs": node.needs,
        "spared": Spared.CHANGE if node.decision.defers_harm else Spared.NO,
        "hooks": node.hooks and tuple(hook for hook in node.hooks if hook.endswith("delete")),
    }


def new_copy(node: DecidedNode, **fields: Any) -> Copy:
    return _made(node, kind=node.kind.name, **definition_of(node) | fields)


def empty_copy(node: Node) -> Copy:
    """A placeholder that holds the error of a resource whose definition could not be evaluated."""
    return _made(node, kind=None_.name, type=node.definition.type, needs=node.needs, site=node.stack.site)


def _made(node: Node, **fields: Any) -> Copy:
    tree, stack_name = node.stack.tree, node.stack.name()
    stack_name = stack_name if isinstance(stack_name, str) else tree.ledger.root.name
    key, now = new_key(tree.world.random), tree.world.clock.now()
    own = {"stack": node.stack.recorded_id, "physical_name": physical_name(stack_name, node.definition.name, key)}
    given: dict[str, Any] = {**own, **fields}
    serial, epoch = tree.ledger.next_serial(), tree.ledger.root.epoch
    return Copy(key=key, path=node.path, serial=serial, epoch=epoch, created=now, updated=now, **given)
