"""What the console's page asks for. These routes are its own, and may change with it."""

import re
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import Response

from stoker.api.console.endpoint import COOKIE, Visit
from stoker.api.replies import bad_request, json_reply
from stoker.model.callers import Login
from stoker.model.paths import last
from stoker.model.records import Verb
from stoker.report.page import fragment
from stoker.report.review import review
from stoker.service.server.core.policy import Role, has_role
from stoker.service.server.write.heal import fingerprint

_MARKED = "marked in the console"


async def session(visit: Visit) -> Any:
    caller = await visit.caller()
    return {
        "user": caller.user_name,
        "project": caller.project_name or caller.project,
        "sandbox": visit.host.is_sandbox,
        "member": has_role(caller, Role.MEMBER),
    }


async def sign_in(visit: Visit) -> Response:
    login = Login(**{name: text for name in Login.__struct_fields__ if (text := visit.body.text(name))})
    if not (login.secret and (login.credential or (login.user and login.project))):
        raise bad_request("give a user, a project and a password, or an application credential and its secret")
    return _with_cookie(visit, await visit.host.sessions.begin(login))


async def sign_out(visit: Visit) -> Response:
    return _with_cookie(visit, "", {"revoked": await visit.host.sessions.end(visit.session)})


async def stacks(visit: Visit) -> Any:
    return visit.host.summaries(await visit.caller())


async def whole(visit: Visit) -> Any:
    return (await visit.stack()).whole()


async def news(visit: Visit) -> Any:
    return (await visit.stack()).news(_event_number(visit, "after") or 0)


async def resource(visit: Visit) -> Any:
    return (await visit.stack()).inspect(visit.query.text("path") or "")


async def timeline(visit: Visit) -> Any:
    return (await visit.stack()).timeline(_event_number(visit, "before"))


async def check(visit: Visit) -> None:
    await (await visit.stack()).act(Verb.CHECK)


async def mark(visit: Visit) -> None:
    stack, path = await visit.stack(), visit.body.text("path") or ""
    unhealthy = not visit.body.flag("clear")
    owner = visit.host.open(await visit.caller(), stack.inspect(path).stack)
    owner.mark(last(path), unhealthy=unhealthy, reason=_MARKED if unhealthy else "cleared in the console")


async def plan(visit: Visit) -> Any:
    planned = await (await visit.stack()).plan_heal()
    reviewed = review(planned, map(str, planned.warnings), "heal")
    shown = {"html": fragment(reviewed), "changed": planned.changed, "worst": reviewed.worst}
    return shown | {"fingerprint": fingerprint(planned)}


async def heal(visit: Visit) -> None:
    await (await visit.stack()).heal(visit.body.text("fingerprint") or "")


def _event_number(visit: Visit, name: str) -> int | None:
    """It may be larger than any number of Heat's API."""
    if (text := visit.query.text(name)) and not re.fullmatch("[0-9]{1,18}", text):
        raise bad_request(f"{name} must be the number of an event")
    return int(text) if text else None


def _with_cookie(visit: Visit, session: str, document: Any = None) -> Response:
    url, response = urlsplit(visit.url), json_reply(document)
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
