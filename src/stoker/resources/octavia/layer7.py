"""OS::Octavia::L7Policy and OS::Octavia::L7Rule."""

from collections.abc import Hashable, Iterable, Set

from stoker.cloud import LOOKUPS, Collection, Document
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, between, changeable, is_set, one_of
from stoker.resources.octavia import base
from stoker.resources.schema import Attribute, Flaw, Property, Shape

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool", "REDIRECT_TO_URL": "redirect_url"}
_PARTS = one_of("HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE")
_COMPARISONS = one_of("REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO")


class L7Policy(base.PartType):
    """What a listener does with a request that matches all of the policy's rules."""

    name = "OS::Octavia::L7Policy"
    collection = LOOKUPS["octavia.l7policy"].collection
    parts = {"rules": "L7 rule"}
    lookup = "octavia.l7policy"
    parent = "listener"
    properties = {
        "name": NAME,
        "description": changeable(Shape.STRING, "What it is for."),
        "admin_state_up": base.ADMIN_STATE_UP,
        "listener": Property(Shape.STRING, "Its listener.", required=True, refers="octavia.listener"),
        "action": changeable(Shape.STRING, "What to do.", required=True, constraints=one_of("REJECT", *_TARGETS)),
        "redirect_pool": changeable(Shape.STRING, "The pool to send it to.", refers="octavia.pool"),
        "redirect_url": changeable(Shape.STRING, "The URL to send it to."),
        "position": changeable(Shape.NUMBER, "Its place among the listener's policies.", constraints=between(1)),
    }
    attributes = {"rules": Attribute("Its rules, each as a map with an id.", live=True), "show": SHOW}
    renamed = {"listener": "listener_id", "redirect_pool": "redirect_pool_id"}
    cleared = {"description": ""}
    part_of = "listener"

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        action = properties["action"]
        for owner, target in _TARGETS.items() if isinstance(action, str) else ():
            if action == owner and target not in properties:
                yield Flaw(("action",), f"the action {owner} needs '{target}'")
            elif action != owner and is_set(properties, target):
                yield Flaw((target,), f"'{target}' goes only with the action {owner}")

    async def vet_protocols(self, wanted: Properties, protocols: base.Protocols) -> None:
        if pool := await protocols.of("pool", wanted.get("redirect_pool")):
            base.require_fit(await protocols.of("listener", wanted["listener"]), pool)

    def fields(self, properties: Properties, physical_name: str) -> Document:
        fields = super().fields(properties, physical_name)
        if "position" in fields:
            fields["position"] = int(fields["position"])
        if not fields.get("redirect_url"):
            fields.pop("redirect_url", None)
        return fields

    def watched(self, properties: Properties) -> Iterable[str]:
        # Octavia renumbers a listener's policies whenever one comes or goes.
        return (name for name in super().watched(properties) if name != "position")

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        together = {"action", *_TARGETS.values()}
        return await super().changes(context, wanted, changed | together if changed & together else changed)

    # Octavia moves a position that is past the end to the end, so each policy waits for those that come before it.
    # A fact is a block of 2**bit positions, and a few blocks cover all that are lower.

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        place = _place(wanted)
        return (("policies", wanted["listener"], bit, place >> bit) for bit in range(31) if place)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        place = _place(wanted)
        return (("policies", wanted["listener"], bit, (place >> bit) - 1) for bit in range(31) if place >> bit & 1)


def _place(wanted: Properties) -> int:
    position = wanted.get("position")
    return int(position) if isinstance(position, int | float) else 0


class L7Rule(base.PartType):
    """One test that a policy puts to a request."""

    name = "OS::Octavia::L7Rule"
    collection = Collection("load-balancer", "/lbaas/l7policies/{l7policy}/rules", "rule", "rules")
    parent = "l7policy"
    properties = {
        "l7policy": Property(Shape.STRING, "Its policy.", required=True, refers="octavia.l7policy"),
        "type": changeable(Shape.STRING, "The part of the request.", required=True, constraints=_PARTS),
        "key": changeable(Shape.STRING, "The name of the header or the cookie."),
        "compare_type": changeable(Shape.STRING, "How it is compared.", required=True, constraints=_COMPARISONS),
        "value": changeable(Shape.STRING, "What it is compared with.", required=True),
        "invert": changeable(Shape.BOOLEAN, "Whether a mismatch is what counts.", default=False),
        "admin_state_up": base.ADMIN_STATE_UP,
    }
    cleared = {"key": None}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if properties["type"] in ("HEADER", "COOKIE") and "key" not in properties:
            yield Flaw(("type",), "a rule on a header or a cookie needs 'key'")
