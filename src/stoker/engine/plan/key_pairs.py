"""Refuses a plan that would make something with a key pair which this user does not have.

The id of a key pair is its name, and each user has names of their own. So the record of a pair, or of a name that was
once resolved, does not show that Nova will find it for the user who applies the plan. By the time that Nova says so,
the old server may be deleted.
"""

from collections import defaultdict

from stoker.cloud import KEYPAIRS, Cloud, CloudError
from stoker.engine.converge.tree import DecidedNode, Node, Tree
from stoker.engine.state.options import Adopt
from stoker.model.changes import Action
from stoker.model.errors import Problem, listed
from stoker.model.sites import Place
from stoker.model.values import assume_unchanged
from stoker.resources.coercion import names_in

_LOOKUP = "nova.keypair"


async def unusable_key_pairs(tree: Tree) -> list[Problem]:
    if isinstance(tree.options.mode, Adopt):  # Nothing is made.
        return []
    users: defaultdict[tuple[Place, str], list[Node]] = defaultdict(list)
    pairs: dict[tuple[Place, str], DecidedNode] = {}
    for node in tree.decided():
        if node.kind.lookup == _LOOKUP:
            if isinstance(name := node.wanted.external_id or node.wanted.properties.get("name"), str):
                pairs[node.site.place, name] = node
        elif _is_made(node) and (node.recorded or not node.open) and node.site.is_known:
            for name in _key_pairs_of(node):
                users[node.site.place, name].append(node)
    problems = []
    for (place, name), nodes in users.items():
        pair, cloud = pairs.get((place, name)), nodes[0].cloud
        if not (pair and (_is_made(pair) or _is_restored(pair))) and (why := await _why_unusable(cloud, name, pair)):
            hint = "Run this as the user who has the key pair, or add its public key to your own under that name."
            message = f"{listed([it.path for it in nodes])} cannot be made with the key pair '{name}': {why}"
            problems.append(Problem(message, nodes[0].location(), hint))
    return problems


def _is_made(node: DecidedNode) -> bool:
    """Whether the apply will ask the cloud for a new object."""
    is_new = node.decision.action in (Action.CREATE, Action.REPLACE) and not (node.copy and node.copy.id)
    return is_new and bool(node.kind.service) and node.wanted.external_id is None


def _is_restored(pair: Node) -> bool:
    return pair.recorded is not None and pair.recorded.seen.restorable and not pair.frozen


def _key_pairs_of(node: DecidedNode) -> list[str]:
    """A name that is not known yet may turn out to be the one that the old copy has."""
    properties = node.wanted.properties
    if node.recorded:
        old = node.recorded.copy.properties
        properties = old if node.wanted.opaque else assume_unchanged(properties, old)
    return [name for kind, name in names_in(node.kind.referring(properties), properties) if kind == _LOOKUP and name]


async def _why_unusable(cloud: Cloud, name: str, pair: Node | None) -> str:
    """`pair` is the tree's own resource of that name, whose public key is the one that the template means."""
    try:
        found = await cloud.read(KEYPAIRS, name)
    except CloudError as error:
        return f"Nova did not show it: {error}"
    if not found:
        return "this user has none of that name, and Nova lets nobody use another user's"
    meant = pair.copy.attributes.get("public_key") if pair and pair.copy else None
    if pair and meant and meant.strip() != found["public_key"].strip():
        return f"this user's key pair of that name has another key than {pair.path}"
    return ""
