"""The headers that Swift keeps, as it cleans and limits them."""

import re

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal

VERSIONS, VERSIONS_ENABLED = "x-versions-location", "x-versions-enabled"

_ACLS = ("x-container-read", "x-container-write")
_OF_CONTAINERS = (*_ACLS, VERSIONS, VERSIONS_ENABLED)
_UNSERVED = ("x-history-location", "x-copy-from", "x-object-manifest", "x-delete-at")
_LONGEST_NAME, _LONGEST_VALUE, _MOST, _MOST_BYTES = 128, 256, 90, 4096
_REFERRER = re.compile(r"\.(?:r|ref|referer|referrer)\s*:\s*(-?)\s*(?:\*(?=.))?\s*(.*)")


def merged(call: Call, level: str, held: dict[str, str]) -> dict[str, str]:
    """With the request's laid over them. An empty value removes one."""
    if unserved := [name for name in _UNSERVED if name in call.headers]:
        raise Refusal(501, f"The sandbox does not serve the header {unserved[0]}.")
    if VERSIONS in call.headers and "versioned_writes" in call.settings.lacking:
        raise Refusal(412, "Versioned Writes is disabled")
    prefix, headers = f"x-{level}-meta-", dict(held)
    for given, value in call.headers.items():
        name = given.replace("x-remove-", "x-", 1)
        # Swift's server drops a header that has an underscore in its name.
        if "_" not in name and is_kept(level, name):
            headers[name] = "" if name != given else _clean_acl(name, value) if name in _ACLS else value.strip()
    own = {name.removeprefix(prefix): value for name, value in headers.items() if name.startswith(prefix) and value}
    _check(own)
    return {name: value for name, value in headers.items() if value}


def is_kept(level: str, header: str) -> bool:
    return header.startswith(f"x-{level}-meta-") or (level == "container" and header in _OF_CONTAINERS)


def _check(own: dict[str, str]) -> None:
    for name, value in own.items():
        try:
            value.encode("latin-1").decode()
        except UnicodeError:
            raise Refusal(400, "Metadata must be valid UTF-8") from None
        if not 0 < len(name) <= _LONGEST_NAME or len(value) > _LONGEST_VALUE:
            raise Refusal(400, f"Metadata '{name}' has a name that is empty or too long, or a value that is too long")
    if len(own) > _MOST or sum(len(name + value) for name, value in own.items()) > _MOST_BYTES:
        raise Refusal(400, f"Too much metadata; max {_MOST} items and {_MOST_BYTES} bytes")


def _clean_acl(header: str, value: str) -> str:
    return ",".join(_clean_entry(header, entry.strip()) for entry in value.split(",") if entry.strip())


def _clean_entry(header: str, entry: str) -> str:
    if not entry.startswith(".") or ":" not in entry:
        return entry
    found = _REFERRER.fullmatch(entry)
    if not found or found[2] in ("", ".") or "write" in header:
        raise Refusal(400, f"The entry '{entry}' is not allowed in {header}")
    return f".r:{found[1]}{found[2]}"
