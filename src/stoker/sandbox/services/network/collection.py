"""What every Neutron collection does: create, list, show, update, delete and tag."""

import copy
from collections.abc import Mapping
from dataclasses import replace

from stoker.sandbox.api import TAG_FILTERS, Api, Kind, matches, matches_tags, phrase, search, tag_index
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import (
    ABSENT,
    TEXT,
    UUID,
    Field,
    Fields,
    boolean,
    envelope,
    list_of,
    lowered,
    nullable,
    parse,
    text,
)
from stoker.sandbox.store import Doc, public
from stoker.sandbox.table import delete_dependants, refuse_if_used

TAGS = list_of(text(least=1), 50, unique=True)
OWNER = {"project_id": Field(TEXT, update=False), "tenant_id": Field(TEXT, update=False)}
STANDARD = {"description": Field(TEXT, ""), "tags": Field(TAGS, [], create=False, update=False), **OWNER}
HISTORY = ("revision_number", "created_at", "updated_at")
NAME = Field(TEXT, "")
SHARED = Field(boolean, False, admin=True)
QOS_POLICY = Field(nullable(UUID), None)
LABEL = r"(?!-)[a-z0-9-]{1,63}(?<!-)"
DNS_NAME = Field(lowered(text(pattern=rf"({LABEL}(\.|$))*", what="a DNS name")), "")
DNS_DOMAIN = Field(lowered(text(253, pattern=rf"({LABEL}\.)*", what="a domain that ends in a dot")), "")
ZONE_HINTS = Field(list_of(TEXT, unique=True), [], update=False)

# Fields that hold the id of another object, whichever collection they are in.
REFERENCES = {
    "network_id": "network",
    "qos_policy_id": "qos_policy",
    "address_scope_id": "address_scope",
    "subnetpool_id": "subnetpool",
    "segment_id": "segment",
    "flavor_id": "network_flavor",
    "security_group_id": "security_group",
    "remote_group_id": "security_group",
    "remote_address_group_id": "address_group",
}
NOT_FILTERS = {"fields", "limit", "marker", "sort_key", "sort_dir", "page_reverse", "changed_since", *TAG_FILTERS}


def _error_document(refusal: Refusal) -> Doc:
    name = refusal.name or "HTTP" + phrase(refusal.status).replace(" ", "")
    return {"NeutronError": {"type": name, "message": str(refusal), "detail": ""}}


api = Api("network", "/v2.0", _error_document)


def invalid(reason: str) -> Refusal:
    return Refusal(400, f"Invalid input for operation: {reason}.", "InvalidInput")


def touch(call: Call, doc: Doc) -> None:
    """Save a change, as a new revision."""
    doc.update(revision_number=doc["revision_number"] + 1, updated_at=call.stamp())
    call.store.save(doc)


COLLECTIONS: dict[str, "Collection"] = {}
"""By kind."""


class Collection:
    """A collection with no rules of its own. Those that have some override the last four methods."""

    def __init__(
        self,
        kind: str,
        path: str,
        fields: Fields,
        filled: Doc | None = None,
        *,
        admin: bool = False,
        key: str = "",
        standard: bool = True,
    ) -> None:
        """`filled` holds the first values of read-only fields. With `admin`, only an administrator creates.

        One that is not `standard` has no description, tags or history.
        """
        self.path = path
        self.standard = standard
        self.kind = kind
        self.fields = {**(STANDARD if standard else OWNER), **fields}
        self.filled = filled or {}
        self.admin = admin
        self.key = key or kind
        self.plural = path.rpartition("/")[2].replace("-", "_")
        COLLECTIONS[kind] = self
        api.kinds[kind] = Kind(self.show, self.delete)
        api.route("GET", path)(self._list)
        api.route("POST", path, 201)(self._post)
        api.route("GET", f"{path}/*")(self._get)
        api.route("PUT", f"{path}/*")(self._put)
        api.route("DELETE", f"{path}/*", 204)(self._delete)
        if not standard:
            return
        api.route("GET", f"{path}/*/tags")(lambda call, id_: {"tags": call.get(kind, id_)["tags"]})
        api.route("PUT", f"{path}/*/tags")(self._put_tags)
        api.route("DELETE", f"{path}/*/tags", 204)(lambda call, id_: self._retag(call, id_, []))
        api.route("GET", f"{path}/*/tags/*", 204)(self._require_tag)
        api.route("PUT", f"{path}/*/tags/*", 201)(self._add_tag)
        api.route("DELETE", f"{path}/*/tags/*", 204)(self._delete_tag)

    def defaults(self) -> Doc:
        given = {name: field.default for name, field in self.fields.items() if field.default is not ABSENT}
        return copy.deepcopy(self.filled | given)

    def owned(self, call: Call, id_: str) -> Doc:
        doc = call.get(self.kind, id_)
        if not call.owns(doc):
            call.require_admin(f"a change to another project's {self.kind}")
        return doc

    def create(self, call: Call, given: Doc, *, within_quota: bool = True, **private: object) -> Doc:
        """Neutron checks a quota in its API. So an object that it makes for itself counts, but is never refused."""
        values = parse(call, given, self.fields)
        if self.admin:
            call.require_admin(f"create_{self.kind}")
        owner = values.get("project_id") or values.get("tenant_id") or call.project
        if owner != call.project and not call.is_admin:
            raise Refusal(400, "Only an administrator may name a project other than the authenticated one.")
        _check_references(call, values)
        fields = {**copy.deepcopy(self.filled), **values, **private}
        doc = replace(call, project=owner).new(self.kind, fields, within_quota=within_quota)
        doc |= {"project_id": owner, "tenant_id": owner, "revision_number": 0}
        doc |= {"created_at": call.stamp(), "updated_at": call.stamp(), "_public": doc.get("shared", False)}
        self.creating(call, doc)
        call.store.save(doc)
        return doc

    def update(self, call: Call, doc: Doc, given: Doc) -> Doc:
        changes = parse(call, given, self.fields, updating=True)
        _check_references(call, changes)
        new = {**copy.deepcopy(doc), **changes}
        new["_public"] = new.get("shared", doc["_public"])
        self.updating(call, new, doc, changes)
        if new != doc:
            touch(call, new)
        return new

    def delete(self, call: Call, doc: Doc) -> None:
        self.deleting(call, doc)
        delete_dependants(call, doc)
        call.store.remove(doc["id"])
        for policy in call.store.find("rbac_policy", "_keys", doc["id"]) if "_granted" in doc else ():
            call.store.remove(policy["id"])

    def _post(self, call: Call) -> Doc:
        if isinstance(call.body, dict) and isinstance(bulk := call.body.get(self.plural), list):
            return {self.plural: [self.show(call, self.create(call, given)) for given in bulk]}
        return {self.key: self.show(call, self.create(call, envelope(call, self.key)))}

    def _put(self, call: Call, id_: str) -> Doc:
        return {self.key: self.show(call, self.update(call, self.owned(call, id_), envelope(call, self.key)))}

    def _delete(self, call: Call, id_: str) -> None:
        doc = self.owned(call, id_)
        refuse_if_used(call, doc)
        self.delete(call, doc)

    def _get(self, call: Call, id_: str) -> Doc:
        shown = self.show(call, call.get(self.kind, id_))
        return {self.key: {key: shown[key] for key in call.params.get("fields", shown) if key in shown}}

    def _list(self, call: Call) -> Doc:
        filters = {name: values for name, values in call.params.items() if name not in NOT_FILTERS}
        if unknown := sorted(filters.keys() - {"id", "revision_number", *self.fields, *self.filled}):
            raise Refusal(400, f"{unknown} is invalid attribute for filtering")
        since = call.param("changed_since") or ""
        # Any wanted port has one of the addresses, and they narrow the search far more than a subnet does.
        exact = [value for value in filters.get("fixed_ips", ()) if value.startswith("ip_address=")]
        found = search(call, self.kind, filters | tag_index(call) | ({"fixed_ips": exact} if exact else {}))
        shown = (self.show(call, doc) for doc in found if matches_tags(call, doc) and doc["updated_at"] >= since)
        wanted = (doc for doc in shown if _matches(doc, filters))
        return api.page(call, self.plural, wanted, call.params.get("fields", ()))

    def _retag(self, call: Call, id_: str, tags: list[str]) -> None:
        checked = parse(call, {"tags": tags}, {"tags": Field(TAGS)})["tags"]
        touch(call, {**self.owned(call, id_), "tags": sorted(checked)})

    def _put_tags(self, call: Call, id_: str) -> Doc:
        self._retag(call, id_, envelope(call, "tags"))
        return {"tags": call.body["tags"]}

    def _require_tag(self, call: Call, id_: str, tag: str) -> None:
        if tag not in call.get(self.kind, id_)["tags"]:
            raise Refusal(404, f"Tag {tag} could not be found.", "TagNotFound")

    def _add_tag(self, call: Call, id_: str, tag: str) -> None:
        self._retag(call, id_, list({*call.get(self.kind, id_)["tags"], tag}))

    def _delete_tag(self, call: Call, id_: str, tag: str) -> None:
        self._require_tag(call, id_, tag)
        self._retag(call, id_, [each for each in call.get(self.kind, id_)["tags"] if each != tag])

    def show(self, call: Call, doc: Doc) -> Doc:
        shown = public(doc) | ({"shared": True} if call.project in doc.get("_shared_with", ()) else {})
        return shown if self.standard else {key: value for key, value in shown.items() if key not in HISTORY}

    def creating(self, call: Call, doc: Doc) -> None:
        """Check and complete a new document, before it is saved."""

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        """Check and complete a document that already has the changes, before it is saved."""

    def deleting(self, call: Call, doc: Doc) -> None:
        """Refuse if the object is in use; otherwise remove what goes with it."""


def _check_references(call: Call, values: Doc) -> None:
    for name, kind in REFERENCES.items():
        if values.get(name):
            call.get(kind, values[name])
    for zone in values.get("availability_zone_hints", ()):  # Only the copy of another cloud has any.
        if not call.store.number(f"network zone {zone}"):
            raise Refusal(404, f"Availability zone {zone} could not be found.", "AvailabilityZoneNotFound")


def _matches(doc: Doc, filters: Mapping[str, list[str]]) -> bool:
    for name, values in filters.items():
        if name == "fixed_ips":  # An address and a subnet must both match; two addresses are alternatives.
            keys = {value.partition("=")[0] + "=" for value in values}
            groups = [[value for value in values if value.startswith(key)] for key in keys]
        else:
            groups = [[value.capitalize() for value in values] if isinstance(doc.get(name), bool) else values]
        if not all(matches(doc, {name: group}) for group in groups):
            return False
    return True
