"""Makes the records of new copies."""

from random import Random
from typing import Any

from stoker.engine.converge.tree import Node
from stoker.model.records import Copy, Spared
from stoker.resources.heat.none import None_

_LONGEST_NAME = 255
_KEY_LENGTH = 24
_BASE32 = b"abcdefghijklmnopqrstuvwxyz234567" * 8
"""A letter for each byte."""


def new_key(random: Random) -> str:
    return random.randbytes(_KEY_LENGTH).translate(_BASE32).decode()


def physical_name(stack_name: str, name: str, key: str) -> str:
    """Heat's default name, whose last part here comes from the copy's token."""
    full = f"{stack_name}-{name}-{key[:12]}"
    return full if len(full) <= _LONGEST_NAME else f"{full[:2]}-{full[3 - _LONGEST_NAME :]}"


def definition_of(node: Node) -> dict[str, Any]:
    """The fields of a copy that the template decides."""
    wanted = node.wanted
    assert wanted
    return {
        "type": node.definition.type,
        "properties": wanted.properties,
        "secrets": wanted.secrets,
        "names": wanted.names,
        "uses": wanted.uses,
        "metadata": wanted.metadata,
        "policy": wanted.policy,
        "needs": node.needs,
        "spared": Spared.CHANGE if node.decision and node.decision.defers_harm else Spared.NO,
        "hooks": node.hooks and tuple(hook for hook in node.hooks if hook.endswith("delete")),
    }


def new_copy(node: Node, **fields: Any) -> Copy:
    assert node.kind
    return _made(node, kind=node.kind.name, **definition_of(node) | fields)


def empty_copy(node: Node) -> Copy:
    """A placeholder that holds the error of a resource whose definition could not be evaluated."""
    return _made(node, kind=None_.name, type=node.definition.type, needs=node.needs)


def _made(node: Node, **fields: Any) -> Copy:
    tree, stack_name = node.stack.tree, node.stack.name()
    stack_name = stack_name if isinstance(stack_name, str) else tree.ledger.root.name
    key, now = new_key(tree.world.random), tree.world.clock.now()
    own = {"stack": node.stack.recorded_id, "physical_name": physical_name(stack_name, node.definition.name, key)}
    given: dict[str, Any] = {**own, **fields}
    serial, epoch = tree.ledger.next_serial(), tree.ledger.root.epoch
    return Copy(key=key, path=node.path, serial=serial, epoch=epoch, created=now, updated=now, **given)
