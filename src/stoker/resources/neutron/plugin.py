"""The base of the types of Neutron's plug-ins, which are declared from schemas."""

from stoker.resources.from_schema import SchemaType
from stoker.resources.neutron.base import NeutronType


class PluginType(SchemaType, NeutronType):
    makes_way = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.optional = {name for name, it in cls.properties.items() if not it.required} - {"name", "description"}
