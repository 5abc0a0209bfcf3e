"""What a load balancer and its parts share: one write at a time, and only while the balancer is ACTIVE."""

from dataclasses import dataclass, replace
from typing import Any

from stoker.sandbox.api import TAG_FILTERS, Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, Fields, boolean, integer, list_of, nullable, text
from stoker.sandbox.store import Doc
from stoker.sandbox.table import TABLES, Life, Table, end_transition

STATUS = "provisioning_status"
BALANCER = "loadbalancer"

LABEL = Field(nullable(TEXT, ""), "")
PARENT = Field(UUID, required=True, update=False)
PORT_NUMBER = integer(1, 65535)
_STANDARD = {
    "admin_state_up": Field(boolean, True),
    "tags": Field(nullable(list_of(TEXT), []), []),
    "project_id": Field(text(36), update=False),
    "tenant_id": Field(text(36), update=False),
}
_LIFE = Life(
    field=STATUS,
    creating="PENDING_CREATE",
    ready="ACTIVE",
    updating="PENDING_UPDATE",
    deleting="PENDING_DELETE",
    busy=None,
)
_NOT_FIELDS = {"id", STATUS, "operating_status", "fields", "limit", "marker", "sort_key", "sort_dir", *TAG_FILTERS}


def _error_document(refusal: Refusal) -> Doc:
    return {"faultcode": "Client" if refusal.status < 500 else "Server", "faultstring": str(refusal), "debuginfo": None}


api = Api("load-balancer", "/v2", _error_document)


def invalid(reason: str) -> Refusal:
    return Refusal(400, f"Validation failure: {reason}.")


def linked(call: Call, kind: str, name: str, doc: Doc) -> list[Doc]:
    """The objects of a kind whose link of this name leads to the document."""
    return TABLES[kind].linked_to(call, name, doc["id"])


def only_ids(docs: list[Doc]) -> list[Doc]:
    return [{"id": id_} for id_ in dict.fromkeys(doc["id"] for doc in docs)]


def quota_name(project: str, kind: str) -> str:
    return f"balancing quota {project} {kind}"


@dataclass(eq=False)
class Balanced(Table):
    """Its documents note their balancer in `_balancer`."""

    def __post_init__(self) -> None:
        self.fields: Fields = {**_STANDARD, **self.fields}
        self.filled = {"operating_status": "ONLINE", "updated_at": None, **self.filled}
        self.life = _LIFE
        super().__post_init__()

    def on_list(self, call: Call, *parents: str) -> Any:
        if unknown := sorted(call.params.keys() - self.fields.keys() - _NOT_FIELDS):
            raise Refusal(400, f"These cannot be filtered by: {', '.join(unknown)}.")
        return super().on_list(call, *parents)

    def page(self, shown: list[Doc], following: str | None) -> Any:
        return {f"{self.plural}_links": [], **super().page(shown, following)}

    def show(self, call: Call, doc: Doc) -> Doc:
        return {**super().show(call, doc), "tenant_id": doc["project_id"]}

    def place(self, call: Call, doc: Doc, balancer: Doc) -> None:
        """Puts a new document under its balancer, and so in that one's project."""
        project = balancer["_project"]
        doc.update(_balancer=balancer["id"], _project=project, project_id=project, created_at=call.stamp(""))
        if 0 <= call.store.number(quota_name(project, self.kind), -1) <= replace(call, project=project).used(self.kind):
            raise Refusal(403, f"Quota has been met for resources: {self.key}")

    def begin(self, call: Call, doc: Doc, status: str, *, gone: bool = False) -> None:
        """A write is refused unless the balancer is ACTIVE, and so is a pool or a policy that the object lies in."""
        owners = (doc.get("pool_id"), doc.get("l7policy_id"), doc["_balancer"])
        above = [owner for id_ in owners if id_ and (owner := call.store.get(id_))]
        allowed = ("ACTIVE", "ERROR") if gone and self.kind == BALANCER else ("ACTIVE",)
        for owner in above:
            if owner[STATUS] not in allowed:
                noun = TABLES[owner["_kind"]].key
                raise Refusal(409, f"The {noun} {owner['id']} is {owner[STATUS]}, and so is immutable.")
        if "_seq" in doc:
            doc["updated_at"] = call.stamp("")
        super().begin(call, doc, status, gone=gone)
        for owner in () if self.kind == BALANCER else above:
            # They are busy for as long as their part is, and do not fail with it.
            replace(call, doomed="").later(owner, status, end_transition, gone=False)
            call.store.save({**owner, STATUS: "PENDING_UPDATE"})
