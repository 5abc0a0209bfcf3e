"""Carries callers' own deployments to the servers that poll Swift, and their answers back."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from stoker.cloud import Cloud, CloudError
from stoker.engine.state import deployment_index
from stoker.model.errors import InputError
from stoker.model.guests import Config, Deployment
from stoker.model.ids import new_id
from stoker.model.records import Intent, Root, Verb
from stoker.resources.context import StepFailed
from stoker.resources.guest_protocol import Polled
from stoker.resources.guests import swift_metadata, swift_uploads
from stoker.resources.swift import temp_urls
from stoker.runner.dependencies import Dependencies
from stoker.store import Batch, Projects, StoreError

_SECONDS_AT_START = 5

_log = logging.getLogger("stoker")


def intent_for(deps: Dependencies, project: str, server: str) -> Intent | None:
    """It goes on the shelf with the change of a deployment, and stays until Swift has that."""
    return Intent(new_id(deps.random), Verb.UPDATE, note=server) if _look(deps, project, server)() else None


def relay_at_start(deps: Dependencies) -> None:
    """What a crash has left. A cloud that is away does not hold up the start."""
    with suppress(TimeoutError, StoreError):
        asyncio.run(asyncio.wait_for(relay(deps, Projects.ALL), _SECONDS_AT_START))


async def relay(deps: Dependencies, project: str | Projects, token: str = "") -> None:
    """Carries out the intents on the shelf. One that fails is left for the next time."""
    for shelf, intent in deps.store.search(project, Intent):
        if not shelf.epoch and await _publish(deps, shelf, intent.note, token):
            batch = Batch()
            batch.drop(Intent, intent.key)
            with deps.store.writing(shelf) as rows:
                rows.write(batch)


async def uploaded(
    deps: Dependencies, token: str, deployment: Deployment, config: Config
) -> swift_uploads.Upload | None:
    """The answer at the temp URL that the caller has made for it. The caller leaves an empty object there first."""
    given = {entry["name"]: entry.get("value") for entry in config.inputs}
    place = temp_urls.located(given.get("deploy_signal_id"))
    if given.get("deploy_signal_transport") != swift_uploads.TRANSPORT or not place:
        return None
    cloud = Cloud(deps.wrap_transport(deps.access.transport(token)), deps.clock)
    try:
        uploads = await swift_uploads.SwiftUploads(cloud, deps.clock, deps.limits, *place).uploads()
    except (CloudError, InputError, StepFailed) as error:
        _log.warning("deployment %s: its answer cannot be read from Swift: %s", deployment.key, error)
        return None
    return next((it for it in uploads[-1:] if it.text != "" and it.time > (deployment.updated or 0)), None)


def _look(deps: Dependencies, project: str, server: str) -> Callable[[], Polled | None]:
    return partial(deployment_index.polled, deps.store, server, lambda root: root.project == project)


async def _publish(deps: Dependencies, shelf: Root, server: str, token: str) -> bool:
    look = _look(deps, shelf.project, server)
    try:
        if found := look():
            await swift_metadata.publish(deps.world(found.root, token or found.root.trust or "").cloud, look)
    except (CloudError, InputError) as error:
        _log.warning("server %s: its deployments have not reached Swift, and will be sent again: %s", server, error)
        return False
    return True
