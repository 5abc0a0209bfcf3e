"""Gives a pair to the lab's Heat."""

import json
import time
import uuid
from contextlib import contextmanager

from heatclient.client import Client
from heatclient.exc import HTTPException

from tests.pairs.drafts import NESTED

CANNOT_CREATE, FAILS, COMPLETES = "cannot create", "fails", "completes"
_MINUTES = 3


def try_on_heat(project, pair):
    """Whether Heat completes the update, and why not. What it leaves is not compared."""
    heat = Client("1", session=project.connection.session, service_type="orchestration")
    with _stack(heat, project, pair.before) as (stack, failure):
        if failure:
            return CANNOT_CREATE, failure
        for name in sorted(pair.marked & pair.before.resources.keys()):
            holder = heat.resources.get(stack, NESTED).physical_resource_id if name in pair.before.nested else stack
            heat.resources.mark_unhealthy(holder, name, True, "marked")
        if not (failure := _update(heat, stack, pair.after)):
            return COMPLETES, ""
    with _stack(heat, project, pair.after) as (_, of_create):
        return (CANNOT_CREATE, of_create) if of_create else (FAILS, failure)


@contextmanager
def _stack(heat, project, draft):
    try:
        stack = heat.stacks.create(stack_name=f"{project.name}-{uuid.uuid4().hex[:6]}", **_body(draft))["stack"]["id"]
    except HTTPException as error:
        yield None, str(error)
        return
    try:
        yield stack, _failure(heat, stack, "CREATE")
    finally:
        for _ in range(3):
            heat.stacks.delete(stack)
            if not _failure(heat, stack, "DELETE"):
                break


def _update(heat, stack, draft):
    try:
        heat.stacks.update(stack, **_body(draft))
    except HTTPException as error:
        return str(error)
    return _failure(heat, stack, "UPDATE")


def _body(draft):
    top, files = draft.files()
    return {"template": top, "files": {it: json.dumps(files[it]) for it in files}, "timeout_mins": _MINUTES}


def _failure(heat, stack, verb):
    """Empty if the operation completes."""
    deadline = time.monotonic() + 60 * _MINUTES + 30
    while time.monotonic() < deadline:
        time.sleep(1)
        shown = heat.stacks.get(stack, resolve_outputs=False)
        if shown.action == verb and shown.status != "IN_PROGRESS":
            return "" if shown.status == "COMPLETE" else shown.stack_status_reason
    return "it did not end"
