"""A REST collection that is served from its declaration. Neutron's have their own, in `network/collection.py`."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from stoker.sandbox.api import Api, Kind, matches, matches_tags, next_page, search, tag_index
from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import Fields, envelope, parse
from stoker.sandbox.store import Doc, public

TABLES: dict[str, "Table"] = {}


@dataclass(frozen=True)
class Link:
    """A field that holds the id of another object. That must exist, and cannot be deleted before this one."""

    kind: str
    _: KW_ONLY
    cascade: bool = False
    """Deleting that deletes this."""
    loose: bool = False
    """That can be deleted, and this stays."""
    status: int = 404
    """The answer to an id that names nothing."""


@dataclass(frozen=True, kw_only=True)
class Life:
    """The statuses of an object that takes time. With none for a step, that step is done at once."""

    field: str = "status"
    creating: str = ""
    ready: str
    updating: str = ""
    deleting: str = ""
    error: str = "ERROR"
    reason: str = ""
    """The field that says why it failed."""
    busy: int | None = 409
    """The answer to a write while it is in transition; None if that is allowed."""


@dataclass(eq=False)
class Table:
    """One with rules of its own overrides the last four methods."""

    api: Api
    kind: str
    path: str
    """A `*` stands for the id in the field that `parents` names."""
    fields: Fields
    filled: Doc = field(default_factory=dict)
    """The first values of read-only fields."""
    _: KW_ONLY
    key: str = ""
    """What one object is wrapped in, if it is."""
    plural: str = ""
    """The key of a list, if that is not the last step of the path."""
    id: str = "id"
    owner: str = "project_id"
    """The field that shows its project, if one does."""
    update_method: str = "PUT"
    """Empty if an object cannot be changed."""
    statuses: tuple[int, int, int] = (201, 200, 204)
    """Of a create, an update and a delete."""
    admin: bool = False
    """Only an administrator writes."""
    shared: bool = False
    """Every project reads."""
    unique: tuple[str, ...] = ()
    by_name: bool = False
    """A name serves in a path, as an id does."""
    links: Mapping[str, Link] = field(default_factory=dict)
    parents: tuple[str, ...] = ()
    life: Life | None = None

    def __post_init__(self) -> None:
        TABLES[self.kind] = self
        self.plural = self.plural or self.path.rpartition("/")[2].replace("-", "_")
        self.api.kinds[self.kind] = Kind(self.show, self.delete, self.fail if self.life else None)
        created, updated, deleted = self.statuses
        self.api.route("GET", self.path)(self.on_list)
        self.api.route("POST", self.path, created)(self.on_create)
        self.api.route("GET", f"{self.path}/*")(self.on_read)
        self.api.route("DELETE", f"{self.path}/*", deleted)(self.on_delete)
        if self.update_method:
            self.api.route(self.update_method, f"{self.path}/*", updated)(self.on_update)

    # Requests

    def on_list(self, call: Call, *parents: str) -> Any:
        filters = {name: values for name, values in call.params.items() if name in self.fields and name != "tags"}
        under = {name: [id_] for name, id_ in self._under(call, parents).items()}
        within = {"_keys": [_use(id_) for [id_] in under.values()][-1:]}
        found = search(call, self.kind, filters | tag_index(call) | within)
        docs, query = next_page(
            call, (doc for doc in found if matches(doc, filters | under) and matches_tags(call, doc))
        )
        url = self.api.url.format(project=call.project)
        return self.page([self.show(call, doc) for doc in docs], query and f"{url}{call.path}?{query}")

    def on_create(self, call: Call, *parents: str) -> Any:
        return self.reply(call, self.create(call, self.given(call), **self._under(call, parents)))

    def on_read(self, call: Call, *ids: str) -> Any:
        return self.reply(call, self.get(call, *ids))

    def on_update(self, call: Call, *ids: str) -> Any:
        return self.reply(call, self.update(call, self.writable(call, *ids), self.given(call)))

    def on_delete(self, call: Call, *ids: str) -> Any:
        doc = self.writable(call, *ids)
        if self.life and self.life.deleting:
            refuse_if_used(call, doc)
            self.begin(call, doc, self.life.deleting, gone=True)
        else:
            self.delete(call, doc)

    def given(self, call: Call) -> Any:
        return envelope(call, self.key) if self.key else call.body

    def reply(self, call: Call, doc: Doc) -> Doc:
        return {self.key: self.show(call, doc)} if self.key else self.show(call, doc)

    def page(self, shown: list[Doc], following: str | None) -> Any:
        links = {f"{self.plural}_links": [{"rel": "next", "href": following}]} if following else {}
        return {self.plural: shown, **links}

    # Objects

    def get(self, call: Call, *ids: str) -> Doc:
        *parents, ref = ids
        doc = call.store.get(ref, self.kind)
        if doc is None and self.by_name:
            doc = next(filter(call.sees, call.store.find(self.kind, "name", ref)), None)
        if doc is None or not call.sees(doc) or not self._under(call, parents).items() <= doc.items():
            raise not_found(self.kind, ref)
        return doc

    def linked_to(self, call: Call, name: str, id_: str) -> list[Doc]:
        """The objects whose link of this name holds the id."""
        return [doc for doc in call.store.find(self.kind, "_keys", _use(id_)) if id_ in _ids(doc.get(name))]

    def writable(self, call: Call, *ids: str) -> Doc:
        doc = self.get(call, *ids)
        if self.admin or not call.owns(doc):
            call.require_admin(f"a change to this {self.kind}")
        life = self.life
        if life and life.busy and doc[life.field] in (life.creating, life.updating, life.deleting):
            raise Refusal(life.busy, f"The {self.kind} {doc['id']} is {doc[life.field]}, and cannot be changed now.")
        return doc

    def create(self, call: Call, given: Any, **fixed: Any) -> Doc:
        if self.admin:
            call.require_admin(f"create_{self.kind}")
        values = {**copy.deepcopy(self.filled), **parse(call, given, self.fields), **fixed}
        owner = values.get(self.owner) or call.project
        if owner != call.project:
            call.require_admin(f"creating a {self.kind} in another project")
        doc = replace(call, project=owner).new(self.kind, {"_public": self.shared, **values})
        doc |= ({self.owner: owner} if self.owner else {}) | ({self.life.field: self.life.ready} if self.life else {})
        self._check_links(call, values)
        self.creating(call, doc)
        self.begin(call, doc, self.life.creating if self.life else "")
        return doc

    def update(self, call: Call, old: Doc, given: Any) -> Doc:
        changes = parse(call, given, self.fields, updating=True)
        doc = {**copy.deepcopy(old), **changes}
        self._check_links(call, changes)
        self.updating(call, doc, old, changes)
        self.begin(call, doc, self.life.updating if self.life else "")
        return doc

    def begin(self, call: Call, doc: Doc, status: str, *, gone: bool = False) -> None:
        """Saves the document, in a status that passes by itself if one is given."""
        if self.life and status:
            doc[self.life.field] = status
            call.later(doc, status, end_transition, gone=gone)
        self.save(call, doc)

    def save(self, call: Call, doc: Doc) -> None:
        doc["_keys"] = keys = self.keys_of(doc)
        if self.unique and any(other["id"] != doc["id"] for other in call.store.find(self.kind, "_keys", keys[-1])):
            raise Refusal(409, f"A {self.kind} with this {' and '.join(self.unique)} already exists.")
        call.store.save(doc)

    def keys_of(self, doc: Doc) -> list[str]:
        """What it is found by: each of its links, and last whatever must be unique."""
        keys = [_use(id_) for name in self.links for id_ in _ids(doc.get(name))]
        scope = None if self.admin or self.shared else doc["_project"]
        return [*keys, repr([scope, *(doc.get(name) for name in self.unique)])] if self.unique else keys

    def delete(self, call: Call, doc: Doc) -> None:
        refuse_if_used(call, doc)
        self.deleting(call, doc)
        delete_dependants(call, doc)
        call.store.remove(doc["id"])

    def fail(self, call: Call, doc: Doc) -> None:
        assert self.life
        reason = {self.life.reason: call.doomed or "The sandbox was told to fail it."} if self.life.reason else {}
        call.store.cancel_timer(doc["id"])
        call.store.save({**doc, self.life.field: self.life.error, **reason})

    def _under(self, call: Call, parents: Iterable[str]) -> dict[str, str]:
        under = dict(zip(self.parents, parents, strict=True))
        self._check_links(call, under)
        return under

    def _check_links(self, call: Call, values: Doc) -> None:
        for name, link in self.links.items():
            for id_ in _ids(values.get(name)):
                call.get(link.kind, id_, link.status)

    def show(self, call: Call, doc: Doc) -> Doc:
        return {self.id if name == "id" else name: value for name, value in public(doc).items()}

    def creating(self, call: Call, doc: Doc) -> None:
        """Check and complete a new document, before it is saved."""

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        """Check and complete a document that already has the changes, before it is saved."""

    def deleting(self, call: Call, doc: Doc) -> None:
        """Remove what goes with the object."""


@step
def end_transition(call: Call, doc: Doc, gone: bool) -> None:
    table = TABLES[doc["_kind"]]
    assert table.life
    if call.doomed:
        table.fail(call, doc)
    elif gone:
        try:
            table.delete(call, doc)
        except Refusal as refusal:  # Something has come to use it meanwhile.
            table.fail(replace(call, doomed=str(refusal)), doc)
    else:
        call.store.save({**doc, table.life.field: table.life.ready})


def refuse_if_used(call: Call, doc: Doc) -> None:
    for table, link, _ in _users(call, doc):
        if not (link.cascade or link.loose):
            raise Refusal(409, f"The {doc['_kind']} {doc['id']} is in use by a {table.kind}.")


def delete_dependants(call: Call, doc: Doc) -> None:
    for table, link, user in _users(call, doc):
        if link.cascade and call.store.get(user["id"]):
            table.delete(call, user)


def _users(call: Call, doc: Doc) -> list[tuple[Table, Link, Doc]]:
    return [
        (table, link, user)
        for table in TABLES.values()
        for name, link in table.links.items()
        if link.kind == doc["_kind"]
        for user in table.linked_to(call, name, doc["id"])
    ]


def _ids(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value] if value else []


def _use(id_: str) -> str:
    return f"uses {id_}"
