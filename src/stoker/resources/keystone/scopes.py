"""OS::Keystone::Domain, Project and Role."""

from collections.abc import Sequence
from contextlib import suppress

from stoker.cloud import SECURITY_GROUPS, CloudError, Document, NotFound
from stoker.model.changes import Disruption
from stoker.resources.base import Context
from stoker.resources.declaring import NAME, SHOW, changeable, echoes
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.keystone import base
from stoker.resources.parts import list_parts, part_of
from stoker.resources.roles import Part
from stoker.resources.schema import Attribute, Property, Shape

_IN_A_DOMAIN = base.PROJECTS, base.USERS, base.GROUPS, base.ROLES


class Domain(base.KeystoneType):
    """A realm of projects, users and groups."""

    name = "OS::Keystone::Domain"
    collection = base.DOMAINS
    lookup = "keystone.domain"
    loss = Disruption.DATA_LOSS
    properties = {"name": NAME, "description": base.DESCRIPTION, "enabled": base.ENABLED}
    unique = ("name",)

    async def find_parts(self, context: Context) -> Sequence[Part]:
        live = await context.cloud.read(self.collection, context.id)
        kinds = _IN_A_DOMAIN if live and not live["enabled"] else ()
        return [part_of(kind.noun, it) for kind in kinds for it in await list_parts(context, kind, "domain_id")]

    async def delete(self, context: Context) -> None:
        """Keystone deletes only a disabled domain, since all that is in it goes too. An empty one needs no guard."""
        live = await context.cloud.read(self.collection, context.id) if context.copy.id else None
        if live and live["enabled"]:
            for kind in _IN_A_DOMAIN:
                if inside := await context.cloud.having(kind, "domain_id", context.id):
                    message = f"the domain still has the {kind.noun} '{inside[0]['name']}'"
                    raise CloudError(f"{message}: disable the domain, to delete it with all that is in it", 403)
            await self.write(context, {"enabled": False})
        await super().delete(context)


class Project(base.InDomain):
    """A project, which owns the objects of other services."""

    name = "OS::Keystone::Project"
    collection = base.PROJECTS
    lookup = "keystone.project"
    loss = Disruption.DATA_LOSS
    properties = {
        "name": NAME,
        "domain": base.DOMAIN,
        "description": base.EMPTY_DESCRIPTION,
        "enabled": base.ENABLED,
        "parent": Property(Shape.STRING, "The project that it lies under.", refers="keystone.project"),
        "tags": changeable(Shape.LIST, "Its tags.", default=[]),
    }
    attributes = {
        **echoes(name="Its name.", enabled="Whether it can be used."),
        "domain_id": Attribute("Its domain."),
        "parent_id": Attribute("The project that it lies under, or else its domain."),
        "is_domain": Attribute("Whether it acts as a domain."),
        "show": SHOW,
    }
    renamed = {"domain": "domain_id", "parent": "parent_id"}

    async def delete(self, context: Context) -> None:
        await self.delete_remains(context)
        await super().delete(context)

    async def delete_remains(self, context: Context) -> None:
        # Neutron gives each project a group unasked, and would keep it for ever.
        if context.copy.id and await context.cloud.endpoint("network"):
            for group in await context.cloud.having(SECURITY_GROUPS, "project_id", context.id):
                if group["name"] == "default":
                    with suppress(NotFound):
                        await context.cloud.delete("network", SECURITY_GROUPS.url(group["id"]))

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        is_on_top = live["parent_id"] == live["domain_id"]
        return await super().describe(project, {**live, "parent_id": None} if is_on_top else live)


class Role(base.KeystoneType):
    """A role, for users and groups to be given."""

    name = "OS::Keystone::Role"
    collection = base.ROLES
    lookup = "keystone.role"
    properties = {
        "name": NAME,
        "domain": Property(Shape.STRING, "The domain that it belongs to, if any.", refers="keystone.domain"),
    }
    unique = ("name", "domain")
