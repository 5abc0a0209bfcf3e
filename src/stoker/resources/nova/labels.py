"""A server's metadata and tags. Those that others have set are left alone."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from stoker.cloud import SERVERS, Document
from stoker.model.values import Value, identical, is_known
from stoker.resources.base import Context, Properties
from stoker.resources.nova.calls import TAGGED_SERVERS


def encoded(metadata: Properties) -> dict[str, str]:
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in metadata.items()}


def same_metadata(wanted: Value, recorded: Properties) -> bool:
    return is_known(wanted) and wanted.keys() == recorded.keys() and not unmet(wanted, encoded(recorded))


def unmet(metadata: Properties, found: Properties) -> list[str]:
    """The keys that do not have their declared value."""
    return [key for key, value in metadata.items() if key not in found or not _says(found[key], value)]


def _says(text: str, value: Value) -> bool:
    if isinstance(value, str):
        return text == value
    try:
        return identical(json.loads(text), value)
    except ValueError:
        return False


async def update_metadata(context: Context, server: Document, wanted: Properties) -> None:
    found, url = server["metadata"], SERVERS.url(context.id, "metadata")
    async with _owning(context, "metadata", wanted) as dropped:
        changes = encoded({key: wanted["metadata"][key] for key in unmet(wanted["metadata"], found)})
        if dropped & found.keys():
            kept = {key: value for key, value in found.items() if key not in dropped}
            await context.cloud.put("compute", url, {"metadata": kept | changes})
        elif changes:
            await context.cloud.post("compute", url, {"metadata": changes})


async def update_tags(context: Context, server: Document, wanted: Properties) -> None:
    async with _owning(context, "tags", wanted) as dropped:
        tags = {*server["tags"], *wanted.get("tags", ())} - dropped
        if tags != set(server["tags"]):
            url = SERVERS.url(context.id, "tags")
            await context.cloud.put("compute", url, {"tags": sorted(tags)}, version=TAGGED_SERVERS.version)


@asynccontextmanager
async def _owning(context: Context, name: str, wanted: Properties) -> AsyncIterator[set[str]]:
    """Gives the labels to drop. New ones are noted before they are set, so that they can go if the update fails."""
    note, declared = f"own_{name}", set(wanted.get(name, ()))
    own = set(context.copy.data.get(note, context.copy.properties.get(name, ())))
    if declared - own:
        await context.remember(**{note: sorted(own | declared)})
    yield own - declared
    if own - declared:
        await context.remember(**{note: sorted(declared)})
