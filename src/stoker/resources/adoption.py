"""What the cloud's types share in taking over an object that something else made."""

from collections.abc import Iterable

from stoker.cloud import Collection, Document
from stoker.model.records import Copy
from stoker.resources.base import Context, StepFailed

_NAME = "generated_name"


async def own_object(context: Context, collection: Collection, owner_field: str, owner: str | None = None) -> Document:
    """The object with the copy's id, if the project owns it. It may be visible but only shared, or seen as an admin."""
    live = await context.cloud.read(collection, context.id)
    if not live or str(live[collection.id]) != context.id:
        raise StepFailed(f"no {collection.noun} has the id '{context.id}'")
    owner = owner or (await context.cloud.account())[0]
    if live.get(owner_field, owner) != owner:
        raise StepFailed(f"{collection.noun} {context.id} belongs to another project")
    return live


def require_fit(context: Context, differing: Iterable[str]) -> None:
    """Refuses an object that differs in properties which no heal could mend, since its record would be false."""
    if names := ", ".join(differing):
        raise StepFailed(f"'{context.id}' is not what the template describes: it differs in {names}")


async def keep_name(context: Context, live: Document) -> None:
    """An object that the template does not name keeps the name that it came with."""
    if not context.copy.properties.get("name"):
        await context.remember(**{_NAME: live["name"]})


def kept_name(copy: Copy, generated: str) -> str:
    return str(copy.data.get(_NAME, generated))
