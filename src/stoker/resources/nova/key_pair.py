"""OS::Nova::KeyPair. A pair belongs to one user, and Nova shows it only to that user and to administrators."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from msgspec.structs import replace

from stoker.cloud import KEYPAIRS, Cloud, CloudError, Document, NotFound
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.adoption import require_fit
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Attribute, Property, Shape
from stoker.template.constraints import AllowedValues, Length


class _OutOfReach(StepFailed):
    """The pair is another user's, so this user can neither see nor delete it."""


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
    generated = True
    only_if_named = True

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        if copy and not copy.ready:
            try:
                await _read_own(cloud, copy)
            except _OutOfReach as error:
                advice = "Only that user can finish its create. To make a new pair instead, mark it unhealthy"
                raise StepFailed(f"{error}. {advice}") from None
        return wanted

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        default = "ssh" if name == "type" else None
        return bool((wanted.get(name) or default) == (copy.properties.get(name) or default))

    def loss_of(self, copy: Copy) -> Disruption:
        return Disruption.DATA_LOSS if "private_key" in copy.data else Disruption.NONE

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
        user = properties.get("user")
        if await _read(context.cloud, name, user):
            # Only an earlier try of ours can have put our key under a name that was free.
            if await self.find(context):
                return name
            # Nova's own words: ONAP matches them, and deletes the key pair whose name comes first in quotes.
            raise StepFailed(f"Key pair '{name}' already exists. Choose another name, or adopt it")
        await context.remember(name_was_free=True, owner=user or await context.cloud.user())
        await _import(context, user)
        return name

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        """Only a pair that was deleted by hand is updated: its public key is imported again."""
        if not await _read_own(context.cloud, context.copy):
            await _import(context, _owner(context.copy))
        return await self.finish(context)

    def carries_token(self, copy: Copy) -> bool:
        return False

    async def find(self, context: Context) -> Sequence[str]:
        try:
            found = context.copy.data.get("name_was_free") and await _read_own(context.cloud, context.copy)
        except _OutOfReach:
            return []
        return [found["name"]] if found else []

    async def finish(self, context: Context) -> Attributes:
        seen = await self.observe(context)
        if seen.health in (Health.MISSING, Health.BROKEN, Health.UNKNOWN):
            raise StepFailed(seen.detail)
        return seen.attributes

    async def observe(self, context: Context) -> Observation:
        try:
            found = await _read_own(context.cloud, context.copy)
        except _OutOfReach as error:
            return Observation(Health.UNKNOWN, str(error), context.copy.attributes)
        if not found:
            return await _absence(context)
        keys = {"public_key": found["public_key"], "private_key": "", **context.copy.data}
        return Observation(attributes={"show": found} | {name: keys[name] for name in ("public_key", "private_key")})

    async def left_behind(self, context: Context) -> str:
        if not await _is_anothers(context.cloud, context.copy):
            return ""
        try:
            await _read_own(context.cloud, context.copy)
        except (_OutOfReach, CloudError):  # Without an answer, nothing shows that this user is an administrator.
            return f"{_whose(context.copy)}, so it is left behind for that user to delete"
        return ""

    async def delete(self, context: Context) -> None:
        cloud, copy = context.cloud, context.copy
        with suppress(_OutOfReach):  # The plan has said that it is left behind.
            if copy.id and await _read_own(cloud, copy):
                owner = _owner(copy)
                await cloud.delete("compute", KEYPAIRS.url(copy.id), params=_naming(owner), version=_version(owner))

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        properties = context.copy.properties
        if context.id == properties["name"] and not await _read_own(context.cloud, context.copy):
            raise StepFailed(
                f"this user has no key pair '{context.id}'. If it is another user's, only that user can take it over"
            )
        seen = await super().adopt(context, notes)
        held, given = seen["public_key"], properties.get("public_key")
        # This user may have an unrelated pair under the name of the one that is meant.
        meant = given or notes.get("public_key")
        require_fit(context, ["public_key"] if meant and str(meant).strip() != held.strip() else [])
        await context.remember(public_key=given or held, owner=seen["show"]["user_id"])
        if properties["save_private_key"] and not given:
            from stoker.resources.nova.key_generation import are_mismatched

            if not (private := notes.get("private_key")) or not isinstance(private, str):
                raise StepFailed("its resource_data has no usable 'private_key', and Nova keeps none")
            if are_mismatched(held, private):
                raise StepFailed(f"its private key does not belong to this user's key pair '{context.id}'")
            await context.remember(private_key=private)
        return await self.finish(context)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        pairs = await project.sought_in(replace(KEYPAIRS, id="name", version=_version(None)))
        return [
            Existing(it["name"], {**it, "user": None, "type": None if it["type"] == "ssh" else it["type"]}, it["name"])
            for it in pairs
        ]


async def _import(context: Context, user: str | None) -> None:
    properties = context.copy.properties
    body = {"name": properties["name"], "public_key": context.copy.data["public_key"], **_naming(user)}
    if "type" in properties:
        body["type"] = properties["type"]
    version = _version(user)
    if {".", "@"} & set(properties["name"]) and await context.cloud.supports("compute", "2.92"):
        version = "2.92"
    await context.cloud.post("compute", KEYPAIRS.path, {"keypair": body}, version=version)


async def _absence(context: Context) -> Observation:
    """A saved private key still opens the servers that were made with it, so it outlives Nova's record."""
    copy, detail = context.copy, f"key pair '{context.id}' no longer exists"
    if not (copy.ready and "private_key" in copy.data):
        return Observation(Health.MISSING, detail)
    if await _read(context.cloud, context.id, _owner(copy)):
        return Observation(Health.BROKEN, f"{detail}, and another key has its name")
    return Observation(Health.MISSING, detail, drift={"status": "DELETED"}, restorable=True)


def _owner(copy: Copy) -> str | None:
    """The user's id, or None before Nova was asked for the pair. Of an external pair, only Nova's answer says it."""
    shown = copy.attributes.get("show") or {}
    return copy.data.get("owner") or copy.properties.get("user") or shown.get("user_id")


def _whose(copy: Copy) -> str:
    return f"key pair '{copy.id or copy.properties['name']}' belongs to another user ({_owner(copy)})"


async def _is_anothers(cloud: Cloud, copy: Copy) -> bool:
    return (owner := _owner(copy)) is not None and owner != await cloud.user()


async def _read(cloud: Cloud, name: str, user: str | None) -> Document | None:
    """Without a user, Nova looks among the caller's own."""
    try:
        body = await cloud.get("compute", KEYPAIRS.url(name), params=_naming(user), version=_version(user))
    except NotFound:
        return None
    found: Document = body["keypair"]
    return found


async def _read_own(cloud: Cloud, copy: Copy) -> Document | None:
    """The copy's key pair, unless somebody has put another key under its name."""
    name, owner = copy.id or copy.properties["name"], _owner(copy)
    try:
        found = await _read(cloud, name, owner)
    except CloudError as error:
        if error.status == HTTPStatus.FORBIDDEN and await _is_anothers(cloud, copy):
            raise _OutOfReach(_whose(copy)) from error
        raise
    key = copy.data.get("public_key")
    return found if found and (key is None or key.strip() == found["public_key"].strip()) else None


def _naming(user: str | None) -> dict[str, str]:
    return {"user_id": user} if user else {}


def _version(user: str | None) -> str:
    return "2.10" if user else "2.2"
