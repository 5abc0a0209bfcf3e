"""Temp URLs: each lets whoever has it use one method on one object."""

import hmac
import re
from urllib.parse import unquote, urlsplit
from weakref import WeakKeyDictionary

from stoker.cloud import Cloud, NoService
from stoker.resources.base import Context, StepFailed
from stoker.resources.swift import calls

KEYS = ("x-account-meta-temp-url-key", "x-account-meta-temp-url-key-2")
KEY_IS_SET = "swift temp URL key"
"""The fact (see `Ordering.provides`) that a resource has set the account's temp URL key."""

_EXPIRES = 2**31 - 1
_OBJECT = re.compile(r"/v1/[^/]+/([^/]+)/(.+)", re.DOTALL)
_LAST_STEP = re.compile(r"/([^/\s?]+)\?temp_url_sig=")
_PROPOSED: WeakKeyDictionary[Cloud, str] = WeakKeyDictionary()
"""The steps of an operation that find no key all set the same one, so that none undoes another's."""


async def account_url(cloud: Cloud) -> str:
    if not (url := await cloud.endpoint(calls.SERVICE)):
        raise NoService(calls.SERVICE)
    return url.rstrip("/")


async def held_key(cloud: Cloud) -> str | None:
    headers = await calls.head(cloud) or {}
    return next((headers[name] for name in KEYS if headers.get(name)), None)


async def signed(context: Context, method: str, container: str, name: str) -> str:
    """A temp URL, signed with the account's key. If the account has no key, this sets one."""
    cloud = context.cloud
    if not (key := await held_key(cloud)):
        proposed = _PROPOSED.setdefault(cloud, f"{context.random.getrandbits(128):032x}")
        await calls.send(cloud, "POST", headers={KEYS[0]: proposed})
        if not (key := await held_key(cloud)):  # Another client may have set one meanwhile.
            raise StepFailed("Swift does not show this user the account's temp URL key")
    account, own = await account_url(cloud), calls.path_of(container, name)
    # Swift does not see what a proxy puts before the version.
    path = urlsplit(account).path
    text = f"{method}\n{_EXPIRES}\n{unquote(path[max(path.find('/v1/'), 0) :] + own)}"
    signature = hmac.digest(key.encode(), text.encode(), "sha256").hex()
    return f"{account}{own}?temp_url_sig={signature}&temp_url_expires={_EXPIRES}"


def located(url: object) -> tuple[str, str] | None:
    """The container and the object that a URL leads to. Its host is never called."""
    found = _OBJECT.search(url.partition("?")[0]) if isinstance(url, str) else None
    return (unquote(found[1]), unquote(found[2])) if found else None


def objects_in(text: str) -> list[str]:
    """The object's name in each temp URL that occurs in a text."""
    return [unquote(name) for name in _LAST_STEP.findall(text)]
