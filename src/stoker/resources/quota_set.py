"""The base of the quotas that are set by a PUT on a project, and reset by a DELETE."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, ClassVar

from stoker.cloud import Collection, Document
from stoker.model.records import Health
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType, StepFailed
from stoker.resources.declaring import SHOW, between, changeable, claim
from stoker.resources.schema import Flaw, Property, Shape


def limits(**counted: str) -> Mapping[str, Property]:
    """The properties of a quota on these things."""
    return {
        "project": Property(Shape.STRING, "Whose quota it is.", required=True, refers="keystone.project"),
        **{
            name: changeable(Shape.INTEGER, f"The most {what}, or -1 for no limit.", constraints=between(-1))
            for name, what in counted.items()
        },
    }


class QuotaSet(ResourceType):
    """It has no object of its own, and its id is a generated name."""

    service: ClassVar[str]
    path: ClassVar[str] = "/os-quota-sets"
    key: ClassVar[str] = "quota_set"
    attributes = {"show": SHOW}
    attachment = True
    admin = True
    sets_quota = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if not _limits(properties):
            yield Flaw((), "a quota needs at least one limit", f"Choose from: {', '.join(_limits(self.properties))}.")

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim(f"{self.service} quota", properties.get("project"))

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return self.claims(properties)

    async def create(self, context: Context) -> str:
        # If this is refused the copy has no id, so its delete does not reset what others had set.
        await self._write(context, _limits(context.copy.properties))
        return context.copy.physical_name

    async def find(self, context: Context) -> Sequence[str]:
        return [] if _drift(context.copy.properties, await self._read(context)) else [context.copy.physical_name]

    async def finish(self, context: Context) -> Attributes:
        return {"show": await self._read(context)}

    async def observe(self, context: Context) -> Observation:
        if context.copy.external:
            raise StepFailed("a quota cannot be external: it is found only by its project")
        live = await self._read(context)
        if drift := _drift(context.copy.properties, live):
            return Observation(Health.DRIFTED, f"the quota has drifted in {', '.join(drift)}", {"show": live}, drift)
        return Observation(attributes={"show": live})

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if removed := context.copy.properties.keys() - wanted.keys() - self._set_by_others(context):
            await self._reset(context, removed)
        if fields := {name: limit for name, limit in _limits(wanted).items() if name in changed}:
            await self._write(context, fields)
        return await self.finish(context)

    async def delete(self, context: Context) -> None:
        if context.copy.id and (theirs := self._set_by_others(context)):
            await self._reset(context, context.copy.properties.keys() - theirs)
        elif context.copy.id:
            await context.cloud.delete(self.service, self._url(context))

    def _set_by_others(self, context: Context) -> set[str]:
        """The properties of the tree's other quotas on the same project, which stay."""
        claimants = (it for held in self.claims(context.copy.properties) for it in context.claimants(held))
        others = (it for it in claimants if it.id and it.key != context.copy.key and context.is_kept(it.id))
        return {name for it in others for name in it.properties}

    async def _reset(self, context: Context, names: Set[str]) -> None:
        """The service resets only all limits at once, so the others are noted first and set again."""
        before = context.copy.data.get("limits") or await self._read(context)
        await context.remember(limits=before)
        await context.cloud.delete(self.service, self._url(context))
        defaults = await self._read(context)
        if kept := {name: it for name, it in before.items() if name not in names and it != defaults.get(name)}:
            await self._write(context, kept)
        await context.remember(limits=None)

    def _url(self, context: Context) -> str:
        quota_sets = Collection(self.service, self.path, self.key, "", called="project")
        return quota_sets.url(context.copy.properties["project"])

    async def _read(self, context: Context) -> Document:
        return dict((await context.cloud.get(self.service, self._url(context)))[self.key])

    async def _write(self, context: Context, fields: Document) -> None:
        await context.cloud.put(self.service, self._url(context), {self.key: fields})


def _limits(properties: Mapping[str, Any]) -> Document:
    return {name: limit for name, limit in properties.items() if name != "project"}


def _drift(properties: Properties, live: Document) -> Document:
    return {name: live[name] for name, limit in _limits(properties).items() if live.get(name, limit) != limit}
