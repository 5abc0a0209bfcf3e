"""How a server's agent, os-collect-config, is told to poll for its deployments."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from stoker.model.access import Access
from stoker.model.guests import Credential
from stoker.model.records import Copy
from stoker.resources.base import METADATA, Context, Properties
from stoker.resources.declaring import changeable
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template.constraints import AllowedValues, Length

TRANSPORT = "software_config_transport"

DEAF = "its server was made with no public URL, so it cannot poll: replace the server, and give --public-url"

_SECTION = "os-collect-config"
_COLLECTORS = {"POLL_SERVER_CFN": "cfn", "POLL_SERVER_HEAT": "heat"}
_ELSEWHERE = {"POLL_TEMP_URL": "Swift", "ZAQAR_MESSAGE": "Zaqar"}
_SWIFT_DATA = {
    "container": Property(Shape.STRING, "The container.", constraints=(Length(min=1),)),
    "object": Property(Shape.STRING, "The object in it.", constraints=(Length(min=1),)),
}

PROPERTIES = {
    TRANSPORT: changeable(
        Shape.STRING,
        "How the guest polls for deployments.",
        default="POLL_SERVER_CFN",
        constraints=(AllowedValues((*_COLLECTORS, *_ELSEWHERE)),),
    ),
    "deployment_swift_data": changeable(Shape.MAP, "Where in Swift it polls.", default={}, fields=_SWIFT_DATA),
}
ATTRIBUTE = Attribute("The settings with which the guest polls.", depends=(TRANSPORT, METADATA), secret=True)


def unsupported(properties: Properties) -> Iterator[Flaw]:
    for transport, service in _ELSEWHERE.items():
        if properties[TRANSPORT] == transport:
            message = f"{TRANSPORT} {transport}, which needs {service}, is not supported"
            yield Flaw((TRANSPORT,), message, f"Use {' or '.join(_COLLECTORS)}.")


async def admit(context: Context) -> None:
    """Notes the guest's way in, if there is a public URL. If not, it keeps whatever it had."""
    if context.guests.is_reachable:
        await context.remember(access=asdict(await context.guests.access()))


async def switch(context: Context) -> None:
    """Before a change of transport. One credential serves both, so the guest learns of the new one by the old."""
    await admit(context)
    await context.remember(switched=True)


def access_of(copy: Copy) -> Access | None:
    noted = copy.data.get("access")
    return Access(**{**noted, "credential": Credential(**noted["credential"])}) if noted else None


def is_deaf(server: Copy | None) -> bool:
    """Whether Stoker made it with no public URL, so that its agent has nowhere to poll."""
    return server is not None and server.ready and not server.external and access_of(server) is None


@dataclass(frozen=True, slots=True)
class Agent:
    """What one server's agent is told."""

    own: Mapping[str, Any]
    """The metadata in the template."""
    transport: str
    access: Access | None
    first: tuple[str, ...] = ()
    """The collectors that come before the transport's."""
    switched: bool = False

    @classmethod
    def of(cls, copy: Copy, properties: Properties, *first: str) -> "Agent":
        return cls(copy.metadata, properties[TRANSPORT], access_of(copy), first, "switched" in copy.data)

    @property
    def metadata(self) -> dict[str, Any]:
        return {**self.own, "deployments": [], **({_SECTION: self.settings} if self.access else {})}

    @property
    def settings(self) -> dict[str, Any]:
        own = _map_at(self.own, _SECTION)
        if self.access is None:
            return own
        sections, chosen = _sections(self.access), _COLLECTORS[self.transport]
        # The agent lays these over the ones that it booted with, which only a null takes away.
        blanks = {name: dict.fromkeys(section) for name, section in sections.items() if self.switched}
        polling = {chosen: _map_at(own, chosen) | sections[chosen], "collectors": [*self.first, chosen, "local"]}
        return own | blanks | polling


def _sections(access: Access) -> dict[str, dict[str, str]]:
    key, secret = access.credential.key, access.credential.secret
    return {
        "cfn": {
            "metadata_url": access.cfn_url,
            "access_key_id": key,
            "secret_access_key": secret,
            "stack_name": access.stack_name,
            "path": f"{access.resource}.Metadata",
        },
        "heat": {
            "auth_url": access.auth_url,
            "user_id": key,
            "password": secret,
            "project_id": access.project,
            "stack_id": access.stack_path,
            "resource_name": access.resource,
            "region_name": access.region,
        },
    }


def _map_at(holder: Mapping[str, Any], key: str) -> dict[str, Any]:
    found = holder.get(key)
    return found if isinstance(found, dict) else {}
