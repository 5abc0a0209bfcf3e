"""Reads a request's body within the limits, and turns it into JSON that is safe to store and to walk."""

import asyncio
import json
import math
import re
from http import HTTPStatus
from typing import Any, NoReturn

from starlette.requests import ClientDisconnect, Request

from stoker.api.replies import HttpError, bad_request
from stoker.model.limits import Limits
from stoker.template.budget import Overspent
from stoker.template.functions.text import check_count

_ENVELOPE = 2
"""The levels that a body adds around a document, as around a parsed file in `files`. The depth limit allows them."""
_LONGEST_INTEGER = 1000
_SURROGATE = re.compile(r"[\ud800-\udfff]")


async def read_body(request: Request, limits: Limits, limit: str) -> bytearray:
    """`limit` is the name of the field of `limits` that bounds the body's size."""
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)), limits, limit)
    try:
        async with asyncio.timeout(limits.max_body_seconds):
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body), limits, limit)
    except TimeoutError:
        raise _over_limit("max_body_seconds", limits, HTTPStatus.REQUEST_TIMEOUT) from None
    except ClientDisconnect:
        raise bad_request("the body was cut short") from None
    return body


def parse_body(body: bytearray, limits: Limits) -> Any:
    """An empty body is null. Heat's clients often leave out the Content-Type, so it is not looked at."""
    try:
        text = body.decode("utf-8-sig")
        check_count(text, limits)
        document = json.loads(text or "null", parse_int=_integer, parse_float=_float, parse_constant=_constant)
    except UnicodeDecodeError:
        raise bad_request("the body is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise bad_request(f"the body is not valid JSON: {error}") from None
    except Overspent as error:
        raise _over_limit(error.limit, limits) from None
    except RecursionError:
        raise _over_limit("max_yaml_depth", limits) from None
    _check_parts(document, limits)
    return document


def _over_limit(limit: str, limits: Limits, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> HttpError:
    return HttpError(status, "RequestLimitExceeded", str(limits.exceeded(limit, "the body")))


def _check_size(size: int, limits: Limits, limit: str) -> None:
    if size > getattr(limits, limit):
        raise _over_limit(limit, limits, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def _check_parts(document: Any, limits: Limits) -> None:
    level = [document]
    for _ in range(limits.max_yaml_depth + _ENVELOPE + 1):
        below: list[Any] = []
        for part in level:
            if isinstance(part, str):
                _check_text(part)
            elif isinstance(part, dict):
                below += (*part, *part.values())
            elif isinstance(part, list):
                below += part
        if not (level := below):
            return
    raise _over_limit("max_yaml_depth", limits)


def _check_text(text: str) -> None:
    if "\0" in text:
        raise bad_request("the body holds a NUL character")
    if not text.isascii() and _SURROGATE.search(text):
        raise bad_request("the body holds a lone surrogate, which is not text")


def _integer(text: str) -> int:
    if len(text) > _LONGEST_INTEGER:
        raise bad_request("the body holds a number that is too large")
    return int(text)


def _float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise bad_request("the body holds a number that is too large")
    return number


def _constant(text: str) -> NoReturn:
    raise bad_request(f"the body is not valid JSON: it holds {text}")
