"""What else Heat might change in an update that only sets deletion policies.

Such an update evaluates every property again, in every stack below too. Heat's own preview cannot tell the outcome,
since it takes every reference for a change. So Stoker evaluates the properties, with the objects as they are now, and
compares them with those that Heat last stored, which its events show.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.engine.converge.tree import Node
from stoker.engine.plan.planner import wanted_tree
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.observe import observe
from stoker.engine.state.status import shown_copies
from stoker.engine.state.world import World
from stoker.from_heat.heat_stacks import LiveStack
from stoker.from_heat.history import StackHistory
from stoker.from_heat.obstacles import setting
from stoker.model.errors import listed
from stoker.model.paths import join
from stoker.model.records import Copy, Health
from stoker.model.waiting import all_of
from stoker.resources.as_made import changed_since
from stoker.resources.registry import is_holder, kind_of
from stoker.template import Bundle

_WRITTEN_BY_EVERY_UPDATE = frozenset(
    (
        "OS::Cinder::Quota",
        "OS::Glance::WebImage",
        "OS::Mistral::ExternalResource",
        "OS::Neutron::ExtraRouteSet",
        "OS::Neutron::Quota",
        "OS::Nova::Quota",
        "OS::Octavia::Quota",
        "OS::Zaqar::MistralTrigger",
        "OS::Zaqar::Subscription",
        "OS::Zun::Container",
    )
)
_SIZES = {
    "OS::Heat::AutoScalingGroup": ("desired_capacity", "min_size"),
    "AWS::AutoScaling::AutoScalingGroup": ("DesiredCapacity", "MinSize"),
    "OS::Heat::InstanceGroup": ("Size",),
}
"""The properties that give a group its size. The first one that is set counts."""
DEPLOYMENTS = ("OS::Heat::SoftwareDeployment", "OS::Heat::StructuredDeployment")


async def side_effects(world: World, ledger: Ledger, bundle: Bundle, stacks: Sequence[LiveStack]) -> list[str]:
    """One sentence for each side effect. If there is none, the update changes only the deletion policies."""
    copies = shown_copies(ledger)
    if found := list(_differences(copies, stacks)):
        return found
    paths = {join(stack.path, name) for stack in stacks for name in stack.resources}
    found = [it for stack in stacks for it in _by_definition(ledger, copies, stack)]
    objects = [copy for path, copy in copies.items() if path in paths and kind_of(copy).service]
    as_they_are = dict(ledger.copies)
    for copy, seen in zip(objects, await all_of(observe(world, ledger, it) for it in objects), strict=True):
        if seen.health is not Health.HEALTHY:
            found.append(f"{copy.path} is {seen.health}, and Heat might mend it or make it again")
        as_they_are[copy.key] = replace(copy, attributes={**copy.attributes, **seen.attributes})
    if found:
        return found
    tree = await wanted_tree(world, Ledger(ledger.root, [*as_they_are.values(), *ledger.outlines.values()]), bundle)
    changes = await all_of(_by_properties(world.cloud, copies, tree.nodes, stack) for stack in stacks)
    return [it for each in changes for it in each]


def _differences(copies: Mapping[str, Copy], stacks: Sequence[LiveStack]) -> Iterator[str]:
    """Stoker can predict Heat's update only while both have the same resources."""
    live = {stack.id for stack in stacks}
    theirs = {join(stack.path, name): it for stack in stacks for name, it in stack.resources.items()}
    for path in sorted(theirs.keys() | {path for path, copy in copies.items() if copy.stack in live}):
        copy, resource = copies.get(path), theirs.get(path)
        if not copy or not resource or (resource["physical_resource_id"] or copy.id) != copy.id:
            yield f"{path} is no longer the same in Heat and in Stoker"
        elif is_holder(copy) and copy.id not in live:
            yield f"the nested stack {path} is gone from Heat, which would make it again"


def _by_definition(ledger: Ledger, copies: Mapping[str, Copy], stack: LiveStack) -> Iterator[str]:
    for name, resource in stack.resources.items():
        copy, status = copies[join(stack.path, name)], resource["resource_status"]
        if not status.endswith("COMPLETE") or status.startswith(("INIT", "DELETE", "SUSPEND")):
            yield f"{copy.path} is {status}, and Heat might replace it"
        if setting(stack, name, "hooks") & {"pre-update", "post-update"}:
            yield f"{copy.path} has an update hook, at which Heat would stop"
        if "update" in setting(stack, name, "restricted_actions"):
            yield f"{copy.path} has update among its restricted actions"
        if not copy.external and (effect := _of_any_update(ledger, copy)):
            yield f"{copy.path} {effect}"
    if stack.parent and (holder := copies.get(stack.path)) and holder.kind in _SIZES:
        declared = next((holder.properties[it] for it in _SIZES[holder.kind] if holder.properties.get(it)), 0)
        if len(stack.resources) != declared:
            yield f"{holder.path} was scaled to {len(stack.resources)}, and Heat might take it back to {declared}"


def _of_any_update(ledger: Ledger, copy: Copy) -> str | None:
    if copy.properties.get("replacement_policy") == "REPLACE_ALWAYS":
        return "has the replacement_policy REPLACE_ALWAYS"
    if copy.kind == "OS::Heat::UpdateWaitConditionHandle":
        return "is replaced by every update"
    if copy.kind in _WRITTEN_BY_EVERY_UPDATE:
        return "is written to by every update"
    if copy.kind in DEPLOYMENTS:
        if not (config := ledger.with_id(str(copy.properties.get("config")))) and copy.properties.get("config"):
            return "has a config from outside the stack, which might run again"
        is_component = config and config.kind == "OS::Heat::SoftwareComponent"
        parts = config.properties["configs"] if config and is_component else [copy.properties]
        if any("UPDATE" in part.get("actions", ("UPDATE",)) for part in parts):
            return "would run again on its server, since UPDATE is among its actions"
    return None


async def _by_properties(
    cloud: Cloud, copies: Mapping[str, Copy], nodes: Mapping[str, Node], stack: LiveStack
) -> list[str]:
    history = StackHistory(cloud, stack.address)

    async def change(name: str) -> str | None:
        copy = copies[join(stack.path, name)]
        if is_holder(copy) or copy.external or kind_of(copy).free_form:
            return None
        if (stored := await history.properties(name)) is None:
            return f"Heat has dropped the event that shows the properties of {copy.path}"
        wanted = node.wanted if (node := nodes.get(copy.path)) else None
        changed = changed_since(kind_of(copy), stored, wanted.marked, wanted.properties) if wanted else ["definition"]
        return f"{copy.path} would get another {listed(changed)} than Heat last gave it" if changed else None

    return [it for it in await all_of(map(change, stack.resources)) if it]
