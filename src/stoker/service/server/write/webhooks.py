"""Webhooks: signals that the server acts on at once, using the stack's trust."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from stoker.cloud import CloudError, LoginFailed, Unanswered
from stoker.engine.state.events import copy_event
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.type_context import CopyContext
from stoker.model.errors import InputError, Problem
from stoker.model.masking import scrub
from stoker.model.records import Copy, Progress, Root, Verb
from stoker.model.refusals import NotSupported, Unavailable
from stoker.resources.context import StepFailed
from stoker.resources.copies import secrets_of
from stoker.resources.guests.scaling_policy import ScalingPolicy
from stoker.resources.registry import kind_of
from stoker.service.common.settings import SANDBOX
from stoker.service.guests.access import GuestService
from stoker.service.server.core.context import ServerContext
from stoker.service.server.write.scale_signal import scale
from stoker.service.server.write.trusts import how_to_get_one
from stoker.store import Batch


def guest_service(context: ServerContext) -> GuestService:
    deps = context.deps
    return GuestService(deps.store, deps.clock, deps.limits, context.wake, partial(_act_on, context))


def _act_on(context: ServerContext, root: Root, copy: Copy, body: Any) -> None:
    kind, deps = kind_of(copy), context.deps
    if isinstance(kind, ScalingPolicy):
        scale(context, root, copy)
        return
    if root.trust is None and root.cloud != SANDBOX:
        raise NotSupported(f"the stack {root.name} has no trust, so a signal cannot act for it", how_to_get_one(root))
    if not copy.ready or root.is_suspended(copy.path):
        raise NotSupported(f"the resource {copy.name} takes no signal while it is unfinished or suspended")
    work = kind.signal(CopyContext(deps.world(root, root.trust or ""), Ledger(root), copy), body)
    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's thread may have an event loop of its own.
            result = thread.submit(asyncio.run, work).result()
    except (CloudError, StepFailed) as error:
        message = f"{copy.name}: {scrub(str(error), secrets_of(copy))}"
        if isinstance(error, Unanswered | LoginFailed):
            raise Unavailable(message) from error
        raise InputError(Problem(message)) from error
    with deps.store.writing(root) as rows:
        rows.write(
            Batch(events=[copy_event(deps.clock.now(), copy, Verb.SIGNAL, Progress.COMPLETE, f"Signal: {result}")])
        )
