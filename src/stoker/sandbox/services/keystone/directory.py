"""Domains, and the projects, users, groups and roles in them."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, Field, list_of, nullable, text
from stoker.sandbox.services.keystone.base import DEFAULT_DOMAIN, DESCRIPTION, ENABLED, ID, NAME, ONE_NAME, Directory
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Link

_IN_DOMAIN = {"domain_id": Link("domain", cascade=True)}
_DOMAIN = Field(ID, DEFAULT_DOMAIN, update=False)
_OPTIONS = Field(OBJECT, {})
_SCOPE = {
    "name": Field(text(64, 1, r"(?s).*\S.*", "a name"), required=True),
    "description": Field(DESCRIPTION, ""),
    "enabled": ENABLED,
    "tags": Field(list_of(text(255, 1, "[^,/]*", "a tag"), 80, unique=True), []),
    "options": _OPTIONS,
}


class Domains(Directory):
    def deleting(self, call: Call, doc: Doc) -> None:
        if doc["enabled"]:
            raise Refusal(403, "A domain must be disabled before it is deleted.")
        for project in list(call.store.scan("project", newest=True)):  # Children before their parents.
            if project["domain_id"] == doc["id"]:
                PROJECTS.delete(call, project)
        super().deleting(call, doc)


class Projects(Directory):
    def creating(self, call: Call, doc: Doc) -> None:
        doc["parent_id"] = doc.get("parent_id") or doc["domain_id"]
        if doc["parent_id"] != doc["domain_id"]:
            parent = self.get(call, doc["parent_id"])
            if parent["domain_id"] != doc["domain_id"]:
                raise Refusal(400, f"The parent is in the domain {parent['domain_id']}, not in {doc['domain_id']}.")
            if not parent["enabled"]:
                raise Refusal(400, f"The parent {parent['id']} is disabled.")

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if old["enabled"] and not doc["enabled"] and any(child["enabled"] for child in self._children(call, doc)):
            raise Refusal(403, f"The project {doc['id']} has enabled projects under it, so it cannot be disabled.")
        parent = self.seek(call, doc["parent_id"])
        if doc["enabled"] and not old["enabled"] and parent and not parent["enabled"]:
            raise Refusal(403, f"The project {doc['id']} has a disabled parent, so it cannot be enabled.")

    def deleting(self, call: Call, doc: Doc) -> None:
        if self._children(call, doc):
            raise Refusal(403, f"The project {doc['id']} has projects under it, so it cannot be deleted.")
        for user in list(call.store.scan("user")):
            if user.get("default_project_id") == doc["id"]:
                USERS.update(call, user, {"default_project_id": None})
        super().deleting(call, doc)

    def _children(self, call: Call, doc: Doc) -> list[Doc]:
        return [other for other in call.store.scan(self.kind) if other["parent_id"] == doc["id"]]


class Users(Directory):
    def save(self, call: Call, doc: Doc) -> None:
        doc.pop("password", None)  # Nobody logs in to the sandbox.
        if not doc.get("default_project_id"):
            doc.pop("default_project_id", None)
        super().save(call, doc)


class Roles(Directory):
    def lists(self, doc: Doc, filters: dict[str, list[str]]) -> bool:
        return super().lists(doc, filters) and ("domain_id" in filters or doc["domain_id"] is None)


DOMAINS = Domains("domain", _SCOPE, filters=("name",), unique=ONE_NAME)
PROJECTS = Projects(
    "project",
    {**_SCOPE, "domain_id": _DOMAIN, "parent_id": Field(nullable(ID), update=False)},
    {"is_domain": False},
    filters=("name", "domain_id", "parent_id"),
    unique=ONE_NAME,
    links=_IN_DOMAIN,
)
USERS = Users(
    "user",
    {
        "name": Field(NAME, required=True),
        "domain_id": _DOMAIN,
        "description": Field(DESCRIPTION),
        "enabled": ENABLED,
        "email": Field(nullable(TEXT)),
        "password": Field(nullable(text(4096))),
        "default_project_id": Field(nullable(text(64))),
        "options": _OPTIONS,
    },
    {"password_expires_at": None},
    unique=ONE_NAME,
    links=_IN_DOMAIN,
)
GROUPS = Directory(
    "group",
    {"name": _SCOPE["name"], "domain_id": _DOMAIN, "description": Field(DESCRIPTION, "")},
    unique=ONE_NAME,
    links=_IN_DOMAIN,
)
ROLES = Roles(
    "role",
    {
        "name": Field(NAME, required=True),
        "domain_id": Field(nullable(ID), None, update=False),
        "description": Field(nullable(TEXT), None),
        "options": _OPTIONS,
    },
    unique=ONE_NAME,
    links=_IN_DOMAIN,
)
