"""A heal is not over until a server that it has made again reports, as the first one did."""

import math

from stoker.engine.converge.tree import Node, Tree
from stoker.engine.converge.walk_hints import ExpectedSignals
from stoker.engine.state.ledger import Ledger
from stoker.model.records import Copy, Intent, Verb
from stoker.resources.roles import FRESH_SIGNALS


def expect_signals(tree: Tree) -> dict[str, ExpectedSignals]:
    """By key: the wait conditions that must wait again."""
    ledger, expected = tree.ledger, {}
    for node in tree.decided():
        if (copy := node.copy) and copy.ready and (awaited := node.kind.awaited_signals(copy.properties)):
            handle, count = awaited
            paths = {user.path for user in ledger.users(handle) if user.ready and user.path in tree.nodes}
            # One whose create is only resumed may have reported already.
            if new := sorted(path for path in paths if tree.nodes[path].is_new and not _is_begun(tree.nodes[path])):
                each = count / len(paths)
                others = [it for path in paths.difference(new) if (it := tree.nodes[path].copy)]
                share = math.ceil(each * len(new))
                note = f"it waits for {share} fresh signal{'s' * (share > 1)} <- {new[0]} is made again"
                earlier = ledger.intents.get(copy.key, Intent(copy.key, Verb.UPDATE))
                intent = Intent(copy.key, Verb.UPDATE, (*earlier.changed, FRESH_SIGNALS), note)
                expected[copy.key] = ExpectedSignals(share + carried_over(ledger, copy, handle, others, each), intent)
    return expected


def _is_begun(node: Node) -> bool:
    return bool(node.decision and node.decision.reuses)


def carried_over(ledger: Ledger, condition: Copy, handle: str, others: list[Copy], each: float) -> int:
    """How many signals an unfinished heal still counts on: those received, and those due from `others`."""
    if not ((fresh := condition.data.get(FRESH_SIGNALS)) and (held := ledger.with_id(handle))):
        return 0
    times = [it.time for it in ledger.signals_of(held) if it.time >= fresh["since"] and not it.failed]
    made = [other.created for other in others if other.created >= fresh["since"]]
    # A signal does not name its sender, so any that came after one of them was made may be that one's.
    earlier = sum(time < min(made, default=math.inf) for time in times)
    return max(len(times), earlier + math.ceil(each * len(made)))
