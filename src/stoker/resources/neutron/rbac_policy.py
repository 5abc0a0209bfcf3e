"""OS::Neutron::RBACPolicy."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from stoker.cloud import Document
from stoker.resources.base import Properties
from stoker.resources.declaring import changeable, one_of
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import base
from stoker.resources.rest import RestType
from stoker.resources.schema import Flaw, Property, Shape

_KINDS = ("network", "qos_policy", "security_group", "address_scope", "subnetpool")


class RBACPolicy(RestType):
    """Lets another project use an object."""

    name = "OS::Neutron::RBACPolicy"
    collection = base.RBAC_POLICIES
    extension = "rbac-policies"
    properties = {
        "object_type": Property(Shape.STRING, "The kind of object.", required=True, constraints=one_of(*_KINDS)),
        "object_id": Property(Shape.STRING, "The object.", required=True),
        "action": Property(
            Shape.STRING,
            "How it may be used.",
            required=True,
            constraints=one_of("access_as_shared", "access_as_external"),
        ),
        "target_tenant": changeable(Shape.STRING, "The id of that project, or * for all.", required=True),
        "tenant_id": base.TENANT_ID,
    }
    unique = ("object_id", "action", "target_tenant")
    filters = ("object_id",)
    generated = True
    part_of = "object_id"

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if properties.get("action") == "access_as_external" and properties.get("object_type") in _KINDS[1:]:
            yield Flaw(("action",), "'access_as_external' is only for a network")

    def referring(self, properties: Properties) -> Mapping[str, Property]:
        return next((_REFERRING[kind] for kind in _KINDS if kind == properties.get("object_type")), self.properties)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """A policy for every project is what `shared` or `router:external` stands for, where a type has those."""
        is_said = live["target_tenant"] == "*" and live["object_type"] != "security_group"
        return None if is_said else await super().describe(project, live)


_REFERRING = {
    kind: {"object_id": replace(RBACPolicy.properties["object_id"], refers=f"neutron.{kind}")} for kind in _KINDS
}
