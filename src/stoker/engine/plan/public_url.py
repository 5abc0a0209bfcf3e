"""The steps of a plan that give out Stoker's address, and the problems if it has no public URL."""

from collections.abc import Iterator

from stoker.engine.converge.tree import Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.old_copies import OldCopies
from stoker.model.errors import InputError, Problem, listed
from stoker.model.paths import tree_order
from stoker.model.records import Verb
from stoker.model.sites import HOME
from stoker.resources.base import Properties, ResourceType
from stoker.resources.registry import find_type, kind_of
from stoker.resources.roles import Callback


def callbacks(tree: Tree, old: OldCopies) -> dict[str, Callback]:
    """By path. Where a path has several steps, one that needs an answer counts."""
    found: dict[str, Callback] = {}
    for path, callback in _callbacks(tree, old):
        if callback is not Callback.NONE and found.get(path) is not Callback.NEEDED:
            found[path] = callback
    return found


def without_address(plan: ExecutionPlan) -> list[Problem]:
    """The warnings. Raises `InputError` if a step would wait for ever."""
    hint = "Give --public-url, with an address at which they reach this machine."
    if needed := [path for path, callback in plan.callbacks.items() if callback is Callback.NEEDED]:
        raise InputError(Problem(f"guests must call back for {_listed(needed)}, and have no address", hint=hint))
    paths = list(plan.callbacks)
    return [Problem(f"nothing will be able to call back for {_listed(paths)}", hint=hint)] if paths else []


def _callbacks(tree: Tree, old: OldCopies) -> Iterator[tuple[str, Callback]]:
    for node in tree.changing():
        path, kind, wanted = node.path, node.kind, node.wanted
        if wanted.external_id is None and not wanted.opaque:
            if node.is_new:
                yield path, _of(tree, kind, wanted.properties, Verb.CREATE)
            elif node.copy and kind.asks_again(wanted.properties, node.copy, set(node.decision.changed)):
                yield path, _of(tree, kind, wanted.properties, Verb.UPDATE)
    for copy in (tree.ledger.copies[key] for key in old.doomed):
        callback = _of(tree, kind_of(copy), copy.properties, Verb.DELETE) if copy.id else Callback.NONE
        if callback is not Callback.NONE and not old.is_retained(copy):
            yield copy.path, callback


def _of(tree: Tree, kind: ResourceType, properties: Properties, verb: Verb) -> Callback:
    peer = tree.peers(HOME)(through) if (through := kind.waits_through(properties, verb)) else None
    if peer and (other := find_type(peer[0])) and other.callback(peer[1], Verb.CREATE) is not Callback.NONE:
        return Callback.NEEDED
    return kind.callback(properties, verb)


def _listed(paths: list[str]) -> str:
    return listed(sorted(paths, key=tree_order))
