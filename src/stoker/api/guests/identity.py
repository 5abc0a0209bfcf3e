"""The small part of Keystone's v3 API that agents need to log in."""

import time
from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from stoker.api.guests.endpoint import GuestCall
from stoker.api.replies import bad_request, json_reply
from stoker.api.v1.words import heat_time
from stoker.service.guests.access import Guest

_DOMAIN = {"id": "default", "name": "Default"}
_TOKEN_SECONDS = 24 * 60 * 60
"""Clients need an expiry time, after which they log in again. The token itself lives as long as its resource."""


async def versions(call: GuestCall) -> Response:
    return json_reply({"versions": {"values": [_version(call)]}}, HTTPStatus.MULTIPLE_CHOICES)


async def this_version(call: GuestCall) -> Response:
    return json_reply({"version": _version(call)})


async def log_in(call: GuestCall) -> Response:
    match document := await call.document():
        case {"auth": {"identity": {"password": {"user": {"id": str(user), "password": str(password)}}}}}:
            guest = await call.admit(call.guest_service.by_password, user, password)
        case _:
            raise bad_request("only a login with a user id and a password is supported")
    match document["auth"].get("scope"):
        case {"project": {"id": str(project)}}:
            guest.require(project=project)
        case scope if scope is not None:
            raise bad_request("only a project's id is supported as the scope")
    return json_reply({"token": _token(call, guest)}, HTTPStatus.CREATED, {"X-Subject-Token": guest.token})


def _version(call: GuestCall) -> dict[str, Any]:
    return {"id": "v3.0", "status": "stable", "links": [{"rel": "self", "href": f"{call.base}/identity/v3/"}]}


def _token(call: GuestCall, guest: Guest) -> dict[str, Any]:
    user, project, now = guest.credential.key, guest.stack.project, time.time()
    services = {
        "orchestration": f"{call.base}/v1/{project}",
        "identity": f"{call.base}/identity/v3",
        "messaging": f"{call.base}/messaging",
    }
    place = {"interface": "public", "region": guest.region, "region_id": guest.region}
    return {
        "methods": ["password"],
        "user": {"id": user, "name": user, "domain": _DOMAIN},
        "project": {"id": project, "name": project, "domain": _DOMAIN},
        "roles": [],
        "issued_at": heat_time(now),
        "expires_at": heat_time(now + _TOKEN_SECONDS),
        "catalog": [{"type": kind, "endpoints": [{**place, "url": url}]} for kind, url in services.items()],
    }
