"""OS::Swift::Container."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

from stoker.model.records import Copy
from stoker.model.values import Unknown, Value, identical
from stoker.model.waiting import all_of
from stoker.resources.base import Attributes, Context, Peers, Properties, StepFailed
from stoker.resources.declaring import changeable, claim
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.resources.swift import calls, headers, temp_urls
from stoker.resources.swift.base import ATTRIBUTES, ContainerType
from stoker.resources.swift.calls import Headers

_ACLS = ("X-Container-Read", "X-Container-Write")
_OWN, _ACCOUNT = "X-Container-Meta", "X-Account-Meta"


class Container(ContainerType):
    """A container of objects."""

    name = "OS::Swift::Container"
    properties = {
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "X-Container-Read": changeable(Shape.STRING, "The ACL of who may read its objects."),
        "X-Container-Write": changeable(Shape.STRING, "The ACL of who may write them."),
        _OWN: changeable(Shape.MAP, "Its metadata.", default={}),
        _ACCOUNT: changeable(Shape.MAP, "Metadata to add to the account, which keeps it.", default={}),
        "PurgeOnDelete": changeable(
            Shape.BOOLEAN, "Its objects go with it. If not, they stop a delete.", default=False
        ),
    }
    attributes = ATTRIBUTES | {
        "RootURL": Attribute("The account's URL."),
        "ObjectCount": Attribute("How many objects it has.", live=True),
        "BytesUsed": Attribute("Their size.", live=True),
        "HeadContainer": ATTRIBUTES["show"],
    }
    generated = True
    only_if_named = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if fault := calls.name_fault(properties.get("name")):
            yield Flaw(("name",), f"that cannot be a container's name: {fault}")
        for name in _ACLS:
            yield from headers.value_flaws((name,), properties.get(name))
        for name in (_OWN, _ACCOUNT):
            for key, value in properties[name].items() if isinstance(properties[name], dict) else ():
                yield from headers.name_flaws((name, key), key)
                yield from headers.value_flaws((name, key), value)
                if key.lower().replace("_", "-") == "stoker-token":
                    yield Flaw((name, key), f"the key '{key}' is Stoker's own")

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return identical(wanted.get(name) or None, copy.properties.get(name) or None)

    def foresee_reference(self, wanted: Properties) -> Value:
        return wanted.get("name") or None

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim("container", properties.get("name") or None)

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        may_set_key = isinstance(wanted.get(_ACCOUNT), Unknown) or _of_account(wanted).keys() & temp_urls.KEYS
        return [*self.claims(wanted), *([temp_urls.KEY_IS_SET] if may_set_key else ())]

    def asked(self, properties: Properties, project: str) -> Mapping[str, Headers]:
        acls = {name: {name.lower(): headers.as_text(properties[name])} for name in _ACLS if name in properties}
        return acls | {_OWN: headers.prefixed("x-container-meta-", properties[_OWN])}

    def purges(self, properties: Properties) -> bool:
        return bool(properties["PurgeOnDelete"])

    async def drift(self, context: Context, live: Headers) -> dict[str, Any]:
        unmet = await _unmet(context, context.copy.properties)
        found = {name: value for name, value in unmet.items() if name not in temp_urls.KEYS}
        return await super().drift(context, live) | ({_ACCOUNT: found} if found else {})

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if _ACCOUNT in changed and (unmet := await _unmet(context, wanted)):
            asked, had = _of_account(wanted), _of_account(context.copy.properties)
            if any(unmet.get(name) not in (None, had.get(name)) for name in temp_urls.KEYS):
                raise StepFailed(
                    f"the account has another temp URL key, which URLs may rely on: leave it out of {_ACCOUNT}"
                )
            await calls.send(context.cloud, "POST", headers={name: asked[name] for name in unmet})
        return await super().update(context, wanted, changed)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        names = [it for it in project.sought if not calls.name_fault(it)]
        heads = zip(names, await all_of(calls.head(project.cloud, it) for it in names), strict=True)
        return [_existing(name, live) for name, live in heads if live is not None]


def _of_account(properties: Properties) -> Headers:
    return headers.prefixed("x-account-meta-", properties.get(_ACCOUNT, {}))


async def _unmet(context: Context, properties: Properties) -> dict[str, str | None]:
    """What the account has in place of each header that it should have."""
    asked = _of_account(properties)
    live = (await calls.head(context.cloud) or {}) if asked else {}
    return {name: live.get(name) for name, value in asked.items() if live.get(name, "") != value}


def _existing(name: str, live: Headers) -> Existing:
    prefix = "x-container-meta-"
    own = {key.removeprefix(prefix): value for key, value in live.items() if key.startswith(prefix)}
    shown = {key: value for key, value in own.items() if key != "stoker-token" and "temp-url-key" not in key}
    return Existing(name, {"name": name, _OWN: shown, **{it: live.get(it.lower()) for it in _ACLS}}, name)
