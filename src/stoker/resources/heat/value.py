"""OS::Heat::Value."""

from collections.abc import Iterable

from stoker.resources.base import Attributes, Properties, ResourceType
from stoker.resources.coercion import coerce
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template.constraints import AllowedValues

_SHAPES = {
    "string": Shape.STRING,
    "number": Shape.NUMBER,
    "comma_delimited_list": Shape.LIST,
    "json": Shape.MAP,
    "boolean": Shape.BOOLEAN,
}
# `validate` cannot tell a secret from any other value, so it quotes none.
_TYPES = {name: {"value": Property(shape, secret=True)} for name, shape in _SHAPES.items()}


class Value(ResourceType):
    """Gives an expression a name, so that it is written once."""

    name = "OS::Heat::Value"
    properties = {
        "value": Property(Shape.ANY, "The expression.", required=True, update=Update.IN_PLACE),
        "type": Property(
            Shape.STRING, "What the value must fit.", update=Update.IN_PLACE, constraints=(AllowedValues((*_TYPES,)),)
        ),
    }
    attributes = {
        "value": Attribute("What the expression came to.", depends=("value",)),
        "show": Attribute("Always null."),
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        declared = _TYPES.get(properties.get("type", ""))
        return coerce(declared, {"value": properties["value"]})[1] if declared else ()

    def foresee(self, wanted: Properties) -> Attributes:
        # As in Heat, `type` only vets the value: "5" passes for a number, and stays "5".
        return {"value": wanted["value"], "show": None}
