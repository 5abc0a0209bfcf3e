"""A stack's snapshots."""

from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from stoker.api.replies import notice, retyped
from stoker.api.v1 import exports
from stoker.api.v1.call import Call
from stoker.api.v1.words import heat_time
from stoker.engine.state.event_words import stack_reason
from stoker.model.records import Verb
from stoker.service.server.core.shapes import SnapshotInfo

_NOT_FOUND = "NotFound"


async def of_stack(call: Call) -> Any:
    return {"snapshots": [_document(it) for it in call.stack.snapshots()]}


async def take(call: Call) -> Any:
    return _document(await call.stack.take_snapshot(call.body.text("name")))


async def show(call: Call) -> Any:
    stack = call.stack
    with retyped(_NOT_FOUND):
        return {"snapshot": _document(stack.snapshot(call.path["snapshot"]))}


async def delete(call: Call) -> Response:
    stack = call.stack
    with retyped(_NOT_FOUND):
        await stack.delete_snapshot(call.path["snapshot"])
    return Response(status_code=HTTPStatus.NO_CONTENT)


async def restore(call: Call) -> Response:
    stack = call.stack
    with retyped(_NOT_FOUND):
        await stack.restore(call.path["snapshot"])
    return notice(HTTPStatus.ACCEPTED, "The restore has begun.")


def _document(snapshot: SnapshotInfo) -> dict[str, Any]:
    return {
        "id": snapshot.record.key,
        "name": snapshot.record.name,
        "action": Verb.DELETE if snapshot.status.verb is Verb.DELETE else Verb.CREATE,
        "status": snapshot.status.progress,
        "status_reason": stack_reason(snapshot.status),
        "creation_time": heat_time(snapshot.record.created),
        "data": exports.of_snapshot(snapshot),
    }
