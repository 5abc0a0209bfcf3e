"""What flavors, volume types and their like share: maps of specs, and lists of who may use them."""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from typing import Any, ClassVar

from stoker.cloud import Cloud, Document, NotFound, Params
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Context, Properties
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.rest import RestType
from stoker.resources.schema import Property, Shape

PROJECT = Property(Shape.STRING, refers="keystone.project")
"""The item of a list of projects."""


def as_texts(specs: Mapping[str, Value]) -> dict[str, Value]:
    """These services keep only text. A null says nothing."""
    return {key: str(it) if isinstance(it, int | float) else it for key, it in specs.items() if it is not None}


def unmet(wanted: Mapping[str, Value], held: Mapping[str, Value]) -> dict[str, Value]:
    return {key: value for key, value in as_texts(wanted).items() if held.get(key) != value}


class CatalogEntry(RestType):
    """Something that an administrator offers to projects. Its specs and access are set after it is created."""

    admin = True
    unique = ("name",)
    apart: ClassVar[Set[str]] = frozenset()
    """The fields that `arrange` sets, by calls of their own."""
    in_full: ClassVar[Params] = {}
    """What makes a list show private entries too."""
    generated = True

    def creation(self, copy: Copy) -> Document:
        return {field: value for field, value in super().creation(copy).items() if field not in self.apart}

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        return {
            field: it
            for field, it in (await super().changes(context, wanted, changed)).items()
            if field not in self.apart
        }

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        if isinstance(asked, dict):
            return bool(as_texts(asked) == live)
        return set(asked) == set(live) if isinstance(asked, list) else super().holds(field, asked, live)

    async def listed(self, context: Context, params: Params) -> list[Document]:
        return await super().listed(context, self.in_full)

    async def set_extra_specs(self, context: Context, step: str, held: Mapping[str, str], wanted: Properties) -> None:
        """Leaves exactly the wanted specs under this step of the object's path."""
        of = self.collection
        for key in sorted(held.keys() - as_texts(wanted).keys()):
            with suppress(NotFound):
                await context.cloud.delete(of.service, of.url(context.id, step, key))
        if missing := unmet(wanted, held):
            await context.cloud.post(of.service, of.url(context.id, step), {"extra_specs": missing})

    async def set_members(
        self, context: Context, held: Iterable[str], wanted: Iterable[str], *, add: str, remove: str, key: str
    ) -> None:
        """Leaves exactly the wanted members, by the actions of these names."""
        of, old, new = self.collection, set(held), set(wanted)
        for action, members in ((add, new - old), (remove, old - new)):
            for member in sorted(members):
                await context.cloud.post(of.service, of.url(context.id, "action"), {action: {key: member}})

    async def with_access(self, cloud: Cloud, live: Document, *, may_read: bool) -> Document:
        """The entry, with the projects that may use it if it is private."""
        return live

    async def complete(self, context: Context, live: Document) -> Document:
        return await self.with_access(context.cloud, live, may_read=not context.copy.external)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        return await super().describe(project, await self.with_access(project.cloud, live, may_read=True))
