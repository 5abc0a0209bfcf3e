"""OS::Keystone::User and Group."""

from collections.abc import Iterable, Mapping, Set

from msgspec.structs import replace

from stoker.cloud import Document
from stoker.model.records import Health
from stoker.resources.base import Context, Observation, Properties
from stoker.resources.declaring import NAME, SHOW, changeable, echoes
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.keystone import base
from stoker.resources.keystone.ties import ROLES, Ties, flaws_in_roles, grants, memberships, retie, standing
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Widening


class Actor(base.InDomain):
    """A user or a group. Keystone deletes its role assignments and memberships with it."""

    unsent = {"roles", "groups"}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return flaws_in_roles(properties)

    def _ties(self, actor: str, properties: Properties) -> Mapping[str, Ties]:
        return {"roles": grants(self.collection.singular, actor, properties), "groups": memberships(actor, properties)}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if changed & self.unsent:
            old, new = (self._ties(context.id, it) for it in (context.copy.properties, wanted))
            await retie(context, [*old["roles"], *old["groups"]], {**new["roles"], **new["groups"]})
        return live

    async def observe(self, context: Context) -> Observation:
        seen = await super().observe(context)
        if seen.health is Health.MISSING:
            return seen
        drift = dict(seen.drift)
        for name, ties in self._ties(context.id, context.copy.properties).items():
            if (left := await standing(context.cloud, ties)) != ties:
                drift[name] = list(left.values())
        detail = f"the {self.collection.noun} has drifted in {', '.join(drift)}"
        return replace(seen, health=Health.DRIFTED, detail=detail, drift=drift) if drift else seen

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        found = await super().describe(project, live)
        unread = "roles, groups and password" if "password" in self.properties else "roles"
        return found and replace(found, omissions=(f"its {unread} are left out, so a replacement would have none",))


class User(Actor):
    """A user, with its groups and roles."""

    name = "OS::Keystone::User"
    collection = base.USERS
    lookup = "keystone.user"
    properties = {
        "name": NAME,
        "domain": base.DOMAIN,
        "description": base.EMPTY_DESCRIPTION,
        "enabled": base.ENABLED,
        "email": changeable(Shape.STRING, "Its email address."),
        "password": changeable(
            Shape.STRING,
            "Its password.",
            secret=True,
            if_empty=Widening(
                "let anyone log in as this user with an empty password",
                "Give a password, or leave the property out.",
                unless=lambda user: "password" not in user,
            ),
        ),
        "default_project": changeable(Shape.STRING, "The project that it logs in to.", refers="keystone.project"),
        "groups": changeable(Shape.LIST, "Its groups.", item=Property(Shape.STRING, refers="keystone.group")),
        "roles": ROLES,
    }
    attributes = {
        **echoes(name="Its name.", enabled="Whether it can log in."),
        "domain_id": Attribute("Its domain."),
        "default_project_id": Attribute("The project that it logs in to.", depends=("default_project",)),
        "password_expires_at": Attribute("When its password expires, if ever.", depends=("password",)),
        "show": SHOW,
    }
    renamed = {"domain": "domain_id", "default_project": "default_project_id"}
    cleared = {"email": None, "default_project_id": None}


class Group(Actor):
    """A group of users, who share its roles."""

    name = "OS::Keystone::Group"
    collection = base.GROUPS
    lookup = "keystone.group"
    properties = {"name": NAME, "domain": base.DOMAIN, "description": base.EMPTY_DESCRIPTION, "roles": ROLES}
