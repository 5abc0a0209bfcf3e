"""The wait condition handles: where guests send their signals."""

import json
import shlex
from collections.abc import Hashable, Iterable, Mapping
from http import HTTPStatus
from typing import Any, ClassVar

from stoker.cloud import Cloud, CloudError
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.guest_urls import Access, new_credential, queue_name
from stoker.model.guests import Signal
from stoker.model.records import Copy
from stoker.model.values import Value, conceal
from stoker.resources.base import Attributes, Context, Peers, Properties, ResourceType
from stoker.resources.guests import swift_uploads
from stoker.resources.roles import Callback
from stoker.resources.schema import Attribute, Property, Shape
from stoker.resources.swift import calls, emptying, temp_urls
from stoker.template.constraints import AllowedValues

KEEPS_VERSIONS = "x-versions-location"
_STATUSES = ("SUCCESS", "FAILURE")
SIGNALS = ("CFN_SIGNAL", swift_uploads.TRANSPORT, "HEAT_SIGNAL", "NO_SIGNAL", "ZAQAR_SIGNAL")
_LONGEST_ID = 255


class Handle(ResourceType):
    """Its id occurs in every URL or token that a guest is given, as the credential's key or the Swift object's name."""

    adoptable = False
    keys: ClassVar[tuple[str, str, str, str]]
    """What a signal calls its id, status, reason and data."""

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.NEEDED if verb == "CREATE" and not self.borrows(properties) else Callback.NONE

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [temp_urls.KEY_IS_SET]

    async def create(self, context: Context) -> str:
        if self.borrows(context.copy.properties):
            return new_credential(context.random, context.copy.key).key
        return (await context.guests.access()).credential.key

    async def upload_url(self, context: Context) -> str:
        """If Swift refuses this user, this fails before anything is created."""
        url = await temp_urls.signed(context, "PUT", container_of(context.copy), context.id)
        await context.remember(container=container_of(context.copy))
        await open_container(context.cloud, context.copy)
        return url

    async def delete(self, context: Context) -> None:
        if container := context.copy.data.get("container"):
            await emptying.purge(context.cloud, container)

    def is_unknown(self, key: str) -> bool:
        """Whether a signal is refused for having this key."""
        return key not in self.keys

    def with_defaults(self, body: Mapping[str, Any], number: int) -> Mapping[str, Any]:
        return body

    def read_signal(self, copy: Copy, body: Any, number: int) -> Signal:
        """`number` is one more than the signals so far. Raises `InputError`."""
        if not isinstance(body, dict | None):
            raise _invalid("it must be a JSON object")
        if unknown := [key for key in body or () if self.is_unknown(key)]:
            raise _invalid(f"it has the unknown key '{unknown[0][:40]}'", suggest(unknown[0][:40], self.keys))
        whole = self.with_defaults(body or {}, number)
        if missing := [key for key in self.keys if key not in whole]:
            raise _invalid(f"it lacks {', '.join(missing)}")
        signal_id, status, reason, data = (whole[key] for key in self.keys)
        if status not in _STATUSES:
            raise _invalid(f"'{self.keys[1]}' must be {' or '.join(_STATUSES)}")
        if not isinstance(signal_id, str | int) or len(str(signal_id)) > _LONGEST_ID:
            raise _invalid(f"'{self.keys[0]}' must be a number, or text of at most {_LONGEST_ID} characters")
        return Signal(
            key=f"{copy.key}/{signal_id}",
            copy=copy.key,
            id=str(signal_id),
            numbered=self.keys[0] not in (body or ()),
            failed=status == "FAILURE",
            reason=reason if isinstance(reason, str) else json.dumps(reason),
            data=data,
        )

    def as_metadata(self, signals: Iterable[Signal]) -> dict[str, Any]:
        _, status, reason, data = self.keys
        return {it.id: {status: _STATUSES[it.failed], reason: it.reason, data: it.data} for it in signals}


class WaitConditionHandle(Handle):
    """Takes the signals that a wait condition counts."""

    name = "OS::Heat::WaitConditionHandle"
    keys = ("id", "status", "reason", "data")
    properties = {
        "signal_transport": Property(
            Shape.STRING,
            "How guests signal.",
            default="TOKEN_SIGNAL",
            constraints=(AllowedValues(("TOKEN_SIGNAL", *SIGNALS)),),
        )
    }
    attributes = {
        "token": Attribute("With TOKEN_SIGNAL: the token.", secret=True, fresh=True),
        "endpoint": Attribute("With TOKEN_SIGNAL: where to post with it."),
        "curl_cli": Attribute("With TOKEN_SIGNAL: a command that signals. Add --data-binary.", secret=True, fresh=True),
        "signal": Attribute("With another transport: what a guest needs to signal, as JSON text.", secret=True),
        "show": Attribute("Always null."),
    }

    def borrows(self, properties: Properties) -> str | None:
        return swift_uploads.needed_service(properties)

    def with_defaults(self, body: Mapping[str, Any], number: int) -> Mapping[str, Any]:
        return {"id": number, "status": "SUCCESS", "reason": f"Signal {number} received", "data": None, **body}

    async def finish(self, context: Context) -> Attributes:
        if (transport := context.copy.properties["signal_transport"]) == swift_uploads.TRANSPORT:
            return dict.fromkeys(self.attributes) | {
                "signal": json.dumps({"alarm_url": await self.upload_url(context)})
            }
        access = await context.guests.access()
        shown = dict.fromkeys(self.attributes) | {"signal": json.dumps(_how_to_signal(access, transport))}
        if transport != "TOKEN_SIGNAL":
            return shown
        headers = f"X-Auth-Token: {access.token}", "Content-Type: application/json", "Accept: application/json"
        command = ["curl", "-i", "-X", "POST", *(word for it in headers for word in ("-H", it)), access.signal_url]
        return shown | {"token": access.token, "endpoint": access.signal_url, "curl_cli": shlex.join(command)}


class CfnWaitConditionHandle(Handle):
    """Takes the signals that a wait condition counts, at the signed URL that is its reference."""

    name = "AWS::CloudFormation::WaitConditionHandle"
    keys = ("UniqueId", "Status", "Reason", "Data")
    attributes = {"show": Attribute("Always null.")}

    def reference(self, copy: Copy) -> Value:
        return conceal(copy.data.get("url", copy.id))

    async def finish(self, context: Context) -> Attributes:
        await context.remember(url=(await context.guests.access()).signed_url("waitcondition"))
        return {"show": None}


class UpdateWaitConditionHandle(CfnWaitConditionHandle):
    """A CloudFormation handle that every update replaces, so that its wait condition waits again."""

    name = "OS::Heat::UpdateWaitConditionHandle"

    def always_replaced(self, wanted: Properties) -> str:
        return "every update replaces it"


def container_of(handle: Copy) -> str:
    return f"stoker-signals-{handle.key[:12]}"


async def open_container(cloud: Cloud, handle: Copy) -> None:
    """Creates a container that keeps its object's older versions, so that one URL can take many signals."""
    container = container_of(handle)
    try:
        await calls.send(cloud, "PUT", container, headers={KEEPS_VERSIONS: container})
    except CloudError as error:
        if error.status != HTTPStatus.PRECONDITION_FAILED:
            raise
        await calls.send(cloud, "PUT", container)  # This Swift keeps no versions. One signal needs none.


def _how_to_signal(access: Access, transport: str) -> Mapping[str, Any]:
    if transport == "CFN_SIGNAL":
        return {"alarm_url": access.signed_url("waitcondition")}
    login = {**access.login, "domain_id": "default", "region_name": access.region}
    if transport == "ZAQAR_SIGNAL":
        return {**login, "queue_id": queue_name(access.credential.key)}
    return {**login, "alarm_url": access.signal_url} if transport == "HEAT_SIGNAL" else {}


def _invalid(why: str, hint: str = "") -> InputError:
    return InputError(Problem(f"the signal is not valid: {why}", hint=hint))
