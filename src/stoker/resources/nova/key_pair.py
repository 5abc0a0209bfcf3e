"""OS::Nova::KeyPair."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stoker.cloud import KEYPAIRS, Document, NotFound
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.adoption import require_fit
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType, StepFailed
from stoker.resources.schema import Attribute, Property, Shape
from stoker.template.constraints import AllowedValues, Length


class KeyPair(ResourceType):
    """A public key for logging in to servers. Its id is its name."""

    name = "OS::Nova::KeyPair"
    service = "compute"
    lookup = "nova.keypair"
    properties = {
        "name": Property(Shape.STRING, "Its name.", required=True, constraints=(Length(1, 255),)),
        "public_key": Property(Shape.STRING, "The key to import; else a pair is generated."),
        "save_private_key": Property(Shape.BOOLEAN, "Keep the private half of a generated pair.", default=False),
        "type": Property(Shape.STRING, "The kind of key.", constraints=(AllowedValues(("ssh", "x509")),)),
        "user": Property(Shape.STRING, "Its owner, if an admin makes it for another.", refers="keystone.user"),
    }
    attributes = {
        "public_key": Attribute("The public half.", depends=("public_key",)),
        "private_key": Attribute("The private half if it was kept, else empty.", secret=True),
        "show": Attribute("All that Nova shows.", depends=None),
    }

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        default = "ssh" if name == "type" else None
        return bool((wanted.get(name) or default) == (copy.properties.get(name) or default))

    def foresee_reference(self, wanted: Properties) -> Value:
        return wanted["name"]

    def foresee(self, wanted: Properties) -> Attributes:
        given = wanted.get("public_key")
        if given and is_known(given):
            return {"public_key": given, "private_key": ""}
        return {} if wanted["save_private_key"] else {"private_key": ""}

    def claims(self, properties: Properties) -> Iterable[str]:
        name, user = properties.get("name"), properties.get("user")
        if not name or not is_known([name, user]):
            return ()
        return [f"keypair:{user}:{name}" if user else f"keypair:{name}"]

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        properties = context.copy.properties
        if given := properties.get("public_key"):
            return {"public_key": given}
        # Nova tells a private key only once, in a reply that can be lost.
        from stoker.resources.nova.key_generation import generate

        public, private = generate(properties.get("type", "ssh"), context.clock.now())
        return {"public_key": public} | ({"private_key": private} if properties["save_private_key"] else {})

    async def create(self, context: Context) -> str:
        properties = context.copy.properties
        name: str = properties["name"]
        if await _read(context):
            # Only an earlier try of ours can have put our key under a name that was free.
            if await self.find(context):
                return name
            raise StepFailed(f"a key pair named '{name}' already exists")
        await context.remember(name_was_free=True)
        body = {"name": name, "public_key": context.copy.data["public_key"], **_owner(properties)}
        if "type" in properties:
            body["type"] = properties["type"]
        version = _version(properties)
        if {".", "@"} & set(name) and await context.cloud.supports("compute", "2.92"):
            version = "2.92"
        await context.cloud.post("compute", KEYPAIRS.path, {"keypair": body}, version=version)
        return name

    def carries_token(self, copy: Copy) -> bool:
        return False

    async def find(self, context: Context) -> Sequence[str]:
        found = context.copy.data.get("name_was_free") and await _read_own(context)
        return [found["name"]] if found else []

    async def finish(self, context: Context) -> Attributes:
        seen = await self.observe(context)
        if seen.health is Health.MISSING:
            raise StepFailed(seen.detail)
        return seen.attributes

    async def observe(self, context: Context) -> Observation:
        found = await _read_own(context)
        if not found:
            return Observation(Health.MISSING, f"key pair '{context.id}' no longer exists")
        keys = {"public_key": found["public_key"], "private_key": "", **context.copy.data}
        return Observation(attributes={"show": found} | {name: keys[name] for name in ("public_key", "private_key")})

    async def delete(self, context: Context) -> None:
        properties = context.copy.properties
        if context.copy.id and await _read_own(context):
            url = KEYPAIRS.url(context.id)
            await context.cloud.delete("compute", url, params=_owner(properties), version=_version(properties))

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        properties = context.copy.properties
        held, given = (await super().adopt(context, notes))["public_key"], properties.get("public_key")
        require_fit(context, ["public_key"] if given and given.strip() != held.strip() else [])
        await context.remember(public_key=given or held)
        if properties["save_private_key"] and not given:
            if not notes.get("private_key") or not isinstance(notes["private_key"], str):
                raise StepFailed("its resource_data has no usable 'private_key', and Nova keeps none")
            await context.remember(private_key=notes["private_key"])
        return await self.finish(context)


async def _read(context: Context) -> Document | None:
    properties = context.copy.properties
    try:
        url = KEYPAIRS.url(context.copy.id or properties["name"])
        body = await context.cloud.get("compute", url, params=_owner(properties), version=_version(properties))
    except NotFound:
        return None
    found: Document = body["keypair"]
    return found


async def _read_own(context: Context) -> Document | None:
    """The key pair, unless somebody has put another key under its name."""
    found, key = await _read(context), context.copy.data.get("public_key")
    return found if found and (key is None or key.strip() == found["public_key"].strip()) else None


def _owner(properties: Properties) -> dict[str, str]:
    return {"user_id": properties["user"]} if properties.get("user") else {}


def _version(properties: Properties) -> str:
    return "2.10" if properties.get("user") else "2.2"
