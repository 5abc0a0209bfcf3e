"""Carries out one action of a deployment: offers a derived config to the server, and waits for the answer."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, TypeAlias

from msgspec.structs import replace

from stoker.cloud import SERVERS, Cloud, Document, NotFound
from stoker.model.guests import CANCELLED, Config, Deployment
from stoker.model.ids import new_id
from stoker.model.records import Progress, Verb
from stoker.model.waiting import first_of
from stoker.resources.base import Context, Properties, StepFailed
from stoker.resources.guests import swift_metadata, swift_uploads
from stoker.resources.guests.config_notes import may_run, waits
from stoker.resources.guests.deployed_server import DeployedServer
from stoker.resources.guests.derivation import answers_of, derive
from stoker.resources.guests.outcome import failure_of, with_upload
from stoker.resources.guests.polling import CANNOT_POLL, cannot_poll
from stoker.resources.nova.calls import GONE
from stoker.resources.nova.power import HALTED
from stoker.resources.swift import calls, emptying
from stoker.template import Budget, Overspent

Body: TypeAlias = Callable[[Properties, Config], Any]

_ORDER = "order"
"""The key in `copy.data` of the derived config's id, and of a digest of its action and properties."""


async def run(context: Context, properties: Properties, action: Verb, body: Body) -> Deployment | None:
    """Returns the answered deployment. None if there was nothing to run, or no server left to run a delete."""
    if not may_run(properties, action):
        if context.copy.data.get(_ORDER):  # Otherwise a second suspend would look like a retry of the first.
            await context.remember(**{_ORDER: None})
        return None
    server = properties["server"]
    if waits(properties, action) and cannot_poll(context.peer(server)):
        if action is Verb.DELETE:
            return None
        raise StepFailed(CANNOT_POLL)
    may_give_up = action is Verb.DELETE and not _is_deployed_server(context, server)
    if may_give_up and (
        _is_cut_off(context, server) or _is_down(await _cloud_of(context, server).read(SERVERS, server))
    ):
        return None
    await _order(context, properties, action, body)
    if not await swift_metadata.publish(context.cloud, lambda: context.guests.polled(server)):
        if action is Verb.DELETE:
            return None
        raise StepFailed("another server has taken over the Swift object that its server polls")
    answered = await (_answer_while_up(context, server) if may_give_up else _answer(context))
    if answered and answered.progress is Progress.FAILED:
        await context.remember(**{_ORDER: None})
        raise StepFailed(failure_of(answered, _secrets(context, properties, answered)))
    return answered


async def withdraw(context: Context) -> None:
    """Leaves nothing of the deployment in Swift."""
    properties, guests = context.copy.properties, context.guests
    if guests.deployment() and guests.polled(properties["server"]):
        await guests.withdraw()
        await swift_metadata.publish(context.cloud, lambda: guests.polled(properties["server"]), make=False)
    if container := context.copy.data.get("container"):
        await emptying.purge(context.cloud, container)


async def _order(context: Context, properties: Properties, action: Verb, body: Body) -> None:
    """Derives the config and offers it. A retry keeps the earlier offer and any answer, unless that failed."""
    digest = hashlib.sha256(json.dumps([action, properties], sort_keys=True).encode()).hexdigest()
    last = context.guests.deployment()
    if last and last.reason != CANCELLED and context.copy.data.get(_ORDER) == [last.config, digest]:
        return
    source = context.guests.config(config_id) if (config_id := properties.get("config")) else None
    if config_id and source is None:
        raise StepFailed(f"its config {config_id} no longer exists")
    derived = await derive(context, properties, source, new_id(context.random), action)
    await context.remember(**{_ORDER: [derived.key, digest]})
    derived = replace(derived, body=body(properties, derived))
    try:
        Budget(context.limits).spend_on(derived.body)  # It may read one large input many times.
    except Overspent as error:
        raise StepFailed(str(context.limits.exceeded(error.limit, "its config, with the inputs filled in,"))) from None
    await _offer(context, properties, action, derived)


async def _offer(context: Context, properties: Properties, action: Verb, derived: Config) -> None:
    last, is_awaited = context.guests.deployment(), waits(properties, action)
    deployment = Deployment(
        key=context.id,
        copy=context.copy.key,
        server=properties["server"],
        config=derived.key,
        action=action,
        progress=Progress.IN_PROGRESS if is_awaited else Progress.COMPLETE,
        reason="Deploy data available" if is_awaited else "Not waiting for outputs signal",
        input_values=properties.get("input_values", {}),
        output_values=last.output_values if last else None,
        created=last.created if last else derived.created,
        updated=derived.created if last else None,
    )
    await context.guests.deploy(derived, deployment)


async def _answer(context: Context) -> Deployment | None:
    guests = context.guests
    if (offered := guests.deployment()) and offered.progress is Progress.IN_PROGRESS:
        server = context.peer(offered.server)
        guests.announce(f"1 signal from {server.path if server else 'its server'}")
        if swift_uploads.needed_service(context.copy.properties):
            await _upload(context, offered.config)
    while _awaited(context):
        await guests.wait(context.copy)
    return guests.deployment()


def _awaited(context: Context) -> Deployment | None:
    deployment = context.guests.deployment()
    return deployment if deployment and deployment.progress is Progress.IN_PROGRESS else None


async def _upload(context: Context, config: str) -> None:
    """Waits until the guest has answered in Swift, or somebody has answered through the API."""
    cloud, guests, container = context.cloud, context.guests, answers_of(context)
    in_swift, derived = (
        swift_uploads.SwiftUploads(cloud, context.clock, context.limits, container, config),
        guests.config(config),
    )
    for pause in swift_uploads.pauses():
        try:
            uploads = await in_swift.uploads()
        except NotFound:
            await calls.send(cloud, "PUT", container)
            uploads = []
        if (deployment := _awaited(context)) is None:
            return
        if uploads:
            await guests.take_answer(
                with_upload(deployment, derived.outputs if derived else (), uploads[0], context.limits)
            )
            return
        await guests.wait(context.copy, context.clock.now() + pause)


async def _answer_while_up(context: Context, server: str) -> Deployment | None:
    """None if the server goes down first."""

    async def goes_down() -> None:
        await _cloud_of(context, server).wait(SERVERS, server, _is_down)

    return await first_of(_answer(context), goes_down())


def _cloud_of(context: Context, server: str) -> Cloud:
    """A server in another region of the tree would look deleted in the deployment's own."""
    return context.cloud.at(peer.site) if (peer := context.peer(server)) else context.cloud


def _is_down(server: Document | None) -> bool:
    return server is None or server["status"] in (*GONE, *HALTED, "ERROR")


def _is_cut_off(context: Context, server: str) -> bool:
    """Whether the server has handed a port or an address to its replacement, and so may be unable to poll."""
    peer = context.peer(server)
    return peer is not None and any(not claim.startswith("volume:") for claim in peer.lent)


def _is_deployed_server(context: Context, server: str) -> bool:
    """Nova does not know a `DeployedServer`, so it is assumed to be up."""
    peer = context.peer(server)
    return peer is not None and peer.kind == DeployedServer.name


def _secrets(context: Context, properties: Properties, deployment: Deployment) -> list[Any]:
    """The values to mask in a failure. If the config's id is marked as secret, so is what the config contains."""
    marked, derived = context.copy.secrets, context.guests.config(deployment.config)
    secrets = [properties.get(name) for name in marked]
    if derived and "config" in marked:
        secrets += [derived.body, derived.options, [entry.get("default") for entry in derived.inputs]]
    return secrets
