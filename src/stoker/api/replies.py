"""JSON replies, and errors in the shape that Heat's clients read."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from stoker.model.errors import Cause, InputError
from stoker.model.refusals import (
    Busy,
    Damaged,
    Denied,
    InProgress,
    Missing,
    NameTaken,
    NotSupported,
    Unauthenticated,
    Unavailable,
)

_MOST_PROBLEMS = 100
_LONGEST_QUOTATION = 80

# The first that fits counts.
_KINDS: dict[type[InputError], tuple[HTTPStatus, str]] = {
    Unauthenticated: (HTTPStatus.UNAUTHORIZED, "HTTPUnauthorized"),
    Denied: (HTTPStatus.FORBIDDEN, "Forbidden"),
    Missing: (HTTPStatus.NOT_FOUND, "EntityNotFound"),
    NameTaken: (HTTPStatus.CONFLICT, "StackExists"),
    Busy: (HTTPStatus.CONFLICT, "ActionInProgress"),
    NotSupported: (HTTPStatus.BAD_REQUEST, "NotSupported"),
    Damaged: (HTTPStatus.CONFLICT, "StackDamaged"),
    Unavailable: (HTTPStatus.SERVICE_UNAVAILABLE, "HTTPServiceUnavailable"),
    InputError: (HTTPStatus.BAD_REQUEST, "StackValidationFailed"),
}
_CAUSES = {
    Cause.FORBIDDEN_TYPE: (HTTPStatus.FORBIDDEN, "Forbidden"),
    Cause.UNAVAILABLE_TYPE: (HTTPStatus.BAD_REQUEST, "ResourceTypeUnavailable"),
    Cause.LIMIT_EXCEEDED: (HTTPStatus.BAD_REQUEST, "RequestLimitExceeded"),
}


def json_reply(document: Any, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None) -> Response:
    text = json.dumps(document, separators=(",", ":"), check_circular=False)
    return Response(text, status, headers, "application/json")


def notice(status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """For a status that is no error and has nothing to show."""
    return json_reply(
        {"code": f"{status} {status.phrase}", "title": status.phrase, "message": message}, status, headers
    )


def redirect(location: str) -> Response:
    return notice(HTTPStatus.FOUND, f"The stack is at {location}", {"Location": location})


class HttpError(Exception):
    """`kind` is the name of the exception that Heat would raise, which some clients go by."""

    def __init__(self, status: HTTPStatus, kind: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind
        self.headers = headers

    def reply(self, **more: Any) -> Response:
        status, error = self.status, {"type": self.kind, "message": str(self), "traceback": None, **more}
        document = {"code": status, "title": status.phrase, "explanation": f"{status.description}.", "error": error}
        return json_reply(document, status, self.headers)


def bad_request(message: str, kind: str = "HTTPBadRequest") -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, kind, message)


def forbidden(message: str) -> HttpError:
    return HttpError(HTTPStatus.FORBIDDEN, "HTTPForbidden", message)


def not_found(message: str, kind: str = "HTTPNotFound") -> HttpError:
    return HttpError(HTTPStatus.NOT_FOUND, kind, message)


def quoted(word: str) -> str:
    """A caller's text for an error message: in quotes, and cut short if it is long."""
    return f"'{word[:_LONGEST_QUOTATION]}{'...' if len(word) > _LONGEST_QUOTATION else ''}'"


def refusal(error: InputError) -> HttpError:
    status, kind = next(found for refused, found in _KINDS.items() if isinstance(error, refused))
    causes = {problem.cause for problem in error.problems}
    status, kind = next((found for cause, found in _CAUSES.items() if cause in causes), (status, kind))
    lines = [f"{it} [{it.in_heat}]" if it.in_heat else str(it) for it in error.problems[:_MOST_PROBLEMS]]
    if isinstance(error, InProgress):  # Clients match on this sentence.
        lines.insert(0, f"Stack {error.stack} already has an action ({error.verb}) in progress.")
    if (more := len(error.problems) - _MOST_PROBLEMS) > 0:
        lines.append(f"... and {more:,} more")
    challenge = {"WWW-Authenticate": "Keystone"} if status is HTTPStatus.UNAUTHORIZED else None
    return HttpError(status, kind, "\n".join(lines), challenge)


@contextmanager
def retyped(kind: str, refused: type[InputError] = Missing) -> Iterator[None]:
    """Gives a refusal the error type `kind`. Heat's type depends on the route, such as on what was not found."""
    try:
        yield
    except InputError as error:
        if type(error) is not refused or any(it.cause is Cause.LIMIT_EXCEEDED for it in error.problems):
            raise
        raise HttpError(refusal(error).status, kind, str(error)) from error
