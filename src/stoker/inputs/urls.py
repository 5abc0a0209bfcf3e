"""Reads a URL. Importing this module is slow."""

import re
from collections.abc import Callable
from functools import partial
from http.client import HTTPException, HTTPMessage
from typing import IO
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import HTTPRedirectHandler, Request, build_opener

from stoker.model.errors import InputError, Problem
from stoker.model.limits import Limits

_TIMEOUT_SECONDS = 30
_KEPT = "%/:?=&#+@;,[]!$'()*"
_PORTS = {"http": "80", "https": "443"}
_SCHEME = re.compile(r"(https?)://", re.IGNORECASE | re.ASCII)
# Strict, so that no parser can read another host into it: no login, escape, backslash or space.
_ADDRESS = re.compile(
    r"([a-z0-9._-]{1,253}|\[[0-9a-f:.]{2,45}\])(?::([0-9]{1,5}))?(?:[/?#]|\Z)", re.IGNORECASE | re.ASCII
)
_HINT = "Send the file in the request, or ask the operator to list its host with --fetch-host."


def fetch(url: str, most: int, check: Callable[[str], None] = lambda _: None) -> bytes:
    """Up to `most` bytes. `check` sees each URL before it is opened. Raises `OSError` or `ValueError`."""
    check(url)
    if not _SCHEME.match(url):
        raise ValueError("only file, http and https URLs are supported")
    try:
        with build_opener(_Redirects(check)).open(quote(url, safe=_KEPT), timeout=_TIMEOUT_SECONDS) as reply:
            content: bytes = reply.read(most)
            if len(content) < most and reply.length:
                raise OSError("the reply was cut short")
            return content
    except HTTPError as error:
        error.close()
        raise OSError(f"HTTP status {error.code}") from None
    except URLError as error:
        raise OSError(str(error.reason)) from None
    except HTTPException as error:
        raise OSError(type(error).__name__) from None


def fetch_listed(url: str, hosts: frozenset[str], limits: Limits) -> str:
    """The text at a URL, for a server: only from `hosts`, each a `HOST:PORT`, or a `HOST` for all its ports."""
    # A query may hold a signature. A URL with a login is refused before it is shown.
    shown = repr(url.partition("?")[0][:200])
    try:
        content = fetch(url, limits.max_file_bytes + 1, partial(_check_listed, {host.lower() for host in hosts}))
    except (OSError, ValueError) as error:
        raise InputError(Problem(f"cannot read {shown}: {error}", hint="Check the URL.")) from None
    if len(content) > limits.max_file_bytes:
        raise InputError(limits.exceeded("max_file_bytes", shown))
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise InputError(Problem(f"cannot read {shown}: it is not UTF-8 text", hint="Save it as UTF-8.")) from None


def is_listed(hosts: frozenset[str], url: str) -> bool:
    try:
        _check_listed({host.lower() for host in hosts}, url)
    except InputError:
        return False
    return True


def _check_listed(hosts: set[str], url: str) -> None:
    if not (scheme := _SCHEME.match(url)):
        raise InputError(Problem("the server fetches only http and https URLs", hint=_HINT))
    if not (address := _ADDRESS.match(url, scheme.end())):
        raise InputError(Problem("the server fetches only URLs with a plain host and no login", hint=_HINT))
    host, port = address[1].lower(), address[2] or _PORTS[scheme[1].lower()]
    if hosts.isdisjoint((host, f"{host}:{port}")):
        raise InputError(Problem(f"the URL leads to {host}:{port}, from which the server may not fetch", hint=_HINT))


class _Redirects(HTTPRedirectHandler):
    def __init__(self, check: Callable[[str], None]) -> None:
        self._check = check

    def redirect_request(
        self, req: Request, fp: IO[bytes], code: int, msg: str, headers: HTTPMessage, newurl: str
    ) -> Request | None:
        fp.close()  # Or the library reads this reply's body, however long it is.
        self._check(newurl)
        return super().redirect_request(req, fp, code, msg, headers, newurl)
