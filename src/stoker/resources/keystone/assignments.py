"""OS::Keystone::UserRoleAssignment and GroupRoleAssignment."""

from collections.abc import Iterable, Set
from typing import ClassVar

from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType, StepFailed
from stoker.resources.declaring import changeable
from stoker.resources.keystone.ties import ROLES, Ties, flaws_in_roles, grants, retie, standing
from stoker.resources.schema import Attribute, Flaw, Shape


class Assignment(ResourceType):
    actor: ClassVar[str]
    attributes = {"show": Attribute("Always null.")}
    service = "identity"
    admin = True
    attachment = True
    adoptable = False  # It has no id in Keystone, nor in Heat. To give the roles again changes nothing.

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return flaws_in_roles(properties)

    def reference(self, copy: Copy) -> Value:
        return copy.path.rpartition("/")[2]

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def claims(self, properties: Properties) -> Iterable[str]:
        # Deleting the old copy after its replacement is created would take the role away from both.
        return [f"role assignment:{path}" for path in self._grants(properties)]

    async def finish(self, context: Context) -> Attributes:
        return await self.update(context, context.copy.properties, self.properties.keys())

    async def observe(self, context: Context) -> Observation:
        if context.copy.external:
            raise StepFailed("a role assignment cannot be external: it has no id")
        asked, attributes = self._grants(context.copy.properties), context.copy.attributes
        left = await standing(context.cloud, asked)
        if left == asked:
            return Observation(attributes=attributes)
        if not left:
            return Observation(Health.MISSING, f"the {self.actor} has none of these roles")
        drift = {"roles": list(left.values())}
        return Observation(Health.DRIFTED, f"the {self.actor} has lost some of these roles", attributes, drift)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        old = context.copy.properties
        # A role may have moved to the user's or the group's own list.
        owner = context.peer(old[self.actor])
        spared = grants(self.actor, owner.id, owner.properties) if owner else {}
        await retie(context, self._grants(old), self._grants(wanted), spared)
        return self.foresee(wanted)

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            await self.update(context, {}, {"roles"})

    def _grants(self, properties: Properties) -> Ties:
        return grants(self.actor, properties.get(self.actor), properties)


class UserRoleAssignment(Assignment):
    """Gives roles to a user."""

    name = "OS::Keystone::UserRoleAssignment"
    actor = "user"
    properties = {"user": changeable(Shape.STRING, "The user.", required=True, refers="keystone.user"), "roles": ROLES}


class GroupRoleAssignment(Assignment):
    """Gives roles to a group."""

    name = "OS::Keystone::GroupRoleAssignment"
    actor = "group"
    properties = {
        "group": changeable(Shape.STRING, "The group.", required=True, refers="keystone.group"),
        "roles": ROLES,
    }
