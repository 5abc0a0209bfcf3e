"""What Keystone's collections share. Its lists are not paged, and are for administrators."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from stoker.sandbox.api import Api, matches, phrase
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import Field, boolean, nullable, text
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Table

DEFAULT_DOMAIN = "default"
TIES = ("role_assignment", "group_membership")
"""The kinds that join objects, and go with any of them."""

ONE_NAME = ("domain_id", "_name")
"""A name is unique in its domain, whatever its case."""

ID = text(64, 1)
NAME = text(255, 1, r"(?s).*\S.*", "a name")
DESCRIPTION = nullable(text(65535))
ENABLED = Field(boolean, True)


def _error_document(refusal: Refusal) -> Doc:
    return {"error": {"code": refusal.status, "message": str(refusal), "title": phrase(refusal.status)}}


api = Api("identity", "/v3", _error_document)


def listing(call: Call, plural: str, shown: list[Doc]) -> Doc:
    return {plural: shown, "links": {"self": f"{api.url}{call.path}", "next": None, "previous": None}}


@dataclass(eq=False)
class Directory(Table):
    api: Api = field(default=api, init=False)
    path: str = field(default="", init=False)
    _: KW_ONLY
    filters: tuple[str, ...] = ("name", "domain_id")

    def __post_init__(self) -> None:
        self.path, self.key, self.owner = f"/{self.kind}s", self.kind, ""
        self.update_method, self.admin = "PATCH", True
        super().__post_init__()

    def on_list(self, call: Call, *parents: str) -> Any:
        if not self.shared:
            call.require_admin(f"identity:list_{self.plural}")
        filters = {name: call.params[name] for name in self.filters if name in call.params}
        found = call.store.scan(self.kind, "name" if "name" in filters else "", filters.get("name", ()))
        return listing(call, self.plural, [self.show(call, doc) for doc in found if self.lists(doc, filters)])

    def lists(self, doc: Doc, filters: dict[str, list[str]]) -> bool:
        return matches(doc, filters)

    def seek(self, call: Call, id_: str) -> Doc | None:
        return call.store.get(id_, self.kind) or call.store.get(f"{self.kind} {id_}", self.kind)

    def get(self, call: Call, *ids: str) -> Doc:
        [id_] = ids
        if not self.shared and id_ not in (call.project, DEFAULT_DOMAIN):
            call.require_admin(f"identity:get_{self.kind}")
        if doc := self.seek(call, id_):
            return doc
        raise not_found(self.kind, id_)

    def create(self, call: Call, given: Any, **fixed: Any) -> Doc:
        id_ = fixed.pop("id", None) or call.random(16).hex()
        if self.seek(call, id_):
            raise Refusal(409, f"A {self.kind} with the id {id_} already exists.")
        # The store has one space of ids, and Keystone one for each kind.
        return super().create(call, given, id=f"{self.kind} {id_}" if call.store.get(id_) else id_, **fixed)

    def id_of(self, doc: Doc) -> str:
        return str(doc["id"]).removeprefix(f"{self.kind} ")

    def show(self, call: Call, doc: Doc) -> Doc:
        id_ = self.id_of(doc)
        return {**super().show(call, doc), "id": id_, "links": {"self": f"{api.url}{self.path}/{id_}"}}

    def save(self, call: Call, doc: Doc) -> None:
        if self.unique:
            doc["name"] = doc["name"].strip()
            doc["_name"] = doc["name"].lower()
        try:
            super().save(call, doc)
        except Refusal:
            raise Refusal(409, f"A {self.kind} with the name {doc['name']} already exists.") from None

    def deleting(self, call: Call, doc: Doc) -> None:
        for kind in TIES:
            for tie in list(call.store.find(kind, "_keys", f"{self.kind} {self.id_of(doc)}")):
                call.store.remove(tie["id"])
