"""What the console's page asks for. These routes are its own, and may change with it."""

import re
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import Response

from stoker.api.console.endpoint import COOKIE, ConsoleCall
from stoker.api.replies import bad_request, json_reply
from stoker.model.callers import Login
from stoker.model.paths import last
from stoker.report.page import fragment
from stoker.report.review import review
from stoker.service.server.core.policy import Role, has_role
from stoker.service.server.write.heal import fingerprint

_MARKED = "marked in the console"


async def session(call: ConsoleCall) -> Any:
    caller = await call.caller()
    return {
        "user": caller.user_name,
        "project": caller.project_name or caller.project,
        "sandbox": call.stack_server.is_sandbox,
        "member": has_role(caller, Role.MEMBER),
    }


async def sign_in(call: ConsoleCall) -> Response:
    login = Login(**{name: text for name in Login.__struct_fields__ if (text := call.body.text(name))})
    if not (login.secret and (login.credential or (login.user and login.project))):
        raise bad_request("give a user, a project and a password, or an application credential and its secret")
    return _with_cookie(call, await call.stack_server.sessions.begin(login))


async def sign_out(call: ConsoleCall) -> Response:
    return _with_cookie(call, "", {"revoked": await call.stack_server.sessions.end(call.session)})


async def stacks(call: ConsoleCall) -> Any:
    return call.stack_server.summaries(await call.caller())


async def whole(call: ConsoleCall) -> Any:
    return (await call.stack()).overview()


async def news(call: ConsoleCall) -> Any:
    return (await call.stack()).changes_since(_event_number(call, "after") or 0)


async def resource(call: ConsoleCall) -> Any:
    return (await call.stack()).inspect(call.query.text("path") or "")


async def timeline(call: ConsoleCall) -> Any:
    return (await call.stack()).timeline(_event_number(call, "before"))


async def check(call: ConsoleCall) -> None:
    await (await call.stack()).check()


async def mark(call: ConsoleCall) -> None:
    stack, path = await call.stack(), call.body.text("path") or ""
    owner = call.stack_server.open(await call.caller(), stack.inspect(path).stack)
    if call.body.flag("clear"):
        owner.unmark(last(path), "the mark is cleared in the console")
    else:
        owner.mark(last(path), _MARKED)


async def plan(call: ConsoleCall) -> Any:
    planned = await (await call.stack()).plan_heal()
    reviewed = review(planned, map(str, planned.warnings), "heal")
    shown = {"html": fragment(reviewed), "changed": planned.changed, "worst": reviewed.worst}
    return shown | {"fingerprint": fingerprint(planned)}


async def heal(call: ConsoleCall) -> None:
    await (await call.stack()).heal(call.body.text("fingerprint") or "")


def _event_number(call: ConsoleCall, name: str) -> int | None:
    """Read apart from other numbers, since it may exceed the largest that Heat's API takes."""
    if (text := call.query.text(name)) and not re.fullmatch("[0-9]{1,18}", text):
        raise bad_request(f"{name} must be the number of an event")
    return int(text) if text else None


def _with_cookie(call: ConsoleCall, session: str, document: Any = None) -> Response:
    url, response = urlsplit(call.url), json_reply(document)
    response.set_cookie(
        COOKIE,
        session,
        max_age=None if session else 0,
        path=f"{url.path}/console/",
        secure=url.scheme == "https",
        httponly=True,
        samesite="strict",
    )
    return response
