"""What Designate's types share."""

from stoker.cloud import Collection, Document, Params
from stoker.resources.base import Context
from stoker.resources.declaring import between, changeable
from stoker.resources.rest import RestType
from stoker.resources.schema import Shape
from stoker.resources.states import States
from stoker.resources.tokens import Carrier
from stoker.template.constraints import Length

ZONES = Collection("dns", "/zones", "", "zones")
RECORD_SETS = Collection("dns", "/zones/{zone}/recordsets", "", "recordsets", called="record set")

NAME_LENGTH = (Length(None, 255),)
TTL = changeable(
    Shape.INTEGER, "The seconds for which resolvers may keep its records.", constraints=between(1, 2**31 - 1)
)
DESCRIPTION = changeable(Shape.STRING, "What it is for.", constraints=(Length(None, 160),))


class DesignateType(RestType):
    replace_if_broken = False  # Its ERROR only means that a name server is behind.
    carrier = Carrier.SHORT_DESCRIPTION
    states = States(
        moving=("PENDING",), failed=("ERROR",), gone=("DELETED",), deleting=("action", "DELETE"), undeleted=("ERROR",)
    )

    async def listed(self, context: Context, params: Params) -> list[Document]:
        # Designate would read a `<` or a `!` at the start of a description as an operator.
        return await super().listed(context, {"name": self.creation(context.copy)["name"]})
