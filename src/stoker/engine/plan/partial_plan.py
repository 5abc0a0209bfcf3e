"""What lets a plan visit only a part of the tree, and still equal the plan that visits all of it."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from stoker.engine.converge.tree import Tree
from stoker.engine.converge.walk_hints import Lookup
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options, Update
from stoker.engine.state.terms import fact_term, name_term
from stoker.model.changes import Action
from stoker.model.errors import Problem
from stoker.model.records import Copy, Root
from stoker.resources.registry import kind_of
from stoker.template import Bundle


def can_be_partial(ledger: Ledger, bundle: Bundle | None, options: Options) -> bool:
    """An update of nested stacks can. One of the root can if it changes nothing but parameters."""
    if options.visits_all or bundle is None or options.excluded or ledger.root.expanded is None:
        return False
    if not options.scope.is_whole:
        return True
    root, settled = ledger.root, options.settled
    if not (settled and root.followed_input and root.followed_input == root.settled_input) or root.rearranged:
        return False
    is_plain = isinstance(options.mode, Update) and not (options.observing or options.refresh_names)
    has_settings = options.delete_first or bundle.environment.registry.own.sections  # Hooks and restricted actions.
    return is_plain and not has_settings and replace(bundle.input, parameters={}) == replace(settled, parameters={})


def follows_its_input(root: Root) -> bool:
    return root.followed_input is not None and root.followed_input == root.input and not root.rearranged


def neighbours(tree: Tree, missed: Iterable[Lookup]) -> set[str]:
    """The paths of the resources that a plan must know of, though no template that it has evaluated reads them."""
    ledger, terms, copies = tree.ledger, set(map(name_term, missed)), list[Copy]()
    for node in [it for it in tree.decided() if not it.frozen]:
        properties = node.wanted.properties
        if node.kind.service or node.kind.borrows(properties):
            terms.update(map(name_term, node.lookups), map(fact_term, node.kind.awaits(properties, node.peers)))
        if node.decision.action is not Action.KEEP:
            copies += (copy for used in node.wanted.uses for copy in ledger.all_with_id(used, node.site))
    for doomed in tree.unchosen():
        if doomed.id and kind_of(doomed).service:
            copies += (*ledger.users_of(doomed), *ledger.all_with_id(doomed.id, doomed.site))
    return {copy.path for copy in (*copies, *ledger.with_terms(terms))} - tree.nodes.keys()


def may_affect_others(tree: Tree) -> bool:
    """After a walk: whether something that it leaves alone uses an object that changes, or may await it."""
    if not (tree.visitor and (tree.hints.is_of_parameters or tree.options.is_partial)):
        return False
    changing, doomed = list(tree.changing()), tree.unchosen()
    provided = (it.kind.provides(it.wanted.properties, it.peers) for it in changing)
    owned = (it for it in doomed if it.ready and not it.external)
    withdrawn = (kind_of(it).provides(it.properties, tree.peers(it.site)) for it in owned)
    if any(list(facts) for facts in (*provided, *withdrawn)):
        return True
    copies = [*doomed, *(it.copy for it in changing if it.copy)]
    return not all(tree.visitor.includes(user.path) for copy in copies for user in tree.ledger.users_of(copy))


def is_held_up_by_skipped(tree: Tree, plan: ExecutionPlan) -> bool:
    """Whether a skipped resource may have to make way, or be made again."""
    removals = plan.removals
    holders = (
        key for found in (removals.before_write, removals.before_delete) for it in found.values() for key, _ in it
    )
    is_in_the_way = any(tree.hints.is_skipped(tree.ledger.copies[key].path) for key in holders)
    return bool(tree.hints.is_of_parameters and (is_in_the_way or plan.shortfalls or removals.taken_along))


def too_many_resources(tree: Tree) -> Iterator[Problem]:
    """The walk counts only what it visits."""
    limits, new = tree.world.limits, sum(it.recorded is None and not it.open for it in tree.changing())
    if tree.hints.on_demand and new and tree.ledger.count() + new - len(tree.unchosen()) > limits.max_resources:
        yield limits.exceeded("max_resources", "the tree of stacks", tree.stacks[""].template.position.location)


def within_limits(tree: Tree) -> tuple[int, int] | None:
    """The most that the whole tree's values may count now. None if only a whole plan can tell that they fit."""
    limits, (nodes, size) = tree.world.limits, tree.ledger.root.expanded or (0, 0)
    nodes, size = nodes + tree.budget.nodes, size + tree.budget.size
    return (nodes, size) if nodes <= limits.max_expanded_nodes and size <= limits.max_expanded_bytes else None
