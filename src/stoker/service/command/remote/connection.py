"""HTTP to a server, with the user's Keystone token."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
import requests

from stoker.cloud import CloudError
from stoker.cloud.errors import login_refused
from stoker.cloud.login_choice import LoginChoice
from stoker.model.errors import InputError, Problem
from stoker.model.refusals import Unavailable
from stoker.service.command.remote.routes import PREFIX, REGION_HEADER

if TYPE_CHECKING:
    from stoker.cloud.session import Session

_CONNECT_SECONDS = 10
_AWAY = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class _Error(msgspec.Struct):
    message: str
    problems: tuple[Problem, ...] = ()


class _Refusal(msgspec.Struct):
    error: _Error


class Connection:
    """With no login it sends no token, as a server on the sandbox needs none."""

    def __init__(self, url: str, login: LoginChoice | None) -> None:
        self.url = _checked(url)
        self._choice = login
        self._login: Session | None = None
        self._http = requests.Session()

    def close(self) -> None:
        self._http.close()
        if self._login:
            self._login.close()

    def call(self, method: str, path: str, values: Mapping[str, Any], reply: Any, seconds: float | None = None) -> Any:
        """`reply` is the type of the result. Raises `Unavailable` if the server, or what it needs, does not answer."""
        answer = self._send(method, path, values, seconds)
        if answer.status_code == HTTPStatus.UNAUTHORIZED and self._login:  # The token has expired, or was revoked.
            self._login.drop_token()
            answer = self._send(method, path, values, seconds)
        try:
            if answer.status_code // 100 == 2:
                return msgspec.json.decode(answer.content, type=reply)
            error = msgspec.json.decode(answer.content, type=_Refusal).error
        except msgspec.DecodeError:
            raise self._foreign(answer.status_code) from None
        raise self._refusal(answer.status_code, error)

    def _send(self, method: str, path: str, values: Mapping[str, Any], seconds: float | None) -> requests.Response:
        plain, headers = msgspec.to_builtins(values), {"Content-Type": "application/json", **self._credentials()}
        sent: dict[str, Any] = {"params": plain} if method in ("GET", "DELETE") else {"data": json.dumps(plain)}
        # A redirect would take the token to another host.
        sent |= {"headers": headers, "timeout": (_CONNECT_SECONDS, seconds), "allow_redirects": False}
        try:
            return self._http.request(method, self.url + PREFIX + path, **sent, **self._tls())
        except requests.exceptions.SSLError as error:
            hint = "Name its certificate's authority as the cloud's cacert, or in REQUESTS_CA_BUNDLE."
            raise InputError(Problem(f"cannot trust {self.url}: {_first_cause(error)}", hint=hint)) from None
        except requests.exceptions.ProxyError as error:
            message = f"cannot reach {self.url} through the proxy: {_first_cause(error)}"
            raise Unavailable(message, "Check https_proxy and http_proxy, or name the server in no_proxy.") from None
        except OSError as error:
            message = f"the server {self.url} does not answer: {_first_cause(error)}"
            raise Unavailable(message, "Check --server, and that `stoker serve` runs there.") from None

    def _credentials(self) -> dict[str, str]:
        if self._choice is None:
            return {}
        from stoker.cloud.session import Session, configure

        try:
            self._login = self._login or Session(*configure(self._choice))
            return {"X-Auth-Token": self._login.token(), REGION_HEADER: self._login.region()}
        except CloudError as error:
            raise login_refused(self._choice.name, error) from error

    def _tls(self) -> dict[str, Any]:
        return self._login.tls() if self._login else {}

    def _refusal(self, status: int, error: _Error) -> InputError:
        if status in _AWAY:
            first = next(iter(error.problems), Problem(error.message))
            return Unavailable(first.message, first.hint)
        if status == HTTPStatus.UNAUTHORIZED:
            hint = "Log in to the cloud that it serves: give --cloud NAME, or set OS_CLOUD."
            return InputError(Problem(f"the server {self.url} refuses the login: {error.message}", hint=hint))
        if status == HTTPStatus.NOT_FOUND and not error.problems:
            return self._foreign(status)
        return InputError(*error.problems or [Problem(error.message)])

    def _foreign(self, status: int) -> InputError:
        if status == HTTPStatus.GATEWAY_TIMEOUT:
            hint = "The server may still do what was asked. If that takes long, the proxy needs a longer time-out."
            return Unavailable(f"the proxy of {self.url} has given up waiting for it ({status})", hint)
        if status in _AWAY:
            return Unavailable(f"the server {self.url} does not answer: its proxy says {status}", "Try again later.")
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            hint = "The proxy needs a higher limit on the size of a body."
            return InputError(Problem(f"the request is too large for the proxy of {self.url} ({status})", hint=hint))
        hint = "Give the address of `stoker serve`, with no /v1. A proxy must pass /stoker/ on."
        if status // 100 == 3:
            hint = "A redirect is not followed, since the token would go along. Give the final address, with https."
        return InputError(Problem(f"{self.url} does not answer as this Stoker's server would ({status})", hint=hint))


def _checked(url: str) -> str:
    """The address of Heat's API or of the console serves too, since that is what users have at hand."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        is_valid = False
    if not is_valid:  # It is not repeated, since it may hold a password.
        raise InputError(Problem("the server's address is not valid", hint="Give http://HOST:PORT or https://HOST."))
    steps = parts.path.rstrip("/").split("/")
    own = next((steps[:at] for at, step in enumerate(steps) if step in ("v1", "console")), steps)
    return f"{parts.scheme}://{parts.netloc}{'/'.join(own)}"


def _first_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)
