"""What a cloud's refusals mean, whichever service words them."""

import html
import json
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

from stoker.model.errors import InputError, Problem

_LONGEST_MESSAGE = 1000
_MOST_MESSAGES = 5
_PHRASES = {int(status): status.phrase for status in HTTPStatus}
_MARKUP = re.compile(r"</?(?:br|html|head|title|body|center|h[1-6]|hr|p|address|!doctype)\b[^<>]*>", re.IGNORECASE)
_MESSAGE_KEYS = ("message", "faultstring", "error_message", "detail", "description", "errors")
_QUOTA = re.compile(
    r"(?i)quota (exceeded|has been (met|reached))|exceeds? .{0,40}quota|maximum number of .{0,60}exceeded"
)
_NEVER_BEGUN = (HTTPStatus.NOT_IMPLEMENTED, HTTPStatus.HTTP_VERSION_NOT_SUPPORTED)
"""Unlike the other 5xx statuses, these are plain refusals."""


class CloudError(Exception):
    """The cloud did not do what was asked. The text is its own message, on one line."""

    def __init__(self, message: str, status: int | None = None, kind: str = "") -> None:
        printable = "".join(letter if letter.isprintable() else " " for letter in message[:_LONGEST_MESSAGE])
        super().__init__(" ".join(printable.split()))
        self.status = status
        self.kind = kind
        """The service's own name for the fault, such as `PortInUse`."""


class NotFound(CloudError):
    """The service itself says that there is no such object, and it is answering other calls."""

    is_json = False


class Conflict(CloudError):
    pass


class OverQuota(CloudError):
    pass


class Throttled(CloudError):
    """The service asks for fewer calls, and has not begun this one."""


class Unanswered(CloudError):
    """A time-out, a lost reply or a 5xx. A write may have landed."""


class LoginFailed(CloudError):
    pass


class NoPassword(LoginFailed):
    """The login needs a password or a passcode that is not configured, and that no one typed."""


class NoRegion(LoginFailed):
    """The catalog has no region of that name."""


class Lapsed(LoginFailed):
    """The token or the trust with which a server acts for a caller is good no longer."""


class UnknownName(CloudError):
    """A look-up found nothing, or several."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


_BY_STATUS: dict[int, type[CloudError]] = {
    HTTPStatus.UNAUTHORIZED: LoginFailed,
    HTTPStatus.NOT_FOUND: NotFound,
    HTTPStatus.REQUEST_TIMEOUT: Unanswered,
    HTTPStatus.CONFLICT: Conflict,
}


def refusal(status: int, document: Any, service: str = "the cloud") -> CloudError:
    """The error that a reply stands for."""
    message, kind = _unwrap(document)
    message = message or " ".join([f"{service} answered with status {status}", *_explained(status, kind)])
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR and status not in _NEVER_BEGUN:
        return Unanswered(message, status, kind)
    # The token has passed Keystone's middleware, and Aodh itself denies the request.
    if status == HTTPStatus.UNAUTHORIZED and isinstance(document, dict) and "error_message" in document:
        return CloudError(message, status, kind)
    # Neutron says it with a 409, Cinder and Designate with a 413, and Nova with a 403.
    if (
        kind in ("OverQuota", "over_quota")
        or (status, kind) == (413, "overLimit")
        or (status in (400, 403, 413) and _QUOTA.search(message))
    ):
        return OverQuota(message, status, kind)
    error = _BY_STATUS.get(status, CloudError)(message, status, kind)
    if isinstance(error, NotFound):
        error.is_json = isinstance(document, dict)
    return error


def login_refused(cloud: str, error: CloudError) -> InputError:
    hint = "" if isinstance(error, Lapsed) else "Check --cloud, clouds.yaml and the OS_* variables."
    if isinstance(error, NoPassword):
        hint = "Set OS_PASSWORD (or OS_PASSCODE), put it in clouds.yaml or secure.yaml, or type it on a terminal."
    return InputError(Problem(f"cannot log in to cloud '{cloud}': {str(error).rstrip('.')}", hint=hint))


def no_region(name: str, regions: Iterable[str]) -> NoRegion:
    return NoRegion(f"the cloud has no region '{name}', only {', '.join(sorted(regions)) or 'an unnamed one'}")


def other_region(recorded: str, given: str) -> InputError:
    """For a stack that is asked for in another region than its own, where it would look lost."""
    place = f"the region {recorded}" if recorded else "the cloud's default region"
    way = f"Give --region {recorded}" if recorded else "Name no region, by --region, OS_REGION_NAME or clouds.yaml"
    hint = f"{way}. For a second stack in another region, use another name or --state."
    return InputError(Problem(f"the stack belongs to {place}, not to {given or 'the default one'}", hint=hint))


def _explained(status: int, kind: str) -> list[str]:
    """What can be said of a reply that has no message, such as that to a HEAD."""
    return [f"({name})" for name in [kind or _PHRASES.get(status)] if name]


def _unwrap(document: Any, kind: str = "") -> tuple[str, str]:
    """The message and the fault's name. Most services put them under a single key; a proxy sends a page."""
    if isinstance(document, str):
        return html.unescape(_MARKUP.sub(" ", document)).strip(), kind
    if isinstance(document, dict):
        kind = str(document.get("type", kind))
        if key := next((key for key in _MESSAGE_KEYS if document.get(key)), None):
            return _unwrap(_decoded(document[key]) if key == "error_message" else document[key], kind)
        if len(document) == 1:
            [(name, inner)] = document.items()
            return _unwrap(inner, name)
    if isinstance(document, list) and document:
        said = [_unwrap(each, kind) for each in document[:_MOST_MESSAGES]]
        return "; ".join(dict.fromkeys(message for message, _ in said if message)), said[0][1]
    return "", kind


def _decoded(message: Any) -> Any:
    """Ironic sends its fault as JSON text inside JSON."""
    try:
        return inner if isinstance(inner := json.loads(message), dict) else message
    except (TypeError, ValueError, RecursionError):
        return message
