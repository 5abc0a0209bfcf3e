"""A listener's policies, and their rules."""

import re

from stoker.sandbox.call import Call
from stoker.sandbox.fields import UUID, Field, boolean, integer, nullable, one_of, text
from stoker.sandbox.services.balancing.listeners import check_pool
from stoker.sandbox.services.balancing.service import LABEL, PARENT, Balanced, api, invalid, linked, only_ids
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Link

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool_id", "REDIRECT_TO_URL": "redirect_url"}
POLICY_FIELDS = {
    "name": LABEL,
    "description": LABEL,
    "listener_id": PARENT,
    "action": Field(one_of("REJECT", *_TARGETS), required=True),
    "redirect_pool_id": Field(nullable(UUID), None),
    "redirect_url": Field(nullable(text(pattern=r"https?://\S+", what="a URL")), None),
    "position": Field(integer(1), 2**31 - 1),
}
POLICY_LINKS = {"listener_id": Link("lb_listener", cascade=True), "redirect_pool_id": Link("lb_pool")}
_LINE = text(pattern=r"[^\r\n]*", what="one line")
RULE_FIELDS = {
    "type": Field(one_of("HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE"), required=True),
    "compare_type": Field(one_of("REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO"), required=True),
    "key": Field(nullable(_LINE), None),
    "value": Field(_LINE, required=True),
    "invert": Field(nullable(boolean, False), False),
}


class Policies(Balanced):
    def show(self, call: Call, doc: Doc) -> Doc:
        rules = only_ids(linked(call, "lb_l7rule", "l7policy_id", doc))
        code = 302 if doc["redirect_url"] else None
        return {**super().show(call, doc), "rules": rules, "redirect_prefix": None, "redirect_http_code": code}

    def creating(self, call: Call, doc: Doc) -> None:
        self.place(call, doc, call.store[call.store[doc["listener_id"]]["_balancer"]])
        self.updating(call, doc, doc, dict(doc))

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if not changes:
            raise invalid("the update changes nothing")
        implied = next((action for action, target in _TARGETS.items() if changes.get(target)), None)
        if action := changes.get("action", implied):
            if action in _TARGETS and not changes.get(_TARGETS[action]):
                raise invalid(f"the action {action} needs a {_TARGETS[action]}")
            doc.update({target: None for other, target in _TARGETS.items() if other != action}, action=action)
        if doc["redirect_pool_id"]:
            check_pool(call.store[doc["listener_id"]], call.store[doc["redirect_pool_id"]])
        if "position" in changes:
            order = self._others(call, doc)
            order.insert(doc["position"] - 1, doc)
            self._renumber(call, order)

    def deleting(self, call: Call, doc: Doc) -> None:
        self._renumber(call, self._others(call, doc))

    def _others(self, call: Call, doc: Doc) -> list[Doc]:
        policies = self.linked_to(call, "listener_id", doc["listener_id"])
        return sorted((it for it in policies if it["id"] != doc["id"]), key=lambda it: it["position"])

    def _renumber(self, call: Call, order: list[Doc]) -> None:
        for position, policy in enumerate(order, start=1):
            policy["position"] = position
            if "_seq" in policy:
                call.store.save(policy)


class Rules(Balanced):
    def show(self, call: Call, doc: Doc) -> Doc:
        return {name: value for name, value in super().show(call, doc).items() if name != "l7policy_id"}

    def creating(self, call: Call, doc: Doc) -> None:
        self.place(call, doc, call.store[call.store[doc["l7policy_id"]]["_balancer"]])
        self.updating(call, doc, doc, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if not doc["value"] or (doc["type"] in ("HEADER", "COOKIE") and not doc["key"]):
            raise invalid("a rule needs a value, and one on a header or a cookie needs a key")
        if doc["type"] == "FILE_TYPE" and doc["compare_type"] not in ("REGEX", "EQUAL_TO"):
            raise invalid(f"a file type cannot be compared by {doc['compare_type']}")
        if doc["compare_type"] == "REGEX":
            try:
                re.compile(doc["value"])
            except re.error as error:
                raise invalid(f"the value is no regular expression: {error}") from None


Policies(api, "lb_l7policy", "/lbaas/l7policies", POLICY_FIELDS, key="l7policy", links=POLICY_LINKS)
Rules(
    api,
    "lb_l7rule",
    "/lbaas/l7policies/*/rules",
    RULE_FIELDS,
    key="rule",
    links={"l7policy_id": Link("lb_l7policy", cascade=True)},
    parents=("l7policy_id",),
)
