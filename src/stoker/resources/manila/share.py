"""OS::Manila::Share."""

from collections.abc import Iterable, Set
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.cloud import Collection, Document, NotFound
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import changeable
from stoker.resources.from_schema import SchemaType, property_of
from stoker.resources.schema import Attribute, Property, Shape, Update, Widening
from stoker.resources.specs import as_texts
from stoker.resources.states import States
from stoker.sandbox.schemas import LABELS, manila

_RULES = Collection(
    manila.SERVICE, "/share-access-rules", "access", "access_list", manila.VERSION, called="access rule"
)
_RULE_STATES = States(field="state", moving=("queued_to_apply", "applying"), failed=("error",), undeleted=("error",))
_RULE = {name: property_of(key) for name, key in manila.ACCESS_RULE.items()}
_RULE["access_level"] = replace(_RULE["access_level"], if_empty=Widening("let it write", "Give ro or rw."))


class Share(SchemaType):
    """A file system that several servers can mount."""

    name = "OS::Manila::Share"
    schema = manila.SHARES
    renamed = {"share_protocol": "share_proto", "snapshot": "snapshot_id", "share_network": "share_network_id"}
    amended = {"metadata": {"update": Update.IN_PLACE}}
    properties = {
        "access_rules": changeable(Shape.LIST, "Who may mount it.", default=[], item=Property(Shape.MAP, fields=_RULE))
    }
    attributes = {
        "export_locations": Attribute("The paths to mount.", fresh=True),
        "availability_zone": Attribute("Its zone."),
        "host": Attribute("Its back end. Only an admin is shown it."),
        "share_server_id": Attribute("Its share server, if it has one. Only an admin is shown it."),
        "created_at": Attribute("When it was made."),
        "status": Attribute("Its status.", live=True),
        "project_id": Attribute("The project that owns it."),
    }
    loss = Disruption.DATA_LOSS
    states = States(
        moving=("creating", "creating_from_snapshot"),
        failed=("error", "error_deleting"),
        deleting=("status", "deleting"),
        undeleted=("error_deleting", "error"),
    )

    def fields(self, properties: Properties, physical_name: str) -> Document:
        given = {name: it for name, it in properties.items() if it != "" or name in LABELS}
        return super().fields(given | {"metadata": as_texts(given.get("metadata", {}))}, physical_name)

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        return bool(asked.upper() == live) if field == "share_proto" else super().holds(field, asked, live)

    def creation(self, copy: Copy) -> Document:
        return {field: it for field, it in super().creation(copy).items() if field != "access_rules"}

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        fields = await super().changes(context, wanted, changed - {"metadata", "access_rules"})
        return {f"display_{field}" if field in LABELS else field: it for field, it in fields.items()}

    async def complete(self, context: Context, live: Document) -> Document:
        of = self.collection
        exports = await context.cloud.list(
            of.service, of.url(context.id, "export_locations"), "export_locations", version=of.version
        )
        rules = [_as_asked(it) for it in await _rules(context) if it["state"] != "error"]
        return {**live, "export_locations": [it["path"] for it in exports], "access_rules": rules}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        of, metadata = self.collection, as_texts(wanted.get("metadata", {}))
        if "metadata" in changed and metadata != live["metadata"]:
            await context.cloud.put(
                of.service, of.url(context.id, "metadata"), {"metadata": metadata}, version=of.version
            )
            live = {**live, "metadata": metadata}
        if "access_rules" in changed:
            await self._set_rules(context, wanted["access_rules"])
            live = {**live, "access_rules": wanted["access_rules"]}
        return live

    async def _set_rules(self, context: Context, wanted: Iterable[Document]) -> None:
        """Rules go first, since a client can have only one. One that failed, or is going, is made again."""
        cloud, kept = context.cloud, []
        for rule in await _rules(context):
            if _as_asked(rule) in wanted and rule["state"] in ("active", *_RULE_STATES.moving):
                kept.append(rule)
                continue
            with suppress(NotFound):
                await self._act(context, deny_access={"access_id": rule["id"]})
            await _RULE_STATES.deleted(cloud, _RULES, rule["id"])
        for asked in wanted:
            if asked not in map(_as_asked, kept):
                kept.append(_RULES.unwrap(await self._act(context, allow_access=asked)))
        for rule in kept:
            await _RULE_STATES.until_ready(cloud, _RULES, rule["id"], rule)

    async def _act(self, context: Context, **action: Document) -> Any:
        of = self.collection
        return await context.cloud.post(of.service, of.url(context.id, "action"), action, version=of.version)

    async def delete(self, context: Context) -> None:
        """Manila refuses while it is being made, and while it is being deleted."""
        if not context.copy.id:
            return
        live = await context.cloud.wait(self.collection, context.id, lambda seen: not self.states.is_moving(seen))
        if live and self.states.is_being_deleted(live):
            await self.states.deleted(context.cloud, self.collection, context.id)
        else:
            await super().delete(context)


async def _rules(context: Context) -> list[Document]:
    params = {"share_id": context.id}
    return await context.cloud.list(_RULES.service, _RULES.path, _RULES.plural, params=params, version=_RULES.version)


def _as_asked(rule: Document) -> Document:
    return {name: rule[name] for name in _RULE}
