"""For deployments that have no stack: uploads them for the servers that poll Swift, and reads their results."""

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
from stoker.model.records import Intent, Verb
from stoker.resources.context import StepFailed
from stoker.resources.guest_protocol import Polled
from stoker.resources.guests import swift_metadata, swift_uploads
from stoker.resources.swift import temp_urls
from stoker.runner.dependencies import Dependencies
from stoker.store import Batch, Projects, StoreError

_SECONDS_AT_START = 5

_log = logging.getLogger("stoker")


def intent_for(deps: Dependencies, project: str, server: str) -> Intent | None:
    """It is stored with the change of a deployment, and dropped once that is uploaded. So a crash loses no upload."""
    return Intent(new_id(deps.random), Verb.UPDATE, note=server) if _server_finder(deps, project, server)() else None


def publish_at_start(deps: Dependencies) -> None:
    """Uploads what a crash has left. The time-out keeps an unreachable cloud from delaying the server's start."""
    with suppress(TimeoutError, StoreError):
        asyncio.run(asyncio.wait_for(publish_pending(deps, Projects.ALL), _SECONDS_AT_START))


async def publish_pending(deps: Dependencies, project: str | Projects, token: str = "") -> None:
    """An upload that fails is left for the next time."""
    for root, intent in deps.store.search(project, Intent):
        # A root with an epoch is a stack, whose intents are its job's.
        if not root.epoch and await _publish(deps, root.project, intent.note, token):
            with deps.store.writing(root) as rows:
                rows.write(Batch(records={(Intent, intent.key): None}))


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


def _server_finder(deps: Dependencies, project: str, server: str) -> Callable[[], Polled | None]:
    return partial(deployment_index.polled, deps.store, server, lambda root: root.project == project)


async def _publish(deps: Dependencies, project: str, server: str, token: str) -> bool:
    find_server = _server_finder(deps, project, server)
    try:
        if found := find_server():
            await swift_metadata.publish(deps.world(found.root, token or found.root.trust or "").cloud, find_server)
    except (CloudError, InputError) as error:
        _log.warning("server %s: its deployments have not reached Swift, and will be sent again: %s", server, error)
        return False
    return True
