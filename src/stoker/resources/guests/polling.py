"""How a server's agent, os-collect-config, is told to poll for its deployments."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from msgspec import Struct, to_builtins

from stoker.model.guest_urls import Access, queue_name
from stoker.model.guests import Credential
from stoker.model.records import Copy
from stoker.resources.base import METADATA, Context, Properties
from stoker.resources.declaring import changeable, claim
from stoker.resources.guests import swift_metadata
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.resources.swift import calls, temp_urls
from stoker.template.constraints import AllowedValues, Length

TRANSPORT, SWIFT_DATA = "software_config_transport", "deployment_swift_data"

CANNOT_POLL = "its server was made with no public URL, so it cannot poll: replace the server, and give --public-url"

POLLED_HEAT = "polled_heat"
"""The key in `copy.data` of the note that its agent has a credential of Heat's, which Stoker accepts."""

_SECTION = "os-collect-config"
_COLLECTORS = {
    "POLL_SERVER_CFN": "cfn",
    "POLL_SERVER_HEAT": "heat",
    "POLL_TEMP_URL": "request",
    "ZAQAR_MESSAGE": "zaqar",
}
_PLACE = {
    "container": Property(Shape.STRING, "The container.", constraints=(Length(min=1),)),
    "object": Property(Shape.STRING, "The object in it.", constraints=(Length(min=1),)),
}

PROPERTIES = {
    TRANSPORT: changeable(
        Shape.STRING,
        "How the guest polls for deployments.",
        default="POLL_SERVER_CFN",
        constraints=(AllowedValues(tuple(_COLLECTORS)),),
    ),
    SWIFT_DATA: changeable(Shape.MAP, "Where in Swift it polls, with POLL_TEMP_URL.", default={}, fields=_PLACE),
}
ATTRIBUTE = Attribute("The settings with which the guest polls.", depends=(*PROPERTIES, METADATA), secret=True)


def by_swift(properties: Properties) -> bool:
    return bool(properties.get(TRANSPORT) == "POLL_TEMP_URL")


def flaws(properties: Properties) -> Iterator[Flaw]:
    for key, name in _place(properties).items():
        if fault := calls.name_fault(name, of_object=key == "object"):
            yield Flaw((SWIFT_DATA, key), f"that cannot be the name of the {key}: {fault}")


def awaits(properties: Properties) -> list[Hashable]:
    return (
        [temp_urls.KEY_IS_SET, *claim("container", _place(properties).get("container"))] if by_swift(properties) else []
    )


def claims(properties: Properties) -> list[str]:
    """Of two servers that polled one object, each would run the other's deployments."""
    return claim("object", *map(_place(properties).get, _PLACE))


async def choose_object(context: Context, properties: Properties) -> None:
    if by_swift(properties):
        await swift_metadata.choose(context, properties[SWIFT_DATA])


async def publish(context: Context, properties: Properties, *first: str) -> None:
    """Gives Swift the metadata that these properties come to, if the guest polls there or ever did."""
    if swift_metadata.places_of(context.copy):
        await swift_metadata.note_metadata(context, Agent.of(context.copy, properties, *first).metadata)
        await swift_metadata.publish_own(context)


async def take_over(context: Context, notes: Mapping[str, Any], *first: str) -> None:
    if by_swift(properties := context.copy.properties):
        await swift_metadata.take_over(context, properties[SWIFT_DATA], notes)
        await swift_metadata.note_metadata(context, Agent.of(context.copy, properties, *first).metadata)


async def admit(context: Context) -> None:
    """Records the guest's URLs and credential, if there is a public URL. If not, it keeps those that it had."""
    if context.guests.is_reachable:
        await context.remember(access=to_builtins(await context.guests.access()))


async def switch(context: Context) -> None:
    """Prepares a change of transport. The old one keeps working, since the guest learns of the new one through it."""
    await admit(context)
    await context.remember(switched=True)


def access_of(copy: Copy) -> Access | None:
    noted = copy.data.get("access")
    return Access(**{**noted, "credential": Credential(**noted["credential"])}) if noted else None


def cannot_poll(server: Copy | None) -> bool:
    """Whether Stoker made it with no public URL, so that its agent has nowhere to poll."""
    is_made = server is not None and server.ready and not server.external and POLLED_HEAT not in server.data
    return bool(server and is_made and not (access_of(server) or swift_metadata.places_of(server)))


class Agent(Struct, frozen=True):
    """What one server's agent is told."""

    own: Mapping[str, Any]
    """The metadata in the template."""
    transport: str
    access: Access | None
    first: tuple[str, ...] = ()
    """The collectors that come before the transport's."""
    switched: bool = False
    url: str | None = None
    """The temp URL of the Swift object that it polls."""

    @classmethod
    def of(cls, copy: Copy, properties: Properties, *first: str) -> "Agent":
        url = next((place.url for place in reversed(swift_metadata.places_of(copy))), None)
        return cls(copy.metadata, properties[TRANSPORT], access_of(copy), first, "switched" in copy.data, url)

    @property
    def metadata(self) -> dict[str, Any]:
        return {**self.own, "deployments": [], **({_SECTION: self.settings} if self.access or self.url else {})}

    @property
    def settings(self) -> dict[str, Any]:
        own = _map_at(self.own, _SECTION)
        sections = (_sections(self.access) if self.access else {}) | (
            {"request": {"metadata_url": self.url}} if self.url else {}
        )
        if not sections:
            return own
        # Without a public URL only Swift is available, whichever transport is asked for.
        chosen = name if (name := _COLLECTORS[self.transport]) in sections else next(iter(sections))
        # The agent merges these settings over those that it booted with, and only a null removes one of those.
        blanks = {name: dict.fromkeys(section) for name, section in sections.items() if self.switched}
        polling = {chosen: _map_at(own, chosen) | sections[chosen], "collectors": [*self.first, chosen, "local"]}
        return own | blanks | polling


def _sections(access: Access) -> dict[str, dict[str, Any]]:
    key, secret = access.credential.key, access.credential.secret
    login = {"auth_url": access.auth_url, "user_id": key, "password": secret, "project_id": access.project}
    return {
        "cfn": {
            "metadata_url": access.cfn_url,
            "access_key_id": key,
            "secret_access_key": secret,
            "stack_name": access.stack_name,
            "path": f"{access.resource}.Metadata",
        },
        "heat": {
            **login,
            "stack_id": access.stack_path,
            "resource_name": access.resource,
            "region_name": access.region,
        },
        "zaqar": {**login, "queue_id": queue_name(key), "region_name": access.region, "use_websockets": False},
    }


def _place(properties: Properties) -> dict[str, Any]:
    return _map_at(properties, SWIFT_DATA) if by_swift(properties) else {}


def _map_at(holder: Mapping[str, Any], key: str) -> dict[str, Any]:
    found = holder.get(key)
    return found if isinstance(found, dict) else {}
