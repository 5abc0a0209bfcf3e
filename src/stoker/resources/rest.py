"""The base of types that are one object in one REST collection, made and deleted by a single call."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from itertools import chain, count
from typing import Any, ClassVar

from stoker.cloud import Cloud, Collection, Document, NotFound
from stoker.model.records import Copy, Health
from stoker.resources.adoption import keep_name, kept_name, own_object, require_fit
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType, StepFailed
from stoker.resources.schema import Attribute, Property, Update

changeable = partial(Property, update=Update.IN_PLACE)

SHOW = Attribute("The whole object, as the cloud shows it.", depends=None, live=True)

_LONGEST_DESCRIPTION = 255
_TOKEN = re.compile(r" ?\[stoker:[^\s\[\]]+\]\Z")
_IN_TRANSITION = ("BUILD", "ALLOCATING", "PENDING_CREATE", "PENDING_UPDATE")
_IN_ERROR = ("ERROR", "DEGRADED")


class RestType(ResourceType):
    """Each property is sent as the field of its name, and each attribute is read from the field of its name."""

    collection: ClassVar[Collection]
    renamed: ClassVar[Mapping[str, str]] = {}
    """The field of each property that the service calls something else."""
    unsent: ClassVar[Set[str]] = frozenset()
    """The properties that are no field of the object."""
    cleared: ClassVar[Mapping[str, Any]] = {}
    """What a field goes back to when its property is removed. Any other stays as it is."""
    ordered: ClassVar[Set[str]] = frozenset()
    """The fields whose order has a meaning."""

    # Between properties and fields

    def field(self, name: str) -> str:
        return self.renamed.get(name, name)

    def fields(self, properties: Properties, physical_name: str) -> Document:
        """The object that the properties ask for."""
        named = {"name": physical_name} if "name" in self.properties else {}
        return named | {self.field(name): value for name, value in properties.items() if name not in self.unsent}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        """Whether the live value of a field is what was asked for."""
        return bool(asked == live)

    def watched(self, properties: Properties) -> Iterable[str]:
        """The properties that are checked for drift, if they are set."""
        return (name for name, declared in self.properties.items() if declared.update is Update.IN_PLACE)

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        return self._unmet(context.copy, live, self.watched(context.copy.properties))

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        """The properties that cannot change in place, and that the object does not have."""
        fixed = (name for name, declared in self.properties.items() if declared.update is not Update.IN_PLACE)
        return self._unmet(copy, live, fixed)

    def _unmet(self, copy: Copy, live: Document, names: Iterable[str]) -> dict[str, Any]:
        """What the object has in place of each of these properties that it does not hold."""
        shown = without_tokens(live)
        asked = self.fields(copy.properties, kept_name(copy, copy.physical_name))
        fields = {name: self.field(name) for name in names}
        return {
            name: shown[field]
            for name, field in fields.items()
            if field in asked and field in shown and not self.holds(field, asked[field], shown[field])
        }

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        """The fields that an update sends."""
        asked = {**self.cleared, **self.fields(wanted, kept_name(context.copy, context.copy.physical_name))}
        return {field: asked[field] for field in map(self.field, sorted(changed - {"tags"})) if field in asked}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        """Sets what takes calls of its own, and returns the object as it then is."""
        tags = list(dict.fromkeys(wanted.get("tags", ())))
        if "tags" in changed and set(tags) != set(live.get("tags", ())):
            path = self.collection.url(context.id, "tags")
            return {**live, **await context.cloud.put(self.collection.service, path, {"tags": tags})}
        return live

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        shown = self._in_recorded_order(without_tokens(live), copy.attributes.get("show"))
        plain = (name for name, declared in self.attributes.items() if not declared.on_demand)
        return {**{name: shown.get(name) for name in plain}, "show": shown}

    def _in_recorded_order(self, live: Any, recorded: Any) -> Any:
        if isinstance(live, dict) and isinstance(recorded, dict):
            return {
                field: value if field in self.ordered else self._in_recorded_order(value, recorded.get(field))
                for field, value in live.items()
            }
        return _in_old_places(live, recorded) if isinstance(live, list) and isinstance(recorded, list) else live

    # Effects

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        if has_token(self._creation(context.copy)):
            return {}
        return {"alike": await self._alike(context)}

    async def create(self, context: Context) -> str:
        return await context.cloud.create(self.collection, self._creation(context.copy))

    def carries_token(self, copy: Copy) -> bool:
        return "alike" not in copy.data

    async def find(self, context: Context) -> Sequence[str]:
        copy, found = context.copy, await self._alike(context)
        if self.carries_token(copy):
            return found
        before = set(copy.data["alike"])
        new = [each for each in found if each not in before and (context.peer(each) or copy).key == copy.key]
        if len(new) > 1:
            raise StepFailed(
                f"a create went unanswered, and any of these may be its {self.collection.noun}: {', '.join(new)}. "
                "Delete those that are not in use"
            )
        return new

    async def finish(self, context: Context) -> Attributes:
        properties = context.copy.properties
        live = await self._settled(context, context.cloud.just_created(context.id) or await self.read(context))
        return self.read_attributes(context.copy, await self.arrange(context, live, properties, properties.keys()))

    async def observe(self, context: Context) -> Observation:
        live, noun = await context.cloud.read(self.collection, context.id), self.collection.noun
        if live is None:
            return Observation(Health.MISSING, f"the {noun} no longer exists")
        attributes = self.read_attributes(context.copy, live)
        if live.get("status") in _IN_ERROR:
            return Observation(Health.BROKEN, f"the {noun} is in status {live['status']}", attributes)
        if not context.copy.external and (drift := self.drift(context, live)):
            return Observation(Health.DRIFTED, f"the {noun} has drifted in {', '.join(drift)}", attributes, drift)
        return Observation(attributes=attributes)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        fields = await self.changes(context, wanted, changed)
        live = await self._settled(context, await (self.write(context, fields) if fields else self.read(context)))
        return self.read_attributes(context.copy, await self.arrange(context, live, wanted, changed))

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            with suppress(NotFound):
                await context.cloud.delete(self.collection.service, self.collection.url(context.id))

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        asked = self.fields(context.copy.properties, context.copy.physical_name)
        live = await own_object(context, self.collection, "project_id", asked.get("project_id", asked.get("tenant_id")))
        require_fit(context, self.misfits(context.copy, live))
        if "name" in self.properties:
            await keep_name(context, live)
        return self.read_attributes(context.copy, live)

    async def read(self, context: Context) -> Document:
        """The copy's object. Raises `NotFound`."""
        of = self.collection
        live: Document = (await context.cloud.get(of.service, of.url(context.id)))[of.singular]
        return live

    async def write(self, context: Context, fields: Document) -> Document:
        """Sets fields of the copy's object, and returns it."""
        of = self.collection
        live: Document = (await context.cloud.put(of.service, of.url(context.id), {of.singular: fields}))[of.singular]
        return live

    async def _settled(self, context: Context, live: Document | None) -> Document:
        if live and live.get("status") in _IN_TRANSITION:
            live = await context.cloud.wait(
                self.collection, context.id, lambda seen: not seen or seen["status"] not in _IN_TRANSITION
            )
        if live is None:
            raise StepFailed(f"the {self.collection.noun} was deleted before it was ready")
        if live.get("status") in _IN_ERROR:
            raise StepFailed(f"the {self.collection.noun} went to status {live['status']}")
        return live

    def _creation(self, copy: Copy) -> Document:
        """What `create` sends: the token follows the user's description, if there is room."""
        fields = self.fields(copy.properties, copy.physical_name)
        fields.pop("tags", None)
        own, token = fields.get("description") or "", token_of(copy.key)
        described = f"{own} {token}" if own else token
        return {**fields, "description": described} if len(described) <= _LONGEST_DESCRIPTION else fields

    async def _alike(self, context: Context) -> list[str]:
        """The objects with this copy's token or, where it has none, with all that its create asks for."""
        asked = self._creation(context.copy)
        if has_token(asked):
            asked = {"description": asked["description"]}
        return [
            each["id"]
            for each in await having(context.cloud, self.collection, "description", asked["description"])
            if all(self.holds(field, value, each[field]) for field, value in asked.items() if field in each)
        ]


def _in_old_places(live: list[Any], recorded: list[Any]) -> list[Any]:
    """Readers pick items by position, so each keeps its place, and a new one takes that of one that has gone."""
    old, new = ([json.dumps(item, sort_keys=True) for item in each] for each in (recorded, live))
    places = {key: place for place, key in enumerate(old)}
    present = set(new)
    vacant = chain((place for place, key in enumerate(old) if key not in present), count(len(old)))
    order = [places[key] if key in places else next(vacant) for key in new]
    return [item for _, item in sorted(zip(order, live, strict=True), key=lambda placed: placed[0])]


async def having(cloud: Cloud, collection: Collection, field: str, *values: str) -> list[Document]:
    """The objects in which a field has one of these values. A service may silently drop a filter."""
    if not values:
        return []
    wanted = set(values)
    listed = await cloud.list(collection.service, collection.listing, collection.plural, params={field: sorted(wanted)})
    return [each for each in listed if each.get(field) in wanted]


def token_of(key: str) -> str:
    return f"[stoker:{key}]"


def has_token(document: Document) -> bool:
    """Whether a resource of some stack made this object."""
    return bool(_TOKEN.search(str(document.get("description"))))


def without_tokens(value: Any) -> Any:
    """What the cloud shows, with each description as its user wrote it."""
    if isinstance(value, list):
        return [without_tokens(item) for item in value]
    if isinstance(value, dict):
        return {
            key: _TOKEN.sub("", item) if key == "description" and isinstance(item, str) else without_tokens(item)
            for key, item in value.items()
        }
    return value
