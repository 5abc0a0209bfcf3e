"""What Neutron's types have in common."""

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, ClassVar

from stoker.cloud import Cloud, Collection, Document
from stoker.cloud.quotas import SERVICE_OF
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Unknown, Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType
from stoker.resources.declaring import changeable, claim, entries, is_new_id
from stoker.resources.empty_values import SWITCHED_ON
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron.matching import ORDERED, canonical, covers
from stoker.resources.rest import RestType, baseline_of
from stoker.resources.schema import Attribute, Property, Shape, Update
from stoker.resources.states import States
from stoker.resources.tokens import Carrier, without_tokens
from stoker.template.constraints import Format

RBAC_POLICIES = Collection("network", "/rbac-policies", "rbac_policy", "rbac_policies", called="RBAC policy")

IP_ADDRESS = (Format("ip_addr"),)
CIDR = (Format("net_cidr"),)

DESCRIPTION = changeable(Shape.STRING, "What it is for.")
SHARED = changeable(Shape.BOOLEAN, "Whether every project may use it.", default=False)
TAGS = changeable(Shape.LIST, "Labels to put on it.", item=Property(Shape.STRING))
VALUE_SPECS = changeable(Shape.MAP, "More fields, sent as they are. They win over properties.", default={})
ADMIN_STATE_UP = changeable(Shape.BOOLEAN, "Whether it carries traffic.", default=True, if_empty=SWITCHED_ON)
TENANT_ID = Property(Shape.STRING, "The project to make it in, for an admin.")
QOS_POLICY = changeable(Shape.STRING, "Its QoS policy.", refers="neutron.qos_policy")
ROUTE = Property(
    Shape.MAP,
    fields={
        "destination": Property(Shape.STRING, "The range to reach.", required=True, constraints=CIDR),
        "nexthop": Property(Shape.STRING, "The address to go through.", required=True, constraints=IP_ADDRESS),
    },
)

STATUS = Attribute("Its status.", depends=("admin_state_up",), live=True)
OWNER = Attribute("The project that owns it.")
NO_SHOW = Attribute("Always null: it has no object of its own.")

_UNSET_SPECS = {"description": "", "router:external": False, "dns_domain": "", "qos_policy_id": None, "mtu": 0}
"""What a field goes back to when it is taken out of `value_specs`. One that is not here keeps its value."""

_SPEC_KEYS = "spec_keys"
"""Noted before they are set, so that the next update can take them out even if this one is cut short."""

_UNDECLARED = ("description", "extra_dhcp_opts", "service_types", "vlan_transparent")

_FILTERS = "port_security_enabled"

# The property that an RBAC policy with each action turns on.
_GRANTS = {"access_as_shared": "shared", "access_as_external": "router_external"}


class NeutronType(RestType):
    service = "network"
    ordered = ORDERED
    carrier = Carrier.DESCRIPTION
    states = States(moving=("BUILD", "ALLOCATING", "PENDING_CREATE", "PENDING_UPDATE"), failed=("ERROR", "DEGRADED"))
    foreseen: ClassVar[tuple[str, ...]] = ()
    """The properties that come back as attributes, exactly as they were sent."""
    set_by_others: ClassVar[Set[str]] = frozenset()
    """The properties that another resource may set too, so that what was last seen of them proves nothing."""
    frozen: ClassVar[Set[str]] = frozenset()
    """The properties that Heat offers to change in place, but Neutron cannot."""
    optional: ClassVar[Set[str]] = frozenset()
    """The properties in which empty text asks for nothing."""

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        """A property that only spells out more of what the object already has is no change."""
        if super().same(name, wanted, copy):
            return True
        if name not in wanted or name in self.set_by_others or not is_known(wanted[name]):
            return False
        field, shown = self.field(name), copy.attributes.get("show") or {}
        new = self.fields({name: wanted[name]}, copy.physical_name)
        old = self.fields(copy.properties, copy.physical_name)
        if field not in new or field not in shown:
            return False
        return covers(field, new[field], shown[field]) and (field not in old or covers(field, old[field], new[field]))

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name in self.frozen:
            return Update.REFUSE, Disruption.NONE
        if name == "admin_state_up" and wanted[name] is not True:
            return Update.IN_PLACE, Disruption.RESTART
        return super().rule(name, wanted, copy)

    def foresee(self, wanted: Properties) -> Attributes:
        fields = {self.field(name): wanted[name] for name in self.foreseen if name in wanted}
        specs = wanted.get("value_specs", {})
        if isinstance(specs, Unknown):
            return {}
        # An unknown may turn out null, and so be filled in; a new id cannot.
        sure = {field: value for field, value in fields.items() if is_known(value) or is_new_id(value)}
        return {field: canonical(field, value) for field, value in sure.items() if field not in specs}

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        is_ours = {*properties, *value_specs(properties)}.isdisjoint(("tenant_id", "project_id"))
        quota = self.collection.singular
        return {quota: 1} if is_ours and SERVICE_OF.get(quota) == self.service else {}

    def fields(self, properties: Properties, physical_name: str) -> Document:
        left_out = {"value_specs", *(name for name in self.optional if properties.get(name) == "")}
        declared = {name: value for name, value in properties.items() if name not in left_out}
        return {**super().fields(declared, physical_name), **value_specs(properties)}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        return covers(field, asked, live)

    def watched(self, properties: Properties) -> Iterable[str]:
        return (name for name in super().watched(properties) if name not in self.frozen)

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        drift = super().drift(context, live)
        specs = _drifted_specs(context.copy, live) if self._can_update_specs() else {}
        return drift | {"value_specs": {**value_specs(context.copy.properties), **specs}} if specs else drift

    def _can_update_specs(self) -> bool:
        return "value_specs" in self.properties and self.properties["value_specs"].update is Update.IN_PLACE

    def baseline_fields(self, copy: Copy, live: Document) -> Iterable[str]:
        return [*super().baseline_fields(copy, live), *value_specs(copy.properties)]

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        return [*super().misfits(copy, live), *self._unmet(copy, live, sorted(self.frozen))]

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        owner = {"tenant_id": live["project_id"]} if "project_id" in live else {}
        return super().read_attributes(copy, {**owner, **live})

    def creation(self, copy: Copy) -> Document:
        return {field: value for field, value in super().creation(copy).items() if field != "tags"}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        tags = list(dict.fromkeys(wanted.get("tags", ())))
        if "tags" in changed and set(tags) != set(live.get("tags", ())):
            path = self.home(context.copy).url(context.id, "tags")
            return {**live, **await context.cloud.put(self.collection.service, path, {"tags": tags})}
        return live

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        fields = await super().changes(context, wanted, changed - {"tags"})
        if "value_specs" not in changed:
            return fields
        recorded, unset = value_specs(context.copy.properties), {**_UNSET_SPECS, **self.cleared}
        written = {*recorded, *context.copy.data.get(_SPEC_KEYS, ())}
        if not value_specs(wanted).keys() <= written:
            await context.remember(**{_SPEC_KEYS: sorted({*written, *value_specs(wanted)})})
        removed = {key: it for key, it in {**unset, **self.fields(wanted, "")}.items() if key in written}
        if specs := {**removed, **value_specs(wanted)}:
            fields |= _changed_specs(specs, recorded, await self.read(context))
        return fields

    async def observe(self, context: Context) -> Observation:
        seen = await self._without_grants(context, await super().observe(context))
        if context.copy.external or seen.health not in (Health.HEALTHY, Health.DRIFTED):
            return seen
        live = seen.attributes["show"]
        if not self._can_update_specs() and (specs := _drifted_specs(context.copy, live)):
            seen = seen.with_stuck({"value_specs": specs})
        return await self.with_other_drift(context, seen, live)

    async def with_other_drift(self, context: Context, seen: Observation, live: Document) -> Observation:
        """Adds the drift that a comparison with the template's fields does not show.

        Others may rely on a change to what the template does not set, so a heal leaves that. The exception is port
        security that was switched off.
        """
        asked, then = self.fields(context.copy.properties, ""), baseline_of(context.copy)
        unset = (name for name in self.watched_if_unset if name not in asked and name in then and name in live)
        changed = {name: live[name] for name in unset if not covers(name, then[name], live[name])}
        if changed.pop(_FILTERS, None) is False:
            changed.pop("security_groups", None)  # Neutron takes them off along with it.
            seen = seen.with_drift({_FILTERS: False}, "its port security was switched off")
        changes = (f"{name} {json.dumps(value)}" for name, value in changed.items())
        return seen.with_stuck(changed, f"it was given {', '.join(changes)}, which its template does not set")

    async def _without_grants(self, context: Context, seen: Observation) -> Observation:
        """What an RBAC policy of the tree grants is no drift."""
        if not any(seen.drift.get(name) for name in _GRANTS.values()):
            return seen
        policies = await context.cloud.having(RBAC_POLICIES, "object_id", context.id)
        granted = {_GRANTS.get(policy["action"]) for policy in policies if context.peer(policy["id"])}
        if drift := {name: live for name, live in seen.drift.items() if not (live and name in granted)}:
            detail = f"the {self.collection.noun} has drifted in {', '.join(drift)}"
            return Observation(Health.DRIFTED, detail, seen.attributes, drift).with_stuck(seen.stuck)
        return Observation(attributes=seen.attributes).with_stuck(seen.stuck)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        found = await super().describe(project, live)
        users = await shared_with(project, live)
        return found and found.amended(value_specs=self.existing_specs(live) or None).used_by(*users)

    def existing_specs(self, live: Document) -> Document:
        """The fields that it has no property for."""
        return {field: live[field] for field in _UNDECLARED if live.get(field) and field not in self.properties}


class NeutronLink(ResourceType):
    """A setting of a router or a floating IP, with no object of its own."""

    service = "network"
    loss = Disruption.RESTART
    attachment = True
    attributes = {"show": NO_SHOW}

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}


def has_successor(context: Context) -> bool:
    """Whether another copy, which the tree keeps, stands for the same link."""
    newest = context.peer(context.id) or context.copy
    return context.is_kept(context.id) and (bool(context.copy.lent) or newest.key != context.copy.key)


def value_specs(properties: Properties) -> Mapping[str, Value]:
    specs = properties.get("value_specs")
    return specs if isinstance(specs, dict) else {}


def _drifted_specs(copy: Copy, live: Document) -> Document:
    """The live value of each. One that differed from the start is only the way in which Neutron writes it."""
    if not (specs := value_specs(copy.properties)):
        return {}
    now, then = without_tokens(live), baseline_of(copy)
    shown = {key: value for key, value in specs.items() if key in now}
    return {
        key: now[key] for key, value in shown.items() if not covers(key, value, now[key]) and now[key] != then.get(key)
    }


def _changed_specs(specs: Mapping[str, Any], recorded: Mapping[str, Any], live: Document) -> Document:
    """Many fields can be set only by a create, so one that already holds must not be sent again."""
    changed = {}
    for key, value in specs.items():
        edited = value != recorded.get(key)
        # A map that has lost a key is still covered by the live one.
        if (not covers(key, value, live[key]) or (edited and isinstance(value, dict))) if key in live else edited:
            changed[key] = value
    if isinstance(profile := changed.get("binding:profile"), dict):
        # Nova keeps its own keys there.
        merged = {**(live.get("binding:profile") or {}), **profile}
        changed["binding:profile"] = {key: value for key, value in merged.items() if value is not None}
    return changed


def subnets_needed(network: Value, *, named: bool) -> tuple[str, Value]:
    """What a new port awaits. If it names its subnets, only those with SLAAC give it an address unasked."""
    return "automatic subnet on" if named else "subnet on", network


def fixed_ips(value: Value) -> list[Document]:
    """A list of subnets and addresses, in Neutron's words."""
    renamed = ({"subnet_id" if key == "subnet" else key: item for key, item in each.items()} for each in entries(value))
    return [entry for entry in renamed if entry]


def address_claims(network: Value, addresses: Value) -> Iterator[str]:
    for entry in entries(addresses):
        yield from claim("address", network, canonical("ip_address", entry.get("ip_address")))


async def shared_with(project: ProjectReader, live: Document) -> list[str]:
    """The other projects that may use the object, or `*` for all."""
    if live.get("shared") or live.get("router:external"):
        return ["*"]
    policies = await project.having(RBAC_POLICIES, "object_id", live["id"])
    return [it["target_tenant"] for it in policies if it["target_tenant"] != project.id]
