"""Reads many objects with few calls."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import TypeAlias

from stoker.cloud.client import Client, Document
from stoker.cloud.collections import Collection
from stoker.cloud.errors import CloudError, Unanswered
from stoker.cloud.services import service_of
from stoker.cloud.transport import Params

Seen: TypeAlias = Document | BaseException | None
"""An object, what went wrong in reading it, or None if it does not exist."""

_VALUES_A_CALL = 100
"""More ids than this would make the URL too long."""
_ROWS_AN_ID = 10
_SPARE_ROWS = 100
_LARGEST_PAGE = 1000


async def read_each(client: Client, of: Collection, ids: Sequence[str]) -> dict[str, Seen]:
    listed = await list_each(client, of, ids)
    return {**listed, **await read_directly(client, of, [each for each in ids if each not in listed])}


async def list_each(client: Client, of: Collection, ids: Sequence[str]) -> dict[str, Document]:
    """The objects that one list shows.

    An object that is not listed may still exist, as Nova leaves out a cell that is down. Only a direct read can tell.
    """
    try:
        return await _listed(client, of, ids) if len(ids) > 1 else {}
    except Unanswered:
        raise
    except CloudError:  # The list was refused, or changed between its pages.
        return {}


async def read_directly(client: Client, of: Collection, ids: Sequence[str]) -> dict[str, Seen]:
    reads = (client.read(of, each) for each in ids)
    return dict(zip(ids, await asyncio.gather(*reads, return_exceptions=True), strict=True))


async def ids_in_status(client: Client, of: Collection, status: str, expected: int) -> set[str]:
    """The ids of the newest objects that have this status. It is only a hint, so it is empty if the list fails."""
    ids: set[str] = set()
    with suppress(CloudError):
        async with aclosing(_pages(client, of, of.path, expected, status=status)) as pages:
            async for page in pages:
                ids.update(str(each[of.id]) for each in page)
    return ids


async def list_having(client: Client, of: Collection, field: str, values: Sequence[str]) -> dict[str, list[Document]]:
    """The objects that have each value in the field. A service may silently drop a filter."""
    found: dict[str, list[Document]] = defaultdict(list)
    step = _VALUES_A_CALL if of.service == "network" else 1
    for start in range(0, len(values), step):
        some = list(values[start : start + step])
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
    missing, found = set(ids), []
    async with aclosing(_pages(client, of, of.listing, len(ids))) as pages:
        async for page in pages:
            found += page
            missing.difference_update(str(each.get(of.id)) for each in page)
            if not missing:
                break
    return found


async def _pages(
    client: Client, of: Collection, path: str, sought: int, **filters: str
) -> AsyncGenerator[list[Document], None]:
    """These services cannot filter by ids, so the newest objects are listed. A big project is read only so far."""
    if (order := service_of(of.service).newest_first) is None:
        return
    rows_left = sought * _ROWS_AN_ID
    params: Params = {**order, **filters, "limit": min(rows_left, sought + _SPARE_ROWS, _LARGEST_PAGE)}
    async with aclosing(client.pages(of.service, path, of.plural, params=params, version=of.version)) as pages:
        async for page in pages:
            yield page
            if (rows_left := rows_left - len(page)) <= 0:
                return
