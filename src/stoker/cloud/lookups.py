"""Turns names into ids."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

from stoker.cloud.client import Client, Document
from stoker.cloud.errors import CloudError, NotFound, UnknownName
from stoker.cloud.lookup_kinds import Lookup
from stoker.cloud.once import Once
from stoker.cloud.services import LOOKUPS
from stoker.cloud.transport import Params
from stoker.model.errors import suggest
from stoker.model.ids import looks_like_uuid

_IN_DOMAIN = re.compile(r"(.+)\{([^{}]+)\}")
_LONGEST_NAME = 255
_FIRST_NAMES = {"limit": "200"}

_Index: TypeAlias = Mapping[str, list[Document]]


class Resolver:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._ids: Once[str] = Once(UnknownName)
        self._indexes: Once[_Index] = Once()
        self._names: Once[set[str]] = Once()
        self._unfound: defaultdict[str, set[str]] = defaultdict(set)

    async def resolve(self, kind: str, name: str) -> str:
        unfound = self._unfound[kind]
        try:
            return await self._ids.get((kind, name), lambda: self._look_up(kind, name))
        except UnknownName:
            unfound.add(name)
            raise

    def note_write(self, service: str, path: str) -> None:
        """It may have made or renamed an object. A name that was found keeps its id."""
        for kind, unfound in self._unfound.items():
            of = LOOKUPS[kind].collection
            if of.service == service and path.startswith(of.path):
                self._indexes.forget(kind)
                while unfound:
                    self._ids.forget((kind, unfound.pop()))

    async def _look_up(self, kind: str, name: str) -> str:
        lookup = LOOKUPS[kind]
        noun = lookup.collection.noun
        try:
            matches = await self._matches(kind, name)
        except NotFound as error:
            raise UnknownName(f"no {noun} '{name}' was found: the cloud does not offer {kind}") from error
        names = set() if matches else await self._names.get(kind, lambda: self._some_names(kind))
        if name in names:  # A Neutron that has just started may leave a shared network out of its first list.
            matches = await self._matches(kind, name)
        if len(matches) > 1 and lookup.own_first:
            project, _ = await self._client.account()
            matches = [each for each in matches if each.get("project_id") == project] or matches
        ids = sorted({str(each[lookup.id]) for each in matches})
        if not ids:
            hint = suggest(name[:_LONGEST_NAME], names - {name})
            if lookup.per_user:
                hint = f"{hint} Only this user's own {noun}s count, not those of the project's other members.".strip()
            raise UnknownName(f"no {noun} has the name or id '{name}'", hint)
        if len(ids) > 1:
            raise UnknownName(f"more than one {noun} is named '{name}'", f"Give an id, such as {' or '.join(ids[:3])}.")
        return ids[0]

    async def _matches(self, kind: str, name: str) -> list[Document]:
        lookup = LOOKUPS[kind]
        if lookup.filter is None:
            return (await self._index(kind)).get(name, [])
        if not 0 < len(name) <= _LONGEST_NAME:
            return []
        may_be_id = lookup.direct or lookup.plain_ids or looks_like_uuid(name)
        if may_be_id and (found := await self._client.read(lookup.collection, name)):
            return [found]
        if lookup.direct:
            return []
        scope = {}
        if lookup.in_domain and (parts := _IN_DOMAIN.fullmatch(name)):
            name, scope = parts[1], {"domain_id": await self.resolve("keystone.domain", parts[2])}
        # A service may drop a filter, or match without regard to case.
        listed = await self._list(lookup, {lookup.name: lookup.filter(name), **scope})
        return [each for each in listed if each.get(lookup.name) == name and scope.items() <= each.items()]

    async def _index(self, kind: str) -> _Index:
        """The whole collection, by name and by id. An id wins over a name."""

        async def build() -> _Index:
            lookup, by_name = LOOKUPS[kind], defaultdict(list)
            listed = await self._list(lookup, lookup.params)
            listed += [part for each in listed for part in each.get(lookup.parts, ())]
            for each in listed:
                by_name[each[lookup.name]].append(each)
            return {**by_name, **{str(each[lookup.id]): [each] for each in listed}}

        return await self._indexes.get(kind, build)

    async def _list(self, lookup: Lookup, params: Params) -> list[Document]:
        of = lookup.collection
        listed = await self._client.list(of.service, of.path, of.plural, params=params, version=of.version)
        # Nova wraps each key pair again.
        return [each[of.singular] if list(each) == [of.singular] else each for each in listed]

    async def _some_names(self, kind: str) -> set[str]:
        lookup = LOOKUPS[kind]
        if lookup.filter is None:
            listed = [each for same in (await self._index(kind)).values() for each in same]
        else:
            of = lookup.collection
            try:
                listed = (await self._client.get(of.service, of.path, params=_FIRST_NAMES, version=of.version))[
                    of.plural
                ]
            except CloudError:
                return set()  # The miss is worth more than its hint.
        return {name for each in listed if (name := each.get(lookup.name)) and name.isprintable()}
