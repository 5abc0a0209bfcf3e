"""What a server is told at its first boot, and what its guest may read later."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from msgspec.structs import replace

from stoker.model.guest_urls import Access, new_credential
from stoker.model.records import Copy
from stoker.model.values import Value, identical, is_known, known_part
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.guests import polling
from stoker.resources.guests.polling import Agent
from stoker.resources.heat.config import body_of
from stoker.resources.heat.multipart_mime import foreseen_body
from stoker.resources.nova import boot_formats
from stoker.resources.schema import Flaw

LOGIN = "(login)"
"""Among the properties: the user that gets the key pair, if not the image's own."""

_LIMIT = 65535
_SHORT = _LIMIT // 10
"""Neither encoding nor wrapping can carry a text of this length past the limit, and most texts are shorter."""
_NOVA_COLLECTOR = "ec2"
_LEAST_ACCESS = Access(
    url="http://a",
    project="",
    region="",
    stack_name="",
    stack="",
    resource="",
    credential=new_credential(Random(0), ""),
)
"""A placeholder for a plan's estimate of the size, since a plan knows neither the URL nor the credential."""


def polls(properties: Properties) -> bool:
    return bool(properties.get("user_data_format") == "SOFTWARE_CONFIG")


def polls_swift(properties: Properties) -> bool:
    return polls(properties) and polling.by_swift(properties)


def has_no_agent(properties: Properties) -> bool:
    """Neither this nor `polls` holds while the format is unknown."""
    return properties.get("user_data_format") in ("RAW", "HEAT_CFNTOOLS")


def metadata(copy: Copy) -> Mapping[str, Any]:
    """As the guest reads it."""
    return Agent.of(copy, copy.properties, _NOVA_COLLECTOR).metadata if polls(copy.properties) else copy.metadata


def agent_settings(copy: Copy, properties: Properties) -> Mapping[str, Any]:
    return Agent.of(copy, properties, _NOVA_COLLECTOR).settings if polls(properties) else {}


async def admit(context: Context) -> None:
    """Gives the guest a credential, if it has anything to read with one."""
    copy = context.copy
    has_cfn_metadata = copy.properties["user_data_format"] == "HEAT_CFNTOOLS" and copy.metadata
    if has_cfn_metadata or (polls(copy.properties) and not polling.by_swift(copy.properties)):
        await polling.admit(context)


async def choose_object(context: Context, properties: Properties) -> None:
    if polls(properties):
        await polling.choose_object(context, properties)


async def publish(context: Context, properties: Properties) -> None:
    await polling.publish(context, properties, _NOVA_COLLECTOR)


async def take_over_object(context: Context, notes: Mapping[str, Any]) -> None:
    if polls(context.copy.properties):
        await polling.take_over(context, notes, _NOVA_COLLECTOR)


def build(context: Context, properties: Properties) -> str:
    """The user data as Nova takes it."""
    text, copy = body_of(context, properties["user_data"]), context.copy
    # Nova's own refusal would quote it all, secrets too.
    return _within_limit(_wrap(text, properties, replace(Agent.of(copy, properties, _NOVA_COLLECTOR), switched=False)))


def files(properties: Properties) -> list[dict[str, str]]:
    """The `personality` as Nova takes it."""
    return [{"path": path, "contents": _encode(str(text or ""))} for path, text in properties["personality"].items()]


def flaws(properties: Properties) -> Iterator[Flaw]:
    """The faults that can be found without the cloud."""
    if polls(properties):
        yield from polling.flaws(properties)
    try:
        if is_known(text := properties["user_data"]):
            _try_out(text, properties, {}, None)
    except StepFailed as failure:
        yield Flaw(("user_data",), str(failure))


def vet(wanted: Properties, own: Value, copy: Copy | None, peers: Peers) -> None:
    """Raises `StepFailed` if what is known of new user data, with the metadata `own`, will not do."""
    given = wanted["user_data"]
    if copy and (wanted["user_data_update_policy"] == "IGNORE" or identical(given, copy.properties.get("user_data"))):
        return
    if not any(flaws(wanted)):
        _try_out(foreseen_body(given, peers), wanted, known_part(own) or {}, _LEAST_ACCESS)


def _try_out(text: str, properties: Properties, own: Mapping[str, Any], access: Access | None) -> None:
    if len(text) + len(json.dumps(own)) > _SHORT or (polls(properties) and "ignition" in text):
        # Any other transport takes up about as much room as one of these.
        is_heat = properties[polling.TRANSPORT] in ("POLL_SERVER_HEAT", "ZAQAR_MESSAGE")
        agent = Agent(own, "POLL_SERVER_HEAT" if is_heat else "POLL_SERVER_CFN", access, (_NOVA_COLLECTOR,))
        _within_limit(_wrap(text, properties, agent))


def _wrap(text: str, properties: Properties, agent: Agent) -> str:
    if polls(properties):
        text = boot_formats.for_deployments(text, agent.metadata)
    elif properties["user_data_format"] == "HEAT_CFNTOOLS":
        text = boot_formats.for_cfn_tools(text, agent.own, agent.access, properties.get(LOGIN, ""))
    return _encode(text)


def _encode(text: str) -> str:
    return b64encode(text.encode()).decode()


def _within_limit(encoded: str) -> str:
    if len(encoded) > _LIMIT:
        raise StepFailed(f"user_data comes to {len(encoded)} bytes once encoded, and Nova takes at most {_LIMIT}")
    return encoded
