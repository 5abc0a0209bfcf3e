"""A collection that lies under one object of another."""

from stoker.sandbox.api import Kind
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import Fields, envelope, parse
from stoker.sandbox.services.network.collection import NOT_FILTERS, Collection, api
from stoker.sandbox.store import Doc, public, words


class Nested:
    """Whoever may make and change the parent may change it."""

    def __init__(self, parent: Collection, kind: str, fields: Fields, filters: tuple[str, ...]) -> None:
        self.parent, self.kind, self.fields, self.filters = parent, kind, fields, filters
        path = f"{parent.path}/*/{kind}s"
        api.kinds[kind] = Kind(self.show, self.delete)
        api.route("GET", path)(self._list)
        api.route("POST", path, 201)(self._post)
        api.route("GET", f"{path}/*")(lambda call, *ids: {kind: self.show(call, self._find(call, *ids))})
        api.route("PUT", f"{path}/*")(self._put)
        api.route("DELETE", f"{path}/*", 204)(lambda call, *ids: self.delete(call, self._changeable(call, *ids)))

    def under(self, call: Call, parent_id: str) -> list[Doc]:
        return list(call.store.find(self.kind, "_keys", parent_id))

    def show(self, call: Call, doc: Doc) -> Doc:
        return public(doc)

    def saving(self, call: Call, doc: Doc, parent: Doc) -> None:
        """Check and complete a new or changed document."""

    def delete(self, call: Call, doc: Doc) -> None:
        call.store.remove(doc["id"])

    def _parent(self, call: Call, parent_id: str) -> Doc:
        parent = self.parent.owned(call, parent_id)
        if self.parent.admin:
            call.require_admin(f"a change to a {self.kind}")
        return parent

    def _find(self, call: Call, parent_id: str, id_: str) -> Doc:
        call.get(self.parent.kind, parent_id)
        doc = call.store.get(id_, self.kind)
        if doc is None or doc["_parent"] != parent_id:
            raise not_found(self.kind, id_)
        return doc

    def _changeable(self, call: Call, parent_id: str, id_: str) -> Doc:
        return self._find(call, self._parent(call, parent_id)["id"], id_)

    def _list(self, call: Call, parent_id: str) -> Doc:
        filters = {name: values for name, values in call.params.items() if name not in NOT_FILTERS}
        if unknown := sorted(filters.keys() - {"id", *self.filters}):
            raise Refusal(400, f"{unknown} is invalid attribute for filtering")
        docs = self.under(call, call.get(self.parent.kind, parent_id)["id"])
        found = (doc for doc in docs if all({*words(doc[name])} & {*values} for name, values in filters.items()))
        return {f"{self.kind}s": [self.show(call, doc) for doc in found]}

    def _post(self, call: Call, parent_id: str) -> Doc:
        parent = self._parent(call, parent_id)
        doc = call.new(self.kind, parse(call, envelope(call, self.kind), self.fields))
        return self._save(call, doc | {"_project": parent["_project"], "_parent": parent_id, "_keys": [parent_id]})

    def _put(self, call: Call, parent_id: str, id_: str) -> Doc:
        doc = self._changeable(call, parent_id, id_)
        return self._save(call, doc | parse(call, envelope(call, self.kind), self.fields, updating=True))

    def _save(self, call: Call, doc: Doc) -> Doc:
        self.saving(call, doc, call.store[doc["_parent"]])
        call.store.save(doc)
        return {self.kind: self.show(call, doc)}
