"""The dependencies that templates leave out, worked out from a plan's values across the whole tree."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from types import MappingProxyType

from msgspec.structs import replace

from stoker.engine.converge.tree import DecidedNode, Node, Tree
from stoker.engine.converge.values import reference_of
from stoker.engine.converge.walk_hints import Lookup, WalkHints
from stoker.engine.graph.cycles import without_cycles
from stoker.engine.graph.scheduler import Key
from stoker.engine.state.terms import names_of
from stoker.model.changes import Action
from stoker.model.paths import lineage
from stoker.model.records import Copy
from stoker.model.sites import Place, Site
from stoker.model.values import reveal


def infer(tree: Tree, edges: Mapping[Key, list[Key]], more: Iterable[tuple[str, str]] = ()) -> WalkHints:
    """Returns the tree's hints with each inferred dependency that closes no cycle."""
    hints = tree.hints
    nodes = [node for node in tree.decided() if node.kind.service or node.kind.borrows(node.wanted.properties)]
    offered = frozenset(lookup for node in nodes for lookup in _offers(node))
    links = _links(tree, nodes, offered) if offered else {}
    named = [(path, provider) for (path, _), provider in links.items()]
    kept = without_cycles(edges, [*named, *more, *awaited(tree, nodes, nodes)])
    inferred = {path: dict.fromkeys(others) for path, others in hints.inferred.items()}
    for path, other in kept:
        if other not in tree.nodes[str(path)].needs:
            inferred.setdefault(str(path), {})[str(other)] = None
    waiting = set(kept)
    links = {link: provider for link, provider in links.items() if (link[0], provider) in waiting}
    return replace(
        hints,
        inferred=MappingProxyType({path: tuple(others) for path, others in inferred.items()}),
        links=MappingProxyType({**hints.links, **links}),
        offered=hints.offered | offered,
    )


def misread_names(tree: Tree) -> bool:
    """Whether the walk resolved a name before it could know that the tree makes or replaces that object."""
    return any(
        tree.nodes[path].lookups[lookup] != reveal(reference_of(tree.nodes[provider]))
        for (path, lookup), provider in tree.hints.links.items()
    )


def awaited(tree: Tree, waiting: Iterable[DecidedNode], nodes: Iterable[DecidedNode]) -> Iterator[tuple[str, str]]:
    """Pairs of a waiting node's path, and the path of one of `nodes` that provides a fact which it awaits."""
    providers: defaultdict[Hashable, list[str]] = defaultdict(list)
    for node in nodes:
        for fact in node.kind.provides(node.wanted.properties, node.peers):
            providers[node.site.place, fact].append(node.path)
    for node in waiting if providers else ():
        for fact in node.kind.awaits(node.wanted.properties, node.peers):
            yield from ((node.path, it) for it in providers.get((node.site.place, fact), ()) if it != node.path)


def _links(tree: Tree, nodes: list[DecidedNode], offered: frozenset[Lookup]) -> dict[tuple[str, Lookup], str]:
    """Finds the names that mean a resource of the tree: the only one so named, in the nearest stack that has any."""
    offers: defaultdict[tuple[Place, str, Lookup], list[DecidedNode]] = defaultdict(list)
    for node in nodes:
        for lookup in _offers(node):
            for stack in (*lineage(node.stack.path), ""):
                offers[_place(node.site, lookup), stack, lookup].append(node)
    links = {}
    for node in nodes:
        for lookup in node.lookups.keys() & offered:
            place = _place(node.site, lookup)
            found = next(filter(None, (offers.get((place, it, lookup)) for it in (*lineage(node.stack.path), ""))), [])
            if len(found) == 1 and found[0] is not node and _follows(tree, node, lookup, found[0]):
                links[node.path, lookup] = found[0].path
    return links


def _place(site: Site, lookup: Lookup) -> Place:
    """Keystone's names hold in all of a cloud's regions."""
    return site.project, "" if lookup[0].startswith("keystone.") else site.region


def _offers(node: DecidedNode) -> set[Lookup]:
    wanted = node.wanted
    return set() if wanted.opaque or wanted.external_id is not None else names_of(node.kind, wanted.properties)


def _follows(tree: Tree, node: DecidedNode, lookup: Lookup, provider: Node) -> bool:
    """Whether the name now refers to the provider. An unchanged name keeps its id for as long as that object stays."""
    copy = node.copy
    if copy is None or tree.options.refresh_names or node.decision.action is Action.CREATE:
        return True
    pinned = copy.names.get(":".join(lookup))
    theirs = tree.ledger.with_id(pinned, node.site) if pinned else None
    if pinned is None or provider.path in copy.needs:
        return True
    return theirs is not None and (theirs.path == provider.path or _is_dropped(tree, theirs))


def _is_dropped(tree: Tree, copy: Copy) -> bool:
    return copy.path not in tree.nodes and copy.policy != "Retain" and not copy.external
