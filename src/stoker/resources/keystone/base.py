"""What Keystone's types share."""

from collections.abc import Iterable
from typing import Any, ClassVar

from stoker.cloud import Cloud, Collection, Document, Params
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import changeable, claim
from stoker.resources.empty_values import SWITCHED_ON
from stoker.resources.rest import RestType
from stoker.resources.schema import Property, Shape, Update
from stoker.resources.tokens import Carrier


def _collection(singular: str) -> Collection:
    return Collection("identity", f"/{singular}s", singular, f"{singular}s")


DOMAINS, PROJECTS, USERS, GROUPS, ROLES = map(_collection, ("domain", "project", "user", "group", "role"))
REGIONS, SERVICES, ENDPOINTS = map(_collection, ("region", "service", "endpoint"))

DESCRIPTION = changeable(Shape.STRING, "What it is for.")
EMPTY_DESCRIPTION = changeable(Shape.STRING, "What it is for.", default="")
ENABLED = changeable(Shape.BOOLEAN, "Whether it can be used.", default=True, if_empty=SWITCHED_ON)
DOMAIN = Property(Shape.STRING, "Its domain.", default="default", refers="keystone.domain", update=Update.REFUSE)

_LONGEST_NAME = 64
_OWN_DOMAIN = "(the tree makes its domain)"


class KeystoneType(RestType):
    admin = True
    carrier = Carrier.DESCRIPTION
    update_method = "PATCH"
    terse = True  # The reply to an update has some fields twice.
    renamed = {"domain": "domain_id"}
    cleared = {"description": ""}
    filters: ClassVar[tuple[str, ...]] = ("name", "domain_id")
    generated = True

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        return {name: value for name, value in wanted.items() if value or name not in ("name", "id")}

    def fields(self, properties: Properties, physical_name: str) -> Document:
        fields = super().fields(properties, physical_name[-_LONGEST_NAME:])
        return {**fields, "name": fields["name"].strip()} if "name" in fields else fields

    def claims(self, properties: Properties) -> Iterable[str]:
        name = properties.get("name")
        if "name" not in self.unique or not isinstance(name, str):
            return ()
        return claim(f"{self.collection.noun} name", properties.get("domain", ""), name.strip().lower())

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        # Keystone leaves out some fields that are empty.
        return super().drift(context, {**self.cleared, **live})

    async def listed(self, context: Context, params: Params) -> list[Document]:
        # No list can be narrowed by the token, and a domain's roles are listed only by its id.
        asked = self.creation(context.copy)
        return await super().listed(context, {field: asked[field] for field in self.filters if field in asked})


class InDomain(KeystoneType):
    """Keystone cannot move an object to another domain. It is replaced only if its domain in the tree is."""

    unique = ("name", "domain")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        settled = await super().settle(cloud, wanted, copy, peers)
        return {**settled, _OWN_DOMAIN: True} if peers(wanted["domain"]) else settled

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return name == _OWN_DOMAIN or super().same(name, wanted, copy)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "domain" and (_OWN_DOMAIN in wanted or _OWN_DOMAIN in copy.properties):
            return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)
