"""QoS policies and their rules."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, Fields, boolean, integer, one_of
from stoker.sandbox.services.network.collection import NAME, SHARED, Collection
from stoker.sandbox.services.network.nested import Nested
from stoker.sandbox.store import Doc, public

RATE = Field(integer(), required=True)
DIRECTION = Field(one_of("egress", "ingress"), "egress")
MARK = Field(lambda value: one_of(0, *range(8, 41, 2), 44, 46, 48, 56)(integer()(value)), required=True)
RULE_FIELDS: dict[str, Fields] = {
    "bandwidth_limit": {"max_kbps": RATE, "max_burst_kbps": Field(integer(), 0), "direction": DIRECTION},
    "dscp_marking": {"dscp_mark": MARK},
    "minimum_bandwidth": {"min_kbps": RATE, "direction": DIRECTION},
    "minimum_packet_rate": {"min_kpps": RATE, "direction": Field(one_of("any", "egress", "ingress"), "egress")},
}


def _rules(call: Call, policy: Doc) -> list[Doc]:
    return [rule for rules in RULES for rule in rules.under(call, policy["id"])]


class Policies(Collection):
    def show(self, call: Call, doc: Doc) -> Doc:
        rules = _rules(call, doc)
        typed = [{**public(it), "qos_policy_id": doc["id"], "type": it["_kind"].removesuffix("_rule")} for it in rules]
        return {**super().show(call, doc), "rules": typed}

    def deleting(self, call: Call, doc: Doc) -> None:
        for kind in ("network", "port", "floatingip"):
            if user := call.store.first(kind, "qos_policy_id", doc["id"]):
                raise Refusal(409, f"QoS policy {doc['id']} is used by {kind} {user['id']}.", "QosPolicyInUse")
        for rule in _rules(call, doc):
            call.store.remove(rule["id"])


class Rules(Nested):
    def saving(self, call: Call, doc: Doc, parent: Doc) -> None:
        for other in _rules(call, parent):
            directions = {doc.get("direction"), other.get("direction")}
            if other["id"] == doc["id"] or (len(directions) > 1 and "any" not in directions):
                continue
            if other["_kind"] == doc["_kind"]:
                raise Refusal(409, f"The rule conflicts with rule {other['id']} of its policy.", "QoSRulesConflict")
            both = other | doc
            if "max_kbps" in both and both.get("min_kbps", 0) > both["max_kbps"]:
                raise Refusal(409, "The minimum bandwidth is above the limit.", "QoSRuleParameterConflict")


FIELDS = {"name": NAME, "shared": SHARED, "is_default": Field(boolean, False)}
POLICIES = Policies("qos_policy", "/qos/policies", FIELDS, admin=True, key="policy")
RULES = [Rules(POLICIES, f"{kind}_rule", fields, filters=()) for kind, fields in RULE_FIELDS.items()]
