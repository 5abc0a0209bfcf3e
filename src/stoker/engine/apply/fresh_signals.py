"""Records how many fresh signals a heal waits for. `plan/heal_signals.py` works that out."""

from stoker.engine.converge.tree import Node
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.heal_signals import carried_over
from stoker.engine.state.ledger import Ledger
from stoker.model.changes import Action
from stoker.resources.roles import FRESH_SIGNALS


def lower_expectation(node: Node, plan: ExecutionPlan) -> None:
    """Called before a wait. A server that the plan was to replace may have been kept, and will not signal again."""
    tree, copy = node.stack.tree, node.copy
    fresh = copy.data.get(FRESH_SIGNALS) if copy else None
    if not (copy and fresh and node.kind and (awaited := node.kind.awaited_signals(copy.properties))):
        return
    handle, count = awaited
    reporters = [tree.nodes.get(path) for path in {user.path for user in tree.ledger.users(handle)}]
    final = [it.copy for it in reporters if it and it.copy and it.copy.ready and _is_final(it, plan)]
    if final and len(final) == len(reporters):
        due = carried_over(tree.ledger, copy, handle, final, count / len(final))
        if due < fresh["count"]:
            tree.ledger.amend(copy.key, data={**copy.data, FRESH_SIGNALS: {**fresh, "count": due}})


def _is_final(node: Node, plan: ExecutionPlan) -> bool:
    """Whether this apply will make no further copy of it."""
    planned = plan.changes.get(node.path)
    return node.done or (planned is not None and planned.action in (Action.KEEP, Action.UPDATE))


def record_expectations(ledger: Ledger, plan: ExecutionPlan, now: float) -> None:
    """Before the first step, so that a heal that is cut short still waits when it is resumed."""
    for key, expected in plan.hints.expected.items():
        ledger.put(expected.intent)
        data = ledger.copies[key].data
        fresh = data.get(FRESH_SIGNALS) or {"since": now}
        ledger.amend(key, data={**data, FRESH_SIGNALS: {**fresh, "count": expected.count}})
