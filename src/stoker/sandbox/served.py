"""Serves a collection from its schema, which its resource type is declared from too."""

from collections.abc import Mapping
from typing import Any

from stoker.sandbox import fields
from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Check, Field, Fields
from stoker.sandbox.schemas import Key, Schema, kind_of
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Link, Table, refuse_if_used


class Served(Table):
    """One with rules that its schema cannot say overrides `check`, or Table's last four methods."""

    def __init__(self, api: Api, schema: Schema, *, clash_status: int = 409, **options: Any) -> None:
        self.schema = schema
        self.clash_status = clash_status
        links = {
            name: Link(kind_of(it.refers), cascade=it.cascade, loose=it.loose) for name, it in schema.links.items()
        }
        can_change = any(key.update for key in schema.keys.values())
        told: Doc = {"key": schema.singular, "plural": schema.plural, "id": schema.id, "admin": schema.admin}
        told |= {"links": links, "update_method": "PUT" if can_change else ""}
        super().__init__(api, schema.kind, schema.path, fields_of(schema.keys), dict(schema.shown), **told | options)
        if schema.detail:
            api.route("GET", f"{schema.path}/detail")(self.on_list)

    def creating(self, call: Call, doc: Doc) -> None:
        self.check(call, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if self.schema.frozen_in_use:
            refuse_if_used(call, doc)
        self.check(call, doc)

    def check(self, call: Call, doc: Doc) -> None:
        """Refuses a new or a changed document."""
        if flaw := self.schema.flaw(doc):
            raise Refusal(400, f"Invalid {self.kind}: {flaw}.")
        if clash := self.schema.clash:
            for other in filter(call.sees, call.store.scan(self.kind)):
                if other["id"] != doc["id"] and clash(doc, other):
                    raise Refusal(self.clash_status, f"It conflicts with the {self.kind} {other['id']}.")


def fields_of(keys: Mapping[str, Key]) -> Fields:
    return {name: _field(key) for name, key in keys.items()}


def _field(key: Key) -> Field:
    check = _check(key)
    may_be_null = key.default is None and not key.required
    return Field(
        fields.nullable(check) if may_be_null else check, key.default, required=key.required, update=key.update
    )


def _check(key: Key) -> Check:
    if key.choices:
        return fields.one_of(*key.choices)
    if key.item:
        return fields.list_of(_check(key.item), unique=True)
    if key.keys is not None:
        return fields.record(**fields_of(key.keys))
    if key.shape is int:
        return fields.integer(key.least or 0, key.most or 2**31 - 1)
    if key.shape is str and not (key.refers or key.is_cidr):
        return fields.text(pattern=key.pattern, what=f"of the form {key.pattern}")
    checks: dict[type, Check] = {bool: fields.boolean, dict: fields.OBJECT, str: fields.UUID}
    return fields.cidr if key.is_cidr else checks[key.shape]
