"""OS::Octavia::Pool."""

from collections.abc import Iterable, Sequence, Set
from functools import partial
from typing import Any

from stoker.cloud import LOOKUPS, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.resources.base import Context, Properties, StepFailed
from stoker.resources.declaring import NAME, SHOW, changeable, claim, is_set, one_of
from stoker.resources.empty_values import switched_off
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.octavia import base
from stoker.resources.octavia.balancers import STATES, when_active
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Flaw, Property, Shape

_LISTENERS = LOOKUPS["octavia.listener"].collection
_POLICIES = LOOKUPS["octavia.l7policy"].collection
_ALGORITHMS = one_of("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
_MARKS = one_of("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE")
_PERSISTENCE = {
    "type": Property(Shape.STRING, "What tells a client.", required=True, constraints=_MARKS),
    "cookie_name": Property(Shape.STRING, "The application's cookie."),
}


class Pool(base.PartType):
    """A set of servers among which traffic is shared."""

    name = "OS::Octavia::Pool"
    collection = LOOKUPS["octavia.pool"].collection
    lookup = "octavia.pool"
    parent = "listener"
    loss = Disruption.RESTART
    parts = {"members": "member", "healthmonitor_id": "health monitor"}
    properties = {
        "name": NAME,
        "description": base.DESCRIPTION,
        "admin_state_up": base.ADMIN_STATE_UP,
        "listener": Property(Shape.STRING, "The listener whose default pool it is.", refers="octavia.listener"),
        "loadbalancer": Property(Shape.STRING, "Its load balancer.", refers="octavia.loadbalancer"),
        "protocol": Property(Shape.STRING, "What members speak.", required=True, constraints=one_of(*base.PROTOCOLS)),
        "lb_algorithm": changeable(Shape.STRING, "How a member is chosen.", required=True, constraints=_ALGORITHMS),
        "session_persistence": changeable(Shape.MAP, "Keeps a client with one member.", fields=_PERSISTENCE),
        "tls_enabled": changeable(
            Shape.BOOLEAN,
            "Whether traffic to members is encrypted.",
            default=False,
            if_empty=switched_off("stop encrypting the traffic to its members"),
        ),
    }
    attributes = {
        "healthmonitor_id": Attribute("Its health monitor.", live=True),
        "listeners": Attribute("The listeners that use it, each as a map with an id.", live=True),
        "members": Attribute("Its members, each as a map with an id.", live=True),
        "show": SHOW,
    }
    renamed = {"listener": "listener_id", "loadbalancer": "loadbalancer_id"}
    cleared = {"session_persistence": None}
    part_of = "loadbalancer"
    unsayable = {"ca_tls_container_ref": None, "tls_container_ref": None}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if "listener" not in properties and "loadbalancer" not in properties:
            yield Flaw((), "either 'listener' or 'loadbalancer' is required")
        if isinstance(persistence := properties.get("session_persistence"), dict):
            if persistence["type"] == "APP_COOKIE" and not persistence.get("cookie_name"):
                yield Flaw(("session_persistence", "type"), "the type APP_COOKIE needs 'cookie_name'")
            if (mark := persistence["type"]) in ("SOURCE_IP", "HTTP_COOKIE") and is_set(persistence, "cookie_name"):
                yield Flaw(("session_persistence", "cookie_name"), f"the type {mark} takes no 'cookie_name'")
            if mark in ("HTTP_COOKIE", "APP_COOKIE") and properties["protocol"] == "UDP":
                yield Flaw(("session_persistence", "type"), "a UDP pool has no cookies", "Use SOURCE_IP.")

    async def vet_protocols(self, wanted: Properties, protocols: base.Protocols) -> None:
        if wanted["protocol"] == "TERMINATED_HTTPS":
            raise StepFailed("only a listener can have the protocol TERMINATED_HTTPS. Give its pool HTTP")
        base.require_fit(await protocols.of("listener", wanted.get("listener")), wanted["protocol"])

    def fields(self, properties: Properties, physical_name: str) -> Document:
        fields = super().fields(properties, physical_name)
        if persistence := fields.get("session_persistence"):
            fields["session_persistence"] = {key: value for key, value in persistence.items() if value}
        return fields

    def parent_id(self, properties: Properties) -> str | None:
        return self.balancer(properties, None)  # It outlives its listener.

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        listener = context.copy.properties.get("listener")
        is_unplugged = listener and listener not in [each["id"] for each in live["listeners"]]
        return super().drift(context, live) | ({"listener": None} if is_unplugged else {})

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        return await super().changes(context, wanted, changed - {"listener"})

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if not (context.copy.ready and "listener" in changed):
            return live
        await self._make_default(context, context.id)
        return await self.until_ready(context, await self.read(context))

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        policies = await context.cloud.having(_POLICIES, "redirect_pool_id", context.id)
        return [Obstacle("L7 policy", it["id"], replaceable=True) for it in policies]

    # A listener has one default pool. The old pool is detached and keeps its members, so that a failed replacement can
    # be undone.

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim("listener's traffic", properties.get("listener"))

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def hand_over(self, context: Context, claim: str) -> None:
        listener = await context.cloud.read(_LISTENERS, context.copy.properties["listener"])
        if listener and listener["default_pool_id"] == context.id:
            await self._make_default(context, None)

    async def hand_back(self, context: Context, claim: str) -> None:
        await self._make_default(context, context.id)

    async def _make_default(self, context: Context, pool: str | None) -> None:
        cloud, properties = context.cloud, context.copy.properties
        listener, body = properties["listener"], _LISTENERS.wrap({"default_pool_id": pool})
        put = partial(cloud.put, _LISTENERS.service, _LISTENERS.url(listener), body)
        reply = await when_active(cloud, self.balancer(properties, None), put)
        await STATES.until_ready(cloud, _LISTENERS, listener, _LISTENERS.unwrap(reply))

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        listeners = await project.having(LOOKUPS["octavia.listener"].collection, "default_pool_id", live["id"])
        is_default = len(listeners) == len(live["listeners"]) == 1
        found = await super().describe(project, {**live, "listeners": listeners if is_default else []})
        return found and (found.amended(loadbalancer=None) if is_default else found)
