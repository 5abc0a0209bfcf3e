"""OS::Nova::Server: what its properties mean. The work is done in the modules beside this one."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import Cloud
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Unknown, Value, identical, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.guests import polling, swift_metadata
from stoker.resources.guests.reporting import handles_in
from stoker.resources.nova import (
    adoption,
    attributes,
    declaration,
    disks,
    health,
    images,
    labels,
    lifecycle,
    networks,
    placement,
    port_claims,
    power,
    updates,
    user_data,
    wiring,
)
from stoker.resources.nova.existing import servers
from stoker.resources.nova.usage import usage
from stoker.resources.roles import Callback, Obstacle, Part
from stoker.resources.schema import Attribute, Flaw, Update
from stoker.resources.swift.calls import SERVICE as SWIFT


class Server(ResourceType):
    """A virtual machine."""

    name = "OS::Nova::Server"
    properties = declaration.PROPERTIES
    attributes = declaration.ATTRIBUTES
    service = "compute"
    microversion = lifecycle.OLDEST_MICROVERSION
    lookup = "nova.server"
    loss = Disruption.DATA_LOSS
    can_be_kept = True
    replace_if_broken = True
    snapshots = True
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return [*disks.flaws(properties), *networks.flaws(properties), *user_data.flaws(properties)]

    def unsupported(self, properties: Properties) -> Iterator[Flaw]:
        if properties.get("reservation_id"):
            yield Flaw(("reservation_id",), "property 'reservation_id' is not supported", "Remove it: Nova takes none.")

    def borrows(self, properties: Properties) -> str | None:
        return SWIFT if user_data.polls_swift(properties) else None

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        return await disks.settle(cloud, await wiring.settle(cloud, wanted, copy, peers), copy)

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        user_data.vet(wanted, metadata, copy, peers)

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        new, old = wanted.get(name), copy.properties.get(name)
        if name == disks.SHARED or (name == "user_data" and wanted["user_data_update_policy"] == "IGNORE"):
            return True
        if name == "networks":
            return networks.same(wanted, copy)
        if name in disks.SPELLINGS:
            return disks.same(wanted, copy.properties)
        if name == "metadata":
            return labels.same_metadata(new, old or {})
        if name in ("tags", "security_groups"):
            return is_known(new) and set(new or ()) == set(old or ())
        return identical(new or None, old or None)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "networks":
            return Update.IN_PLACE, Disruption.RESTART if networks.interrupts(wanted, copy) else Disruption.NONE
        policy = wanted.get(f"{name}_update_policy")
        # A rebuild leaves a boot volume as it is, so the guest would see neither a new image nor new user data.
        cannot_rebuild = name in ("image", "user_data") and disks.boots_from_volume(copy.properties)
        update, disruption = super().rule(name, wanted, copy)
        replaces = policy == "REPLACE" or isinstance(policy, Unknown) or cannot_rebuild
        return Update.REPLACE if replaces else update, disruption

    def attribute(self, name: str, properties: Properties) -> Attribute | None:
        is_empty = name == "os_collect_config" and user_data.has_no_agent(properties)
        return declaration.NO_AGENT if is_empty else self.attributes.get(name)

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        handles = handles_in([metadata, *map(properties.get, ("user_data", "metadata", "personality"))], peers)
        return [*handles, group] if isinstance(group := self.host_pool(properties), str) else handles

    def foresee(self, wanted: Properties) -> Attributes:
        name = wanted.get("name")
        named = {"name": name} if name and is_known(name) else {}
        return named | ({"os_collect_config": {}} if user_data.has_no_agent(wanted) else {})

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        return await usage(cloud, properties)

    async def frees(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        return await usage(cloud, properties, freed=True)

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [("plugged", it["port"]) for it in networks.known_entries(wanted) if it.get("port")]

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        wired = (fact for entry in networks.known_entries(wanted) for fact in networks.awaits(entry, peers))
        return [*wired, *placement.awaits(wanted), *polling.awaits(wanted)]

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return [physical_id] if physical_id else ()

    def callback(self, properties: Properties, verb: str) -> Callback:
        polls_stoker = user_data.polls(properties) and not polling.by_swift(properties)
        return Callback.WANTED if verb == "CREATE" and polls_stoker else Callback.NONE

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        return user_data.metadata(copy)

    def claims(self, properties: Properties) -> Iterable[str]:
        held = (claim for entry in networks.known_entries(properties) for claim in networks.claims(entry))
        return [*held, *disks.claims(properties), *(polling.claims(properties) if user_data.polls(properties) else ())]

    def holdings(self, copy: Copy) -> Iterable[str]:
        return dict.fromkeys((*self.claims(copy.properties), *networks.held_addresses(copy)))

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        kind, _, key = claim.partition(":")
        if not copy.ready or health in (Health.BROKEN, Health.MISSING):
            return False
        return disks.can_hand_over(copy, key) if kind == "volume" else kind not in ("mac", "object")

    def host_pool(self, properties: Properties) -> Value:
        hints = properties.get("scheduler_hints", {})
        return hints if isinstance(hints, Unknown) else hints.get("group") or None

    def takes_along(self, copy: Copy) -> Sequence[Part]:
        dying = (volume for volume, disk in disks.volumes(copy.properties).items() if disk["delete_on_termination"])
        return [Part("volume", volume) for volume in dying if f"volume:{volume}" not in copy.lent]

    def deletes_volumes(self, copy: Copy) -> bool:
        return any(disk["delete_on_termination"] for disk in disks.made_by_nova(copy.properties))

    async def vet_delete(self, context: Context) -> None:
        await disks.vet_delete(context)

    def holding_properties(self, claim: str) -> tuple[str, ...]:
        return ("networks",) if claim.startswith(("address:", "floating:")) else ()

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        return await port_claims.blocks_write(context, wanted) if "networks" in changed else ()

    async def hand_over(self, context: Context, claim: str) -> None:
        kind, _, key = claim.partition(":")
        await (disks.hand_over(context, key) if kind == "volume" else port_claims.hand_over(context, claim))

    async def hand_back(self, context: Context, claim: str) -> None:
        kind, _, key = claim.partition(":")
        await (disks.hand_back(context, key) if kind == "volume" else port_claims.hand_back(context, claim))

    async def create(self, context: Context) -> str:
        await user_data.choose_object(context, context.copy.properties)
        await user_data.publish(context, context.copy.properties)
        return await lifecycle.create(context)

    async def find(self, context: Context) -> Sequence[str]:
        return await lifecycle.find(context)

    async def finish(self, context: Context) -> Attributes:
        await user_data.publish(context, context.copy.properties)  # Deployments know it by its id.
        return await lifecycle.finish(context)

    async def observe(self, context: Context) -> Observation:
        seen = await health.observe(context)
        if seen.health in (Health.HEALTHY, Health.DRIFTED) and await swift_metadata.is_lost(
            context.cloud, context.copy
        ):
            return seen.with_drift({"object": None}, "the Swift object that it polls is gone")
        return seen

    async def fetch(self, context: Context, attribute: str) -> Any:
        return await attributes.fetch(context, attribute)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        await user_data.choose_object(context, wanted)
        updated = await updates.update(context, wanted, changed)
        await user_data.publish(context, wanted)
        return updated

    async def delete(self, context: Context) -> None:
        await lifecycle.delete(context)
        await swift_metadata.remove(context.cloud, context.copy)

    async def delete_remains(self, context: Context) -> None:
        await lifecycle.delete_remains(context)
        await swift_metadata.remove(context.cloud, context.copy)

    async def suspend(self, context: Context) -> None:
        await power.suspend(context)

    async def resume(self, context: Context) -> None:
        await power.resume(context)

    async def stop(self, context: Context) -> None:
        await power.stop(context)

    async def snapshot(self, context: Context, token: str) -> Mapping[str, Any]:
        disks.require_savable(context)
        if disks.boots_from_volume(context.copy.properties):
            return {}
        return {"snapshot_image_id": await images.save(context, f"stoker-{token}")}

    async def restore(self, context: Context, saved: Mapping[str, Any]) -> None:
        if saved:
            await images.restore(context, saved["snapshot_image_id"])

    async def discard(self, cloud: Cloud, token: str) -> None:
        await images.discard(cloud, f"stoker-{token}")

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        await adoption.take_over(context, notes)
        await user_data.take_over_object(context, notes)
        return await super().adopt(context, notes)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        return await servers(project)
