"""OS::Barbican::Order."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.cloud import Document, NotFound, Params
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import is_known
from stoker.resources.barbican import base
from stoker.resources.base import Attributes, Context, Observation, Properties
from stoker.resources.declaring import SHOW, is_set, one_of
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Widening

_OF_KEYS = ("algorithm", "bit_length", "mode", "payload_content_type", "expiration")
_TAKES = {
    "key": _OF_KEYS,
    "asymmetric": (*_OF_KEYS, "pass_phrase"),
    "certificate": ("request_type", "subject_dn", "source_container_ref", "ca_id", "profile", "request_data"),
}
_RESULTS = {"secret_ref": base.SECRETS, "container_ref": base.CONTAINERS}
_FOR_CERTIFICATES = Property(Shape.STRING, "Only for a certificate.")


class Order(base.BarbicanType):
    """A key or a key pair that Barbican generates."""

    name = "OS::Barbican::Order"
    collection = base.ORDERS
    loss = Disruption.DATA_LOSS  # The stack forgets the key.
    replace_if_broken = True  # An order in error has no key.
    properties = {
        "type": Property(Shape.STRING, "What to generate.", required=True, constraints=one_of(*_TAKES)),
        "name": base.NAME,
        "algorithm": base.ALGORITHM,
        "bit_length": Property(Shape.INTEGER, "The key's length."),
        "mode": base.MODE,
        "payload_content_type": Property(Shape.STRING, "The type that the key is kept as."),
        "expiration": base.EXPIRATION,
        "pass_phrase": Property(
            Shape.STRING,
            "What the private key is encrypted with.",
            secret=True,
            if_empty=Widening(
                "leave the new private key unencrypted",
                "Give the one that it has. Any change to it orders another key.",
                restricted=bool,
            ),
        ),
        **dict.fromkeys(("subject_dn", "ca_id", "profile", "request_data"), _FOR_CERTIFICATES),
        "request_type": replace(_FOR_CERTIFICATES, constraints=one_of("stored-key", "simple-cmc", "custom")),
        "source_container_ref": replace(_FOR_CERTIFICATES, refers="barbican.container"),
    }
    attributes = {
        "status": base.STATUS,
        "order_ref": Attribute("Its URL.", fresh=True),
        "secret_ref": Attribute("The URL of the key."),
        "container_ref": Attribute("The URL of the key pair's container."),
        "public_key": Attribute("The public half of the pair.", on_demand=True),
        "private_key": Attribute("The private half of the pair.", secret=True, on_demand=True),
        "certificate": Attribute("The certificate.", on_demand=True),
        "intermediates": Attribute("The rest of the certificate's chain.", on_demand=True),
        "show": SHOW,
    }
    renamed = {"pass_phrase": "passphrase"}
    filters = ()

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if not is_known(kind := properties["type"]):
            return
        for name in properties:
            if name not in ("type", "name", *_TAKES[kind]) and is_set(properties, name):
                yield Flaw((name,), f"an order of type {kind} takes no '{name}'")
        if kind != "certificate" and not properties.keys() >= {"algorithm", "bit_length"}:
            yield Flaw((), f"an order of type {kind} needs 'algorithm' and 'bit_length'")
        if is_set(properties, "profile") and not properties.get("ca_id"):
            yield Flaw(("profile",), "'profile' needs a 'ca_id'")

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        if properties["type"] == "certificate":
            yield Flaw(("type",), "an order for a certificate is not supported: Barbican no longer issues them")

    async def create(self, context: Context) -> str:
        meta = self.creation(context.copy)
        return await context.cloud.create(self.collection, {"type": meta.pop("type"), "meta": meta})

    async def listed(self, context: Context, params: Params) -> list[Document]:
        return [{**order["meta"], **order} for order in await super().listed(context, params)]

    async def complete(self, context: Context, live: Document) -> Document:
        meta = {field: value for field, value in live["meta"].items() if field != "passphrase"}
        return {"name": None, **meta, **live, "meta": meta}

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        own = {field: value for field, value in live.items() if field not in ("name", *live["meta"])}
        return super().read_attributes(copy, own)

    async def observe(self, context: Context) -> Observation:
        seen, known = await super().observe(context), context.copy.attributes
        if seen.health is Health.MISSING and not context.copy.external and await _has_its_key(context):
            # The key is what the stack needs. A new order would make another, and leave this one with no record.
            detail = f"the order no longer exists, but its key does: {', '.join(_keys(context.copy))}"
            return Observation(attributes=known).with_stuck({"order_ref": None}, detail)
        for field, kind in _RESULTS.items():
            if (ref := seen.attributes.get(field)) and not await context.cloud.read(kind, ref):
                return replace(seen, health=Health.BROKEN, detail=f"the order's {kind.noun} no longer exists")
        return seen

    async def fetch(self, context: Context, attribute: str) -> Any:
        ref = context.copy.attributes.get("container_ref")
        secret = ref and base.members(await context.cloud.read(base.CONTAINERS, ref)).get(attribute)
        return await base.payload_of(context.cloud, secret) if secret else None

    async def left_behind(self, context: Context) -> str:
        refs = _keys(context.copy)
        return f"the key that it generated stays in Barbican: {', '.join(refs)}" if refs else ""

    async def delete(self, context: Context) -> None:
        """The key stays, as data may be encrypted with it. An unfinished order's key was never used, and is deleted."""
        cloud = context.cloud
        order = await cloud.read(self.collection, context.id) if context.copy.id and not context.copy.ready else None
        if self.states.is_moving(order):
            order = await cloud.wait(self.collection, context.id, lambda seen: not self.states.is_moving(seen))
        made = [(kind, order[field]) for field, kind in _RESULTS.items() if order and order.get(field)]
        for kind, ref in made:
            inside = base.members(await cloud.read(kind, ref)).values()
            for path in (*map(base.SECRETS.url, inside), kind.url(ref)):
                with suppress(NotFound):
                    await cloud.delete(kind.service, path)
        await super().delete(context)


def _keys(copy: Copy) -> list[str]:
    return [ref for field in _RESULTS if (ref := copy.attributes.get(field))]


async def _has_its_key(context: Context) -> bool:
    known = context.copy.attributes
    return any([await context.cloud.read(kind, known[field]) for field, kind in _RESULTS.items() if known.get(field)])
