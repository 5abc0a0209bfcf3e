"""The base of the types that are one container."""

from collections.abc import Iterable, Mapping, Sequence, Set
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType, StepFailed
from stoker.resources.schema import Attribute
from stoker.resources.swift import calls, emptying, headers, temp_urls
from stoker.resources.swift.calls import Headers

_TOKEN = "x-container-meta-stoker-token"
_SETTINGS = ("x-container-meta-", "x-container-read", "x-container-write", "x-versions-", "x-history-")
_UNSHOWN = ("date", "connection", "keep-alive", "x-trans-id", "x-openstack-request-id", _TOKEN)

ATTRIBUTES = {
    "DomainName": Attribute("Swift's host name."),
    "WebsiteURL": Attribute("The container's URL."),
    "show": Attribute("Its headers, but for temp URL keys.", depends=None, live=True),
}


class ContainerType(ResourceType):
    """Its id is its name. A PUT succeeds on anybody's container, so only the token says that one is this copy's."""

    service = calls.SERVICE
    loss = Disruption.DATA_LOSS

    def asked(self, properties: Properties, project: str) -> Mapping[str, Headers]:
        """The container's headers, by the property that sets them. An empty one is not set."""
        raise NotImplementedError

    def purges(self, properties: Properties) -> bool:
        return False

    async def drift(self, context: Context, live: Headers) -> dict[str, Any]:
        return {
            name: {header: live.get(header) for header in asked if "temp-url-key" not in header}
            for name, asked in (await self._asked(context, context.copy.properties)).items()
            if not all(headers.holds(header, value, live.get(header, "")) for header, value in asked.items())
        }

    async def create(self, context: Context) -> str:
        cloud, name = context.cloud, _name(context.copy)
        if (live := await calls.head(cloud, name)) is not None:
            if _is_own(context.copy, live):
                return name
            raise _taken(name)
        is_first_try = "asked" not in context.copy.data
        await context.remember(asked=True)
        reply = await calls.send(cloud, "PUT", name, headers={_TOKEN: _token(context.copy)})
        # Somebody else has created it since it was read, or a replica has missed the delete of an earlier one.
        if reply.status == HTTPStatus.ACCEPTED and is_first_try:
            if _is_in_use(await calls.head(cloud, name) or {}):
                await calls.send(cloud, "POST", name, headers={_TOKEN: ""})
                raise _taken(name)
            await context.remember(may_be_shared=True)
        return name

    async def find(self, context: Context) -> Sequence[str]:
        name = _name(context.copy)
        return [name] if _is_own(context.copy, await calls.head(context.cloud, name)) else []

    async def finish(self, context: Context) -> Attributes:
        properties = context.copy.properties
        return await self.update(context, properties, properties.keys())

    async def observe(self, context: Context) -> Observation:
        copy, live = context.copy, await calls.head(context.cloud, context.id)
        if live is None or not (copy.external or _is_own(copy, live)):
            detail = "the container no longer exists" + ("" if live is None else ", and another has its name")
            return Observation(Health.MISSING, detail)
        attributes = await self._attributes(context, live)
        if not copy.external and (drift := await self.drift(context, live)):
            return Observation(Health.DRIFTED, f"the container has drifted in {', '.join(drift)}", attributes, drift)
        return Observation(attributes=attributes)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        live = await self._read(context)
        new, old = [_flat((await self._asked(context, it)).values()) for it in (wanted, context.copy.properties)]
        # An update that was cut short may have set headers that neither definition has.
        target = dict.fromkeys((*old, *context.copy.data.get("headers", ())), "") | new
        if sent := {name: it for name, it in target.items() if not headers.holds(name, it, live.get(name, ""))}:
            await context.remember(headers=sorted(name for name in target if target[name] or name in live))
            await calls.send(context.cloud, "POST", context.id, headers=sent)
            live = await self._read(context)
        return await self._attributes(context, live)

    async def delete(self, context: Context) -> None:
        cloud, copy = context.cloud, context.copy
        if not copy.id or not _is_own(copy, await calls.head(cloud, copy.id)):
            return
        may_be_shared = copy.data.get("may_be_shared")
        if self.purges(copy.properties) and not may_be_shared:
            await emptying.purge(cloud, copy.id)
        elif not await emptying.delete_if_empty(cloud, copy.id):
            how = ", or set PurgeOnDelete first" if "PurgeOnDelete" in self.properties else ""
            how = ". It is never purged, as another client may have made it at the same time" if may_be_shared else how
            raise StepFailed(
                f"the container is not empty. To keep its objects, release it. To lose them, delete them{how}"
            )

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        live = await calls.head(context.cloud, context.id) or {}
        await context.remember(token=live.get(_TOKEN, ""))
        return await super().adopt(context, notes)

    async def _asked(self, context: Context, properties: Properties) -> Mapping[str, Headers]:
        return self.asked(properties, (await context.cloud.account())[0])

    async def _read(self, context: Context) -> Headers:
        live = await calls.head(context.cloud, context.id)
        if live is None or not _is_own(context.copy, live):
            raise StepFailed("the container no longer exists")
        return live

    async def _attributes(self, context: Context, live: Headers) -> Attributes:
        account = await temp_urls.account_url(context.cloud)
        shown = {name: value for name, value in live.items() if name not in _UNSHOWN and "temp-url-key" not in name}
        known = {
            "DomainName": urlsplit(account).hostname,
            "WebsiteURL": account + calls.path_of(context.id),
            "RootURL": account,
            "ObjectCount": live.get("x-container-object-count"),
            "BytesUsed": live.get("x-container-bytes-used"),
            "HeadContainer": shown,
            "show": shown,
        }
        return {name: known[name] for name in self.attributes}


def _name(copy: Copy) -> str:
    return str(copy.properties.get("name") or copy.physical_name)


def _token(copy: Copy) -> str:
    """The token, which is that of the generated name. An adopted container keeps the one that it came with."""
    return str(copy.data.get("token", copy.key[:12]))


def _is_own(copy: Copy, live: Headers | None) -> bool:
    return live is not None and live.get(_TOKEN, "") == _token(copy)


def _is_in_use(live: Headers) -> bool:
    settings = (name for name in live if name.startswith(_SETTINGS) and name != _TOKEN)
    return any(settings) or int(live.get("x-container-object-count", 0)) > 0


def _taken(name: str) -> StepFailed:
    return StepFailed(f"a container named '{name}' exists already: choose another name, or adopt it")


def _flat(groups: Iterable[Headers]) -> Headers:
    return {name: value for group in groups for name, value in group.items()}
