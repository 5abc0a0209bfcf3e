"""Reads many objects with few calls."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import aclosing
from typing import TypeAlias

from stoker.cloud.client import Client, Document
from stoker.cloud.collections import Collection
from stoker.cloud.errors import CloudError, Unanswered

Seen: TypeAlias = Document | BaseException | None
"""An object, what went wrong in reading it, or None if it does not exist."""

_VALUES_A_CALL = 100
"""A URL has room for so many ids."""
_ROWS_AN_ID = 10
_LARGEST_PAGE = 1000


async def read_each(client: Client, of: Collection, ids: Sequence[str]) -> dict[str, Seen]:
    seen: dict[str, Seen] = {}
    if len(ids) > 1:
        try:
            seen |= await _listed(client, of, ids)
        except Unanswered:
            raise
        except CloudError:
            pass  # The list was refused, or changed between its pages. Direct reads settle it.
    # Absence from a list proves nothing: Nova leaves out a cell that is down.
    unlisted = [each for each in ids if each not in seen]
    reads = (client.read(of, each) for each in unlisted)
    return seen | dict(zip(unlisted, await asyncio.gather(*reads, return_exceptions=True), strict=True))


async def list_having(client: Client, of: Collection, field: str, values: Sequence[str]) -> dict[str, list[Document]]:
    """The objects that have each value in the field. A service may silently drop a filter."""
    found: dict[str, list[Document]] = defaultdict(list)
    for start in range(0, len(values), _VALUES_A_CALL):
        some = list(values[start : start + _VALUES_A_CALL])
        for each in await client.list(of.service, of.listing, of.plural, params={field: some}, version=of.version):
            if each.get(field) in some:
                found[each[field]].append(each)
    return found


async def _listed(client: Client, of: Collection, ids: Sequence[str]) -> dict[str, Document]:
    if of.service == "network":
        return {key: found[0] for key, found in (await list_having(client, of, of.id, ids)).items()}
    newest = await _newest(client, of, ids)
    # Nova shows a server in a cell that is down with this status, and with most of its keys left out.
    return {str(it[of.id]): it for it in newest if of.id in it and it.get("status") != "UNKNOWN"}


async def _newest(client: Client, of: Collection, ids: Sequence[str]) -> list[Document]:
    """These services cannot filter by ids, but list the newest first. A big project is read only so far."""
    missing, found, budget = set(ids), [], len(ids) * _ROWS_AN_ID
    params = {"limit": min(budget, _LARGEST_PAGE)}
    async with aclosing(client.pages(of.service, of.listing, of.plural, params=params, version=of.version)) as pages:
        async for page in pages:
            found += page
            missing.difference_update(str(each.get(of.id)) for each in page)
            if not missing or len(found) >= budget:
                break
    return found
