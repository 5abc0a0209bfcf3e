"""The base of types that are one object in one REST collection, made and deleted by a single call."""

import json
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any, ClassVar

from stoker.cloud import LOOKUPS, Collection, Document, NotFound, Params, Request
from stoker.model.records import Copy, Health
from stoker.model.values import is_known
from stoker.model.waiting import all_of
from stoker.resources.adoption import keep_name, kept_name, own_object, require_fit
from stoker.resources.base import Attributes, Context, LeftToParent, Observation, Properties, ResourceType, StepFailed
from stoker.resources.declaring import SHOW, claim
from stoker.resources.documents import contains, in_recorded_order
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.parts import is_going, shown_parts
from stoker.resources.roles import Part
from stoker.resources.schema import Attribute, Update, is_note
from stoker.resources.states import NotDeleted, States
from stoker.resources.tokens import Carrier, tag_of, without_tokens

_BASELINE = "baseline"
"""The note with the earlier value of each field that was changed by hand, and that an update has not set back."""


def baseline_of(copy: Copy) -> Document:
    """The object as Stoker left it. A check compares the fields that it cannot take from the template with this."""
    return {**(copy.attributes.get("show") or {}), **copy.data.get(_BASELINE, {})}


class RestType(ResourceType):
    """Each property is sent as the field of its name, and each attribute is read from the field of its name."""

    collection: ClassVar[Collection]
    """A `{name}` in its path is filled in from the property of that name."""
    attributes: ClassVar[Mapping[str, Attribute]] = {"show": SHOW}
    renamed: ClassVar[Mapping[str, str]] = {}
    """The field of each property that the service calls something else."""
    read_from: ClassVar[Mapping[str, str]] = {}
    """The field of each attribute that the service calls something else."""
    unsent: ClassVar[Set[str]] = frozenset()
    """The properties that are not sent as fields of the object."""
    cleared: ClassVar[Mapping[str, Any]] = {}
    """The value that a field is reset to when its property is removed. A field that is not listed keeps its value."""
    ordered: ClassVar[Set[str]] = frozenset()
    """The fields whose order has a meaning."""
    unique: ClassVar[tuple[str, ...]] = ()
    """The properties that together must be unique. If a replacement keeps them, the old object is deleted first."""
    parts: ClassVar[Mapping[str, str]] = {}
    """The fields that name objects which the service deletes along with this one, and what each is called."""
    carrier: ClassVar[Carrier] = Carrier.NAME
    filters: ClassVar[tuple[str, ...]] = ("name",)
    """The fields that the service's list can filter by. Some services refuse any other."""
    states: ClassVar[States] = States()
    update_method: ClassVar[str] = "PUT"
    watched_if_unset: ClassVar[tuple[str, ...]] = ()
    """The fields in which a check reports a change, though the template does not set them."""
    terse: ClassVar[bool] = False
    """The reply to a write is not the whole object, so the object is read again."""
    part_of: ClassVar[str] = ""
    """The property that names what it is a part of, if its collection does not lie under that."""
    unsayable: ClassVar[Mapping[str, Any]] = {}
    """The settings that it has no property for, each with the value that a new object gets."""

    def __init_subclass__(cls) -> None:
        if "collection" in vars(cls):
            cls.service = cls.collection.service

    # Between properties and fields

    def home(self, copy: Copy) -> Collection:
        """The collection that has this copy's object."""
        if not (parents := self.collection.parents):
            return self.collection
        if copy.external:
            raise StepFailed(f"a {self.collection.noun} cannot be external: it is found only by its {parents[0]}")
        return self.collection.under(copy.properties)

    def field(self, name: str) -> str:
        return self.renamed.get(name, name)

    def fields(self, properties: Properties, physical_name: str) -> Document:
        """The object that the properties ask for."""
        left_out = {*self.unsent, *self.collection.parents}
        given = {self.field(name): it for name, it in properties.items() if not (name in left_out or is_note(name))}
        if "name" in self.properties and "name" not in properties:
            return {self.field("name"): physical_name, **given}
        return given

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        """Whether the live value of a field is what was asked for."""
        return bool(asked == live) if field in self.ordered else contains(live, asked)

    def claims(self, properties: Properties) -> Iterable[str]:
        keys = [properties.get(name, None if name == "name" else "") for name in self.unique]
        if not keys or None in keys or not is_known(keys):
            return ()
        return claim(self.collection.noun, *map(str, keys))

    def watched(self, properties: Properties) -> Iterable[str]:
        """The properties that are checked for drift, if they are set."""
        return (name for name, declared in self.properties.items() if declared.update is Update.IN_PLACE)

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        return self._unmet(context.copy, live, self.watched(context.copy.properties))

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        """The properties that cannot change in place, and in which the live object differs from the copy."""
        fixed = (name for name, declared in self.properties.items() if declared.update is not Update.IN_PLACE)
        return self._unmet(copy, live, (name for name in fixed if name in copy.properties))

    def baseline_fields(self, copy: Copy, live: Document) -> Iterable[str]:
        """The fields that a check compares with their earlier values."""
        return [*self.watched_if_unset, *map(self.field, self.misfits(copy, live))]

    def _unmet(self, copy: Copy, live: Document, names: Iterable[str]) -> dict[str, Any]:
        """The live value of each of these properties in which the object differs from the copy."""
        shown = without_tokens(live)
        asked = self.fields(copy.properties, kept_name(copy, copy.physical_name))
        fields = {name: self.field(name) for name in names}
        return {
            name: shown[field]
            for name, field in fields.items()
            if field in asked and field in shown and not self.holds(field, asked[field], shown[field])
        }

    def creation(self, copy: Copy) -> Document:
        """The fields that `create` sends, without the token."""
        return self.fields(copy.properties, copy.physical_name)

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        """The fields that an update sends."""
        asked = {**self.cleared, **self.fields(wanted, kept_name(context.copy, context.copy.physical_name))}
        return {field: asked[field] for field in map(self.field, sorted(changed)) if field in asked}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        """Makes the further calls that some properties need after a create or an update. Returns the object."""
        return live

    async def complete(self, context: Context, live: Document) -> Document:
        """The object, with any fields added that take further calls to read."""
        return live

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        shown = in_recorded_order(without_tokens(live), copy.attributes.get("show"), self.ordered)
        plain = (name for name, declared in self.attributes.items() if not declared.on_demand)
        return {**{name: shown.get(self.read_from.get(name, name)) for name in plain}, "show": shown}

    # Generating

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        if self.collection.parents:
            listed = await self._under_each_parent(project)
        else:
            listed = await (project.sought_in if self.only_if_named else project.own)(self.collection)
        found = [await self.describe(project, it) for it in listed if not self.states.is_gone(it)]
        return [it for it in found if it]

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """The inverse of `fields`. None for an object that is no resource, such as one that the service has made."""
        fields = {name: self.field(name) for name in self.properties if name not in ("tenant_id", "project_id")}
        usual = {field for field, value in self.cleared.items() if live.get(field) == value}
        properties = {name: live[field] for name, field in fields.items() if field in live and field not in usual}
        whole = properties.get(next(iter(self.collection.parents), self.part_of))
        found = Existing(str(live[self.collection.id]), properties, str(properties.get("name") or ""), whole or "")
        lost = (field for field, value in self.unsayable.items() if live.get(field) and live[field] != value)
        return found.omitting(*(f"the template does not say its {it}, so a replacement would lack that" for it in lost))

    async def _under_each_parent(self, project: ProjectReader) -> list[Document]:
        (name,) = self.collection.parents
        above = await project.own(LOOKUPS[str(self.properties[name].refers)].collection)
        ids = [it["id"] for it in above if it.get(self.collection.plural, True)]  # It may show that it has none.
        lists = await all_of(project.own(self.collection.under({name: it})) for it in ids)
        return [{**it, self.field(name): parent} for parent, each in zip(ids, lists, strict=True) for it in each]

    # Finding the object of an unanswered create

    def likeness(self, copy: Copy) -> Document:
        """The field values that identify the object of an unanswered create."""
        asked = self.creation(copy)
        if self.carrier is Carrier.TAG:
            return {"tags": tag_of(copy.key)}
        if stamp := self.carrier.stamp(asked, copy.key):
            return stamp
        if self._has_generated_name(copy):
            return {self.field("name"): asked[self.field("name")]}
        return {field: asked[field] for field in map(self.field, self.unique) if field in asked} or asked

    def carries_token(self, copy: Copy) -> bool:
        return "alike" not in copy.data

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        # Objects with no token and equal properties are created one at a time. Otherwise, after a crash, no copy could
        # tell which of them is its own.
        has_token = self.carrier is not Carrier.NAME or ("name" in self.properties and "name" not in properties)
        return () if physical_id or has_token else [json.dumps([self.name, dict(properties)], sort_keys=True)]

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        copy = context.copy
        if self._has_generated_name(copy) or self.carrier.stamp(self.creation(copy), copy.key):
            return {}
        return {"alike": await self._alike(context)}

    async def find(self, context: Context) -> Sequence[str]:
        copy, found = context.copy, await self._alike(context)
        if self.carries_token(copy):
            return found
        before = set(copy.data["alike"])
        new = [each for each in found if each not in before and (context.peer(each) or copy).key == copy.key]
        if len(new) > 1:
            raise StepFailed(
                f"a create went unanswered, and any of these may be its {self.collection.noun}: {', '.join(new)}. "
                "Others may have made some, so delete only one that you know to be empty and unused"
            )
        return new

    async def listed(self, context: Context, params: Params) -> list[Document]:
        of = self.home(context.copy)
        return await context.cloud.list(of.service, of.listing, of.plural, params=params, version=of.version)

    def _has_generated_name(self, copy: Copy) -> bool:
        return copy.physical_name.rpartition("-")[2] in str(self.creation(copy).get(self.field("name")))

    async def _alike(self, context: Context) -> list[str]:
        sought = self.likeness(context.copy)
        known = {*self.filters, *self.carrier.stamp({}, "")}
        params = {field: value for field, value in sought.items() if field in known and isinstance(value, str)}
        try:
            listed = await self.listed(context, params)
        except NotFound:
            if not self.collection.parents:
                raise
            return []
        # A service may silently drop a filter.
        return [str(it[self.collection.id]) for it in listed if not self.states.is_gone(it) and self._fits(sought, it)]

    def _fits(self, sought: Document, live: Document) -> bool:
        if self.carrier is Carrier.TAG:
            return sought["tags"] in (live.get("tags") or ())
        shown = [field for field in sought if field in live]
        return bool(shown) and all(self.holds(field, sought[field], live[field]) for field in shown)

    # Steps

    async def create(self, context: Context) -> str:
        fields = self.creation(context.copy)
        stamped = fields | self.carrier.stamp(fields, context.copy.key)
        return await context.cloud.create(self.home(context.copy), stamped)

    async def finish(self, context: Context) -> Attributes:
        properties, reply = context.copy.properties, context.cloud.just_created(context.id)
        live = reply if reply and not self.terse else await self.read(context)
        return await self._conclude(context, live, properties, properties.keys())

    async def observe(self, context: Context) -> Observation:
        live, noun = await context.cloud.look(self.home(context.copy), context.id), self.collection.noun
        if live is None or self.states.is_gone(live):
            return Observation(Health.MISSING, f"the {noun} no longer exists")
        live = await self.complete(context, live)
        attributes = self.read_attributes(context.copy, live)
        if self.states.has_failed(live):
            return Observation(Health.BROKEN, f"the {noun} is in {self.states.describe(live)}", attributes)
        if self.states.is_being_deleted(live):
            return Observation(Health.BROKEN, f"the {noun} is being deleted", attributes)
        if context.copy.external:
            return Observation(attributes=attributes)
        seen = Observation(attributes=attributes)
        if drift := self.drift(context, live):
            seen = Observation(Health.DRIFTED, f"the {noun} has drifted in {', '.join(drift)}", attributes, drift)
        return seen.with_stuck(self._stuck(context.copy, live))

    def _stuck(self, copy: Copy, live: Document) -> dict[str, Any]:
        """The live value of each fixed property that has changed since it was last recorded.

        A value that differed from the start is no drift: it is only the way in which the service writes that value.
        """
        now, then = without_tokens(live), baseline_of(copy)
        fields = {name: self.field(name) for name in self.misfits(copy, live)}
        return {
            name: now.get(field) for name, field in fields.items() if field in then and then[field] != now.get(field)
        }

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        fields = await self.changes(context, wanted, changed)
        live = await (self.write(context, fields) if fields else self.read(context))
        attributes = await self._conclude(context, live, wanted, changed)
        await self._keep_baseline(
            context, attributes["show"], {*fields, *map(self.field, changed & self.properties.keys())}
        )
        return attributes

    async def _keep_baseline(self, context: Context, live: Document, written: Set[str]) -> None:
        """An update records the object as it is now, which must not hide what was done to it by hand."""
        copy, then = context.copy, baseline_of(context.copy)
        fields = set(self.baseline_fields(copy, live)) - written
        kept = {it: then[it] for it in sorted(fields) if it in then and then[it] != live.get(it)}
        if kept != copy.data.get(_BASELINE, {}):
            await context.remember(**{_BASELINE: kept})

    async def delete(self, context: Context) -> None:
        if not context.copy.id:
            return
        of = self.home(context.copy)
        try:
            with suppress(NotFound):
                await context.cloud.delete(of.service, of.url(context.id), version=of.version)
                await self.states.deleted(context.cloud, of, context.id)
        except NotDeleted as error:
            if is_going(context, self.parent_id(context.copy.properties)):
                raise LeftToParent(str(error)) from error
            raise

    def parent_id(self, properties: Properties) -> str | None:
        """The object whose delete takes this one along."""
        return next((properties[name] for name in self.collection.parents), None)

    async def find_parts(self, context: Context) -> Sequence[Part]:
        live = await context.cloud.look(self.home(context.copy), context.id) if self.parts else None
        return shown_parts(live or {}, self.parts)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        copy = context.copy
        asked = self.creation(copy)
        owner = asked.get("project_id", asked.get("tenant_id"))
        live = await self.complete(context, await own_object(context, self.home(copy), "project_id", owner))
        require_fit(context, self.misfits(copy, live))
        if "name" in self.properties:
            await keep_name(context, {"name": live[self.field("name")]})
        return self.read_attributes(context.copy, live)

    async def read(self, context: Context) -> Document:
        """The copy's object. Raises `NotFound`."""
        of = self.home(context.copy)
        return of.unwrap(await context.cloud.get(of.service, of.url(context.id), version=of.version))

    async def write(self, context: Context, fields: Document) -> Document:
        """Sets fields of the copy's object, and returns it."""
        of = self.home(context.copy)
        request = Request(of.service, self.update_method, of.url(context.id), body=of.wrap(fields), version=of.version)
        reply = await context.cloud.send(request)
        return await self.read(context) if self.terse else of.unwrap(reply.body)

    async def until_ready(self, context: Context, live: Document) -> Document:
        """The copy's object, once it is ready."""
        return await self.states.until_ready(context.cloud, self.home(context.copy), context.id, live)

    async def _conclude(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Attributes:
        live = await self.complete(context, await self.until_ready(context, live))
        return self.read_attributes(context.copy, await self.arrange(context, live, wanted, changed))
