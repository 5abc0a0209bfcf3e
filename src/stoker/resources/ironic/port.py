"""OS::Ironic::Port."""

from stoker.cloud import Document
from stoker.model.changes import Disruption
from stoker.resources.base import Context, Properties
from stoker.resources.from_schema import SchemaType
from stoker.resources.schema import Attribute
from stoker.sandbox.schemas import ironic


class Port(SchemaType):
    """A network interface of a bare metal node."""

    name = "OS::Ironic::Port"
    schema = ironic.PORTS
    renamed = {"node": "node_uuid", "portgroup": "portgroup_uuid"}
    amended = {"pxe_enabled": {"default": None}, "is_smartnic": {"default": None}}
    echoed = schema.keys
    attributes = {"internal_info": Attribute("What Ironic itself has noted on it.", live=True)}
    unique = ("address",)
    filters = ("address",)
    loss = Disruption.RESTART

    def fields(self, properties: Properties, physical_name: str) -> Document:
        given = {name: it for name, it in properties.items() if it != ""}
        return super().fields(given | {"address": properties["address"].lower()}, physical_name)

    async def write(self, context: Context, fields: Document) -> Document:
        """Ironic silently ignores a port group unless that is the first operation of the patch."""
        of, order = self.collection, sorted(fields, key=lambda field: field != "portgroup_uuid")
        patch = [{"op": "add", "path": f"/{field}", "value": fields[field]} for field in order]
        return of.unwrap(await context.cloud.patch(of.service, of.url(context.id), patch, version=of.version))
